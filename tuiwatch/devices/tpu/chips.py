"""Finds this machine's TPU devices and the processes that have them open, with no workload."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from tuiwatch.core.faults import ignoring
from tuiwatch.devices.processes import open_files

_GOOGLE = 0x1AE0
_GIB = 2**30


@dataclass(frozen=True, slots=True)
class Model:
    name: str
    hbm_bytes: int
    """The nominal HBM size of one device."""
    paired: bool = False
    """Whether each PCI function is two devices, which share a duty cycle."""
    vfio: bool = True


# By PCI device id and, where needed, subsystem id. Google's NICs and disks have the same vendor id.
_MODELS: dict[tuple[int, int | None], Model] = {
    (0x27, 0x4E): Model("TPU v2", 8 * _GIB, paired=True, vfio=False),
    (0x27, 0x4F): Model("TPU v3", 16 * _GIB, paired=True, vfio=False),
    (0x5E, None): Model("TPU v4", 32 * _GIB, vfio=False),
    (0x63, None): Model("TPU v5e", 16 * _GIB),
    (0x62, None): Model("TPU v5p", 95 * _GIB),
    (0x6F, None): Model("TPU v6e", 32 * _GIB),
    (0x76, None): Model("TPU 7x", 96 * _GIB),
}


@dataclass(frozen=True, slots=True)
class LocalDevice:
    model: Model
    chip: str
    """The PCI address up to the dot, which a chip's functions share."""
    node: str | None


def find_devices(root: Path = Path("/")) -> list[LocalDevice]:
    """The TPU devices on the PCI bus, in the order of their device nodes."""
    folder = root / "sys/bus/pci/devices"
    try:
        addresses = sorted(os.listdir(folder))
    except OSError:
        return []
    functions = [(address, model) for address in addresses if (model := _model(folder / address))]
    numbered = []
    for position, (address, model) in enumerate(functions):
        number = _iommu_group(folder / address) if model.vfio else position
        node = f"/dev/vfio/{number}" if model.vfio else f"/dev/accel{number}"
        device = LocalDevice(model, address.rpartition(".")[0], None if number is None else node)
        numbered += [(number or 0, device)] * (2 if model.paired else 1)
    return [device for _, device in sorted(numbered, key=lambda pair: pair[0])]


def find_owners(nodes: Collection[str], root: Path = Path("/")) -> dict[str, list[int]]:
    """The PIDs that have each node open. Only root sees other users'. Reads all of /proc."""
    owners: dict[str, list[int]] = {}
    with ignoring(OSError):
        for pid in sorted(map(int, filter(str.isdigit, os.listdir(root / "proc")))):
            for node in {path for _, path in open_files(pid, root) if path in nodes}:
                owners.setdefault(node, []).append(pid)
    return owners


def _model(function: Path) -> Model | None:
    if _hex(function / "vendor") != _GOOGLE or (device := _hex(function / "device")) is None:
        return None
    return _MODELS.get((device, None)) or _MODELS.get((device, _hex(function / "subsystem_device")))


def _iommu_group(function: Path) -> int | None:
    with ignoring(OSError, ValueError):
        return int((function / "iommu_group").readlink().name)
    return None


def _hex(path: Path) -> int | None:
    with ignoring(OSError, ValueError):
        return int(path.read_bytes(), 16)
    return None
