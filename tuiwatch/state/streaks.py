"""Tracks how long a device has been idle or throttled."""

from typing import Self

from tuiwatch.core.events import Device, DeviceUse

MAX_BREAK_S = 15.0
"""Throttling comes and goes, so only a break longer than this ends a throttled streak."""


class Streaks:
    def __init__(self) -> None:
        self.slowed_since: float | None = None
        self.slowed_by: tuple[str, ...] = ()
        self._slowed_at = 0.0
        self._pids: frozenset[int] | None = None
        # (utilisation, time) of each reading that is higher than all later ones. This is enough
        # to find when the device was last above any threshold.
        self._peaks: list[tuple[float, float]] = []

    def add(
        self, reading: Device | DeviceUse, time: float, pids: frozenset[int] = frozenset()
    ) -> Self:
        """Record a reading. `pids` are the processes that were using the device."""
        percent = reading.utilization_percent
        if percent is None or pids != self._pids:
            # An unknown reading or a change of processes ends idleness at every threshold.
            percent, self._pids = 101.0, pids
        while self._peaks and self._peaks[-1][0] <= round(percent):
            self._peaks.pop()
        self._peaks.append((round(percent), time))
        # A busy GPU normally runs at its power cap, so that does not count as throttling.
        if reasons := tuple(why for why in reading.slowed_by if why != "power_cap"):
            self.slowed_since = time if self.slowed_since is None else self.slowed_since
            self.slowed_by, self._slowed_at = reasons, time
        elif time - self._slowed_at > MAX_BREAK_S:
            self.slowed_since = None
        return self

    def idle_s(self, at_most_percent: float) -> float:
        """How long utilisation has stayed at or below this percentage, with the same processes."""
        busy_at = next((t for p, t in reversed(self._peaks) if p > at_most_percent), None)
        return 0.0 if busy_at is None else self._peaks[-1][1] - busy_at

    @property
    def slowed_s(self) -> float | None:
        return None if self.slowed_since is None else self._slowed_at - self.slowed_since
