"""One run's use of devices, CPU and memory: the readings, and what they add up to."""

from tuiwatch.core.events import DevicesUsed, DeviceUse, ProcessesUsed
from tuiwatch.state.series import UNKNOWN, Series
from tuiwatch.state.streaks import Streaks

MAX_POINTS = 4096
GAUGES = ("utilization_percent", "memory_used_bytes", "power_watts")


def device_label(device: DeviceUse) -> str:
    return f"{device.node or ''} {device.kind} {device.index}".lstrip()


class Usage:
    def __init__(self) -> None:
        self.devices: dict[str, DeviceUse] = {}
        """The last reading of every device that the run's newest attempt has been on."""
        self.current: tuple[DeviceUse, ...] = ()
        """The devices that the run was on at the last reading."""
        self.streaks: dict[str, Streaks] = {}
        self.history: dict[tuple[str, str], Series] = {}
        """Past readings, by device id and gauge name."""
        self.energy_wh: float | None = None
        self.device_hours: float | None = None
        self.cpu_percent: float | None = None
        """Of one core, at the last reading."""
        self.memory_bytes: int | None = None
        self.cpu_s: float | None = None
        self.peak_memory_bytes: int | None = None
        self.still_s = 0.0
        """For how long, up to the last reading, all of the run's processes have been blocked."""

    def add_processes(self, event: ProcessesUsed) -> None:
        self.cpu_percent = 100 * event.cpu_s / event.interval_s if event.interval_s else None
        self.memory_bytes = event.memory_bytes
        self.still_s = self.still_s + event.interval_s if event.is_still else 0.0
        self.cpu_s = (self.cpu_s or 0.0) + event.cpu_s
        self.peak_memory_bytes = max(self.peak_memory_bytes or 0, event.memory_bytes or 0) or None

    def end_processes(self) -> None:
        self.cpu_percent = self.memory_bytes = None
        self.still_s = 0.0

    def add(self, event: DevicesUsed, step: int | None) -> None:
        hours = event.interval_s / 3600
        if not (hours or event.devices) and self.device_hours is None:
            self.history = {}  # The watching has ended, and a gap must not pass for idleness.
        self.current = event.devices
        self.streaks = {
            device.id: (self.streaks.get(device.id) or Streaks()).add(device, event.time or 0.0)
            for device in event.devices
        }
        for device in event.devices:
            self.devices[device.id] = device
            if hours:
                self.device_hours = (self.device_hours or 0.0) + hours
            if hours and device.power_watts is not None:
                self.energy_wh = (self.energy_wh or 0.0) + device.power_watts * hours
            for gauge in GAUGES:
                if (value := getattr(device, gauge)) is not None:
                    series = self.history.get((device.id, gauge))
                    if series is None:
                        series = Series(device_label(device))
                        self.history[device.id, gauge] = series
                    series.append(UNKNOWN if step is None else step, event.time or UNKNOWN, value)
                    series.thin_beyond(MAX_POINTS)
