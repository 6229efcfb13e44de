"""TPU metrics as they are reported, and their conversion to devices."""

from dataclasses import dataclass, field
from typing import TypeVar

from tuiwatch.core.events import Device, HloTiming

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Readings:
    """One table per metric. Any table may lack any device."""

    # By device id, which is numbered across the whole slice.
    total: dict[int, float] = field(default_factory=dict)
    used: dict[int, float] = field(default_factory=dict)
    duty: dict[int, float] = field(default_factory=dict)
    """The duty cycle in percent. On v2 and v3, the server reports it by chip, not by device."""
    # By ordinal, which is numbered within this host.
    queue: dict[int, float] = field(default_factory=dict)
    timing: dict[int, HloTiming] = field(default_factory=dict)
    tensorcore: dict[int, float] = field(default_factory=dict)

    def devices(self, *, duty_by_chip: bool | None) -> list[Device]:
        """A device for each id, in order. If `duty_by_chip` is None, it is inferred."""
        ids = {*self.total, *self.used}
        if duty_by_chip is None:
            chips = {number // 2 for number in ids}
            duty_by_chip = 2 * len(self.duty) <= len(ids) and self.duty.keys() <= chips
        duty = self.duty
        if duty_by_chip:
            duty = {2 * chip + core: value for chip, value in duty.items() for core in (0, 1)}
        ordered = sorted(ids | duty.keys() or {*self.queue, *self.timing, *self.tensorcore})
        queue = _by_id(self.queue, ordered)
        timing = _by_id(self.timing, ordered)
        tensorcore = _by_id(self.tensorcore, ordered)
        return [
            Device(
                kind="tpu",
                index=number,
                id=f"tpu-{position}",
                utilization_percent=duty.get(number),
                tensorcore_percent=tensorcore.get(number),
                memory_used_bytes=_whole(self.used.get(number)),
                memory_total_bytes=_whole(self.total.get(number)),
                hlo_queue_size=_whole(queue.get(number)),
                hlo_timing_us=timing.get(number),
            )
            for position, number in enumerate(ordered)
        ]


def _by_id(rows: dict[int, T], ids: list[int]) -> dict[int, T]:
    """Re-key a table from ordinals to device ids, unless its keys cannot be ordinals."""
    if all(0 <= ordinal < len(ids) for ordinal in rows):
        return {ids[ordinal]: value for ordinal, value in rows.items()}
    return rows


def _whole(value: float | None) -> int | None:
    return None if value is None else int(value)
