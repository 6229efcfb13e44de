"""Follows one card through sleep and resets. Reading it may block for ever."""

import re
import time

from msgspec.structs import replace

from tuiwatch.core.events import Device
from tuiwatch.devices.amd.cards import Card, drives_display, model_name
from tuiwatch.devices.amd.files import Files
from tuiwatch.devices.amd.kfd import uuid_of
from tuiwatch.devices.amd.sensors import Sensors

LONGEST_RESET_S = 15.0
"""A GPU counts as lost once its sensors have been refused for this long."""
RESETTING = "no readings: it may be resetting"

_LARGEST_RESERVE_BYTES = 2**29
"""A GPU with no more memory than this, and more that is lent by the host, is an APU."""
_REST_DELAYS = 3
"""How long an idle GPU's sensors are left alone, in multiples of its delay before sleeping."""


class Gpu:
    def __init__(self, card: Card, index: int, *, detailed: bool) -> None:
        self.card: Card | None = card
        """None while the driver does not list it."""
        self.address = card.address
        self.blank = Device(kind="gpu", index=index, id=card.address, pci_address=card.address)
        """The GPU with no readings."""
        self.uuid: str | None = None
        self.has_processes = False
        self.waiting_since: float | None = None
        self._detailed = detailed
        self._model: str | None = None
        self._is_identified = False
        self._refused_since: float | None = None
        self._rest_until = 0.0
        self._before_rest = self.blank

    @property
    def is_resting(self) -> bool:
        """Whether its sensors are being left alone, so that it can fall asleep."""
        return time.monotonic() < self._rest_until

    def read(self, files: Files, *, is_resting: bool) -> Device:
        """The card's readings, without its processes and partitions."""
        if self.card is None:
            return replace(self.blank, fault="lost", problem="lost: the driver no longer lists it")
        self.waiting_since = time.monotonic()
        try:
            return self._read(files, self.card, is_resting)
        finally:
            self.waiting_since = None

    def _read(self, files: Files, card: Card, is_resting: bool) -> Device:
        is_asleep = files.text(f"{card.folder}/power/runtime_status").startswith("suspend")
        sensors = None if is_asleep or is_resting else Sensors(files, card)
        if not self._is_identified:
            self._identify(files, card, sensors)
        used, total = (self._memory(files, card, figure) for figure in ("used", "total"))
        device = replace(
            self.blank,
            memory_used_bytes=used,
            memory_total_bytes=total or None,
            asleep=is_asleep,
            drives_display=drives_display(files, card),
            partition_mode=_partition_mode(files, card),
        )
        if sensors is None:
            self._refused_since = None
            if is_asleep or self.has_processes or used != self._before_rest.memory_used_bytes:
                self._rest_until = 0.0
                return device
            return self._before_rest
        if (measured := sensors.read(device)) is None:
            return self._refusing(device)
        self._refused_since, self._is_identified = None, True
        device = sensors.read_details(measured) if self._detailed else measured
        self._rest_if_idle(files, card, device)
        return device

    def _identify(self, files: Files, card: Card, sensors: Sensors | None) -> None:
        """Repeated until the card is awake and answers, since only then is all of it known."""
        if re.fullmatch("(0x)?[0-9a-fA-F]{1,16}", text := files.text(f"{card.folder}/unique_id")):
            self.uuid = uuid_of(int(text, 16))
        self._model = self._model or model_name(files, card)
        own, lent = (files.number(f"{card.folder}/mem_info_{k}_total") for k in ("vram", "gtt"))
        is_apu = bool(sensors and sensors.are_an_apus) or (
            own is not None and 0 < own <= _LARGEST_RESERVE_BYTES < (lent or 0)
        )
        name = self._model or f"AMD {'APU' if is_apu else 'GPU'} {card.pci_id}".strip()
        self.blank = replace(self.blank, name=name, memory_shared=is_apu)

    def _memory(self, files: Files, card: Card, figure: str) -> int | None:
        """An APU's own memory is a small reserve, so what the host lends it counts too."""
        own = files.number(f"{card.folder}/mem_info_vram_{figure}")
        if own is None or not self.blank.memory_shared:
            return own
        lent = files.number(f"{card.folder}/mem_info_gtt_{figure}")
        return None if lent is None else own + lent

    def _refusing(self, device: Device) -> Device:
        if self._refused_since is None:
            self._refused_since = time.monotonic()
        if time.monotonic() - self._refused_since < LONGEST_RESET_S:
            return replace(device, problem=RESETTING)
        return replace(device, fault="lost", problem="lost: its sensors no longer answer")

    def _rest_if_idle(self, files: Files, card: Card, device: Device) -> None:
        """Each reading restarts a GPU's wait before it sleeps, so polling would keep it awake."""
        if device.utilization_percent != 0 or self.has_processes or device.drives_display:
            return
        delay_ms = files.number(f"{card.folder}/power/autosuspend_delay_ms") or 0
        if delay_ms > 0 and files.text(f"{card.folder}/power/control") == "auto":
            # By the machine's clock, so that all its viewers and supervisors pause together.
            period_s = _REST_DELAYS * delay_ms / 1000
            self._rest_until = (time.monotonic() // period_s + 1) * period_s
            self._before_rest = device


def _partition_mode(files: Files, card: Card) -> str | None:
    mode = files.text(f"{card.folder}/current_compute_partition")
    return mode if re.fullmatch("[A-RT-Z]PX", mode) else None  # `SPX` is the undivided board.
