"""Finds the PCI devices that the `amdgpu` driver runs."""

from typing import NamedTuple

from tuiwatch.devices.amd.files import Files

DRM = "/sys/class/drm"
_MODELS = "/usr/share/libdrm/amdgpu.ids"


class Card(NamedTuple):
    name: str
    """Such as `card1`."""
    address: str
    """On the PCI bus, such as `0000:03:00.0`."""
    pci_id: str
    """The vendor and the chip, such as `1002:744C`."""

    @property
    def folder(self) -> str:
        return f"{DRM}/{self.name}/device"


def find_cards(files: Files) -> list[Card]:
    """The cards in PCI order. A partition's extra card is no PCI device, and so is left out."""
    cards: dict[str, Card] = {}
    for name in files.matching(DRM, r"card\d+"):
        facts = files.pairs(f"{DRM}/{name}/device/uevent", "=")
        if facts.get("DRIVER") == "amdgpu" and (address := facts.get("PCI_SLOT_NAME", "").lower()):
            cards.setdefault(address, Card(name, address, facts.get("PCI_ID", "")))
    return [cards[address] for address in sorted(cards)]


def model_name(files: Files, card: Card) -> str | None:
    """The board's own name, which most Radeons lack, or else the one in libdrm's list."""
    if name := files.text(f"{card.folder}/product_name"):
        return name
    revision = files.text(f"{card.folder}/revision").removeprefix("0x")
    wanted = [card.pci_id.partition(":")[2].upper(), revision.upper()]
    for line in files.text(_MODELS).splitlines():
        *key, name = (cell.strip() for cell in line.split(",", 2))
        if key == wanted:
            return name
    return None


def drives_display(files: Files, card: Card) -> bool:
    connectors = files.matching(DRM, f"{card.name}-.+")
    return any(files.text(f"{DRM}/{name}/enabled") == "enabled" for name in connectors)


def has_nvidia_card(files: Files) -> bool:
    """Whether one is on the PCI bus, with or without a driver."""
    folders = (f"/sys/bus/pci/devices/{name}" for name in files.names("/sys/bus/pci/devices") or ())
    return any(
        files.text(f"{folder}/vendor") == "0x10de"
        and files.text(f"{folder}/class").startswith("0x03")
        for folder in folders
    )
