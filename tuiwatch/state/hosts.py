"""The state of one machine and its devices."""

from tuiwatch.core.events import Device, DevicesSampled, HostEvent, HostSampled, LinkStatus
from tuiwatch.core.events.devices import DeviceKind
from tuiwatch.state.occupancy import users
from tuiwatch.state.series import UNKNOWN, Series
from tuiwatch.state.streaks import Streaks

HISTORY_POINTS = 600
DEVICE_GAUGES = ("utilization_percent", "memory_used_bytes", "temperature_c", "power_watts")


class Host:
    def __init__(self, name: str) -> None:
        self.name = name
        self.sample: HostSampled | None = None
        self.link: LinkStatus | None = None
        """The SSH link's status. None for the viewer's own machine."""
        self.sampled: dict[tuple[DeviceKind, str], DevicesSampled] = {}
        """The latest sample for each device kind and vendor."""
        self.history: dict[tuple[str, str], Series] = {}
        """Recent readings, by device id and gauge name."""
        self.streaks: dict[str, Streaks] = {}
        """How long each device has been idle or throttled, by device id."""
        self.read_at: float | None = None

    @property
    def samples(self) -> list[DevicesSampled]:
        """The latest samples, in the order of their devices' numbers."""
        return sorted(
            self.sampled.values(),
            key=lambda each: (each.kind, [d.index for d in each.devices[:1]], each.known_vendor),
        )

    @property
    def devices(self) -> list[Device]:
        return [device for sample in self.samples for device in sample.devices]

    @property
    def unreachable(self) -> bool:
        return self.link is not None and self.link.state == "unreachable"

    @property
    def problem(self) -> str | None:
        if self.link and self.link.problem:
            return self.link.problem
        if self.unreachable:
            return "unreachable"
        return next((sample.problem for sample in self.sampled.values() if sample.problem), None)

    def apply(self, event: HostEvent) -> None:
        match event:
            case LinkStatus():
                self.link = event
            case HostSampled():
                self.sample, self.read_at = event, event.time
            case DevicesSampled():
                self.sampled[event.kind, event.known_vendor] = event
                self.read_at = event.time
                for device in event.devices:
                    if device.read_at is None:
                        self._add_to_history(device, event.time or UNKNOWN)
                        pids = frozenset(process.pid for process in users(device))
                        streaks = self.streaks.get(device.id) or Streaks()
                        self.streaks[device.id] = streaks.add(device, event.time or 0.0, pids)

    def _add_to_history(self, device: Device, time: float) -> None:
        for gauge in DEVICE_GAUGES:
            if (value := getattr(device, gauge)) is not None:
                series = self.history.get((device.id, gauge))
                if series is None:
                    series = Series(f"{device.kind} {device.index}")
                    self.history[device.id, gauge] = series
                series.append(UNKNOWN, time, value)
                series.forget_beyond(HISTORY_POINTS)
