"""Reads a card's sensors. Reading any of them wakes a GPU that sleeps."""

from msgspec.structs import replace

from tuiwatch.core.events import Device
from tuiwatch.devices.amd.cards import Card
from tuiwatch.devices.amd.files import Files

_POWER_FILES = "power1_average", "power1_input"
_USUAL_LABELS = {"temp1": "edge", "temp2": "junction", "temp3": "mem"}


class Sensors:
    def __init__(self, files: Files, card: Card) -> None:
        self._files = files
        self._busy_path = f"{card.folder}/gpu_busy_percent"
        monitors = files.matching(f"{card.folder}/hwmon", r"hwmon\d+")
        self._folder = f"{card.folder}/hwmon/{monitors[0] if monitors else 'hwmon0'}"
        self._present = set(files.names(self._folder) or ())

    def read(self, device: Device) -> Device | None:
        """The device with the sensors' readings. None if they are refused, as during a reset."""
        busy = self._files.number(self._busy_path)
        heat = {label: self._number(f"{name}_input") for label, name in self._thermometers()}
        # The second die of an MI250 has no power reading of its own, and gives 0.
        microwatts = next(filter(None, map(self._number, _POWER_FILES)), None)
        temperatures = [heat[label] for label in ("edge", "junction") if heat.get(label)]
        if busy is None and not temperatures and not microwatts and self._are_refused():
            return None
        is_hot = any(
            0 < (self._number(f"{name}_crit") or 0) <= (heat[label] or 0)
            for label, name in self._thermometers()
        )
        return replace(
            device,
            utilization_percent=busy if busy is not None and 0 <= busy <= 100 else None,
            temperature_c=_scaled(temperatures[0] if temperatures else None, 1000),
            power_watts=_scaled(microwatts, 10**6),
            power_limit_watts=_scaled(self._number("power1_cap") or None, 10**6),
            slowed_by=("heat",) if is_hot else (),
        )

    def read_details(self, device: Device) -> Device:
        """The device with the readings that only the devices screen shows."""
        duty = self._number("pwm1")
        core_hz, memory_hz = self._number("freq1_input"), self._number("freq2_input")
        return replace(
            device,
            fan_percent=None if duty is None else round(100 * duty / 255),
            sm_clock_mhz=None if core_hz is None else core_hz // 10**6,
            memory_clock_mhz=None if memory_hz is None else memory_hz // 10**6,
        )

    @property
    def are_an_apus(self) -> bool:
        """Only an APU has a northbridge voltage, or both power files and a lone thermometer."""
        if self._files.text(f"{self._folder}/in1_label") == "vddnb":
            return True
        labels = [label for label, _ in self._thermometers()]
        return self._present.issuperset(_POWER_FILES) and labels == ["edge"]

    def _thermometers(self) -> list[tuple[str, str]]:
        """Each thermometer's label, and the start of its files' names."""
        return [
            (self._files.text(f"{self._folder}/{name}_label") or usual, name)
            for name, usual in _USUAL_LABELS.items()
            if f"{name}_input" in self._present
        ]

    def _are_refused(self) -> bool:
        names = *_POWER_FILES, *(f"{name}_input" for name in _USUAL_LABELS)
        paths = self._busy_path, *(f"{self._folder}/{name}" for name in names)
        return any(self._files.read(path) is None for path in paths)

    def _number(self, name: str) -> int | None:
        return self._files.number(f"{self._folder}/{name}") if name in self._present else None


def _scaled(value: int | None, per_unit: int) -> float | None:
    return None if value is None else value / per_unit
