"""For how long a device has been idle, or slowed."""

from typing import Self

from tuiwatch.core.events import Device, DeviceUse

RELIEF_S = 15.0
"""A GPU at its limit is slowed on and off; a shorter break does not end the streak."""


class Streaks:
    def __init__(self) -> None:
        self.slowed_since: float | None = None
        self.slowed_by: tuple[str, ...] = ()
        self._slowed_at = 0.0
        self._holders: frozenset[int] | None = None
        # Falling utilisations with rising times, which answers for any threshold in little room.
        self._peaks: list[tuple[float, float]] = []

    def add(
        self, reading: Device | DeviceUse, time: float, holders: frozenset[int] = frozenset()
    ) -> Self:
        percent = reading.utilization_percent
        if percent is None or holders != self._holders:
            percent, self._holders = 101.0, holders
        while self._peaks and self._peaks[-1][0] <= round(percent):
            self._peaks.pop()
        self._peaks.append((round(percent), time))
        # A GPU that works hard sits at its power cap by design.
        if reasons := tuple(why for why in reading.slowed_by if why != "power_cap"):
            self.slowed_since = time if self.slowed_since is None else self.slowed_since
            self.slowed_by, self._slowed_at = reasons, time
        elif time - self._slowed_at > RELIEF_S:
            self.slowed_since = None
        return self

    def idle_s(self, at_most_percent: float) -> float:
        """How long it has been seen at or below this, with the same processes."""
        busy_at = next((t for p, t in reversed(self._peaks) if p > at_most_percent), None)
        return 0.0 if busy_at is None else self._peaks[-1][1] - busy_at

    @property
    def slowed_s(self) -> float | None:
        return None if self.slowed_since is None else self._slowed_at - self.slowed_since
