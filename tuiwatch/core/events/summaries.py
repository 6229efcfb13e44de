"""What a finished run's many events add up to, so that listing it needs no journal."""

from collections.abc import Sequence

from tuiwatch.core.events.base import Record, RunEvent
from tuiwatch.core.events.devices import DeviceUse
from tuiwatch.core.events.metrics import Origin
from tuiwatch.core.events.stages import ItemFailed


class SeriesSummary(Record, frozen=True, kw_only=True, array_like=True):
    """The few points of a series that its figures come from. NaN is an unknown step or time."""

    source: Origin
    name: str
    count: int
    steps: Sequence[float]
    times: Sequence[float]
    values: Sequence[float]
    later_attempts: list[tuple[int, bool]]
    outline: list[float] | None = None
    """Its rough shape. None if it has every point."""
    restarts: Sequence[int] = ()


class StageSummary(Record, frozen=True, kw_only=True):
    name: str
    total: int | None
    done: int
    failed: int
    retries: int
    finished: bool
    failures: tuple[ItemFailed, ...] = ()


class RunSummarised(RunEvent, frozen=True, kw_only=True, tag="summary"):
    """Stands in for a run's points, progress, stages and device readings. Never journalled."""

    has_all_points: bool = False
    """True for one that was asked for to draw charts. That one is never sent."""
    gauges: tuple[tuple[str, str, SeriesSummary], ...] = ()
    """With all points: the device readings, each with its device's id and its gauge's name."""
    epochs: SeriesSummary | None = None
    series: tuple[SeriesSummary, ...] = ()
    step: int | None = None
    total: int | None = None
    epoch: float | None = None
    stages: tuple[StageSummary, ...] = ()
    devices: tuple[DeviceUse, ...] = ()
    leased_devices: tuple[str, ...] = ()
    energy_wh: float | None = None
    device_hours: float | None = None
    cpu_s: float | None = None
    peak_memory_bytes: int | None = None
    attempts: int = 1
    restarts: int = 0
    started_at: float | None = None
    running_since: float | None = None
    earlier_attempts_s: float = 0.0
    last_activity_at: float | None = None
