"""The points of one metric or gauge."""

import math
from array import array
from itertools import compress, filterfalse
from typing import NamedTuple, Self

from tuiwatch.core.events.summaries import SeriesSummary

UNKNOWN = math.nan
"""Stands for a missing step or time in an array."""
OPENING_POINTS = 10


def known(numbers: "array[float]") -> "array[float]":
    """Those that are not NaN. A sum is the quickest way to see that none is."""
    return array("d", filterfalse(math.isnan, numbers)) if math.isnan(sum(numbers)) else numbers


class Point(NamedTuple):
    value: float
    step: int | None


class Series:
    """Steps, times and values as parallel arrays, in the order logged."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.steps = array("d")
        self.times = array("d")
        self.values = array("d")
        self.generation = 0
        """Increases whenever points are removed. Until then, the arrays only grow."""
        self.later_attempts: list[tuple[int, bool]] = []
        """For each attempt after the first: its first point's index, and whether it starts over."""
        self.restarts: set[int] = set()
        """Which of `later_attempts` were only seen in the log, and so are not the job's."""
        self.outline: list[float] | None = None
        """The whole series' rough shape, if this is only its summary."""
        self._dropped_count = 0
        self._first: float | None = None
        self._opening: tuple[int, list[float]] | None = None
        """The first values of an attempt whose start was dropped, after the attempt's number."""
        self._extremes: list[Point] = []
        self._scanned_count = 0
        self._has_nan = False

    @classmethod
    def from_summary(cls, summary: SeriesSummary) -> Self:
        """A series with the figures of the whole one, though perhaps only a few of its points."""
        series = cls(summary.name)
        series.steps.extend(summary.steps)
        series.times.extend(summary.times)
        series.values.extend(summary.values)
        series.outline = summary.outline
        series.later_attempts = list(summary.later_attempts)
        series.restarts = set(summary.restarts)
        series._dropped_count = summary.count - len(summary.values)
        return series

    def __len__(self) -> int:
        return len(self.values)

    @property
    def count(self) -> int:
        """The number of points, including those dropped to save memory."""
        return self._dropped_count + len(self.values)

    @property
    def first(self) -> float:
        return self.values[0] if self._first is None else self._first

    @property
    def opening(self) -> list[float]:
        """The first few values of the newest attempt, even if they have been dropped."""
        if self._opening and self._opening[0] == len(self.later_attempts):
            return self._opening[1]
        start = self.newest_attempt_start
        return self.values[start : start + OPENING_POINTS].tolist()

    @property
    def last(self) -> float:
        return self.values[-1]

    @property
    def is_flat(self) -> bool:
        """Whether the series has only one point, or the same value throughout."""
        if self.count == 1:
            return True
        # Comparing the ends first rules out nearly every series without scanning its points.
        return self.first == self.last and self.extremes() == (self.last,) * 2 and not self._has_nan

    @property
    def has_points_in_newest_attempt(self) -> bool:
        return len(self) > self.newest_attempt_start

    @property
    def newest_attempt_start(self) -> int:
        return self.later_attempts[-1][0] if self.later_attempts else 0

    @property
    def job_starts(self) -> list[int]:
        """The index of the first point of each of the job's attempts."""
        marks = enumerate(self.later_attempts)
        return [0, *(start for at, (start, _) in marks if at not in self.restarts)]

    def restart(self) -> None:
        self.restarts.add(len(self.later_attempts))
        self.later_attempts.append((len(self), False))

    def point(self, index: int) -> Point:
        step = self.steps[index]
        return Point(self.values[index], None if math.isnan(step) else int(step))

    def extremes(self) -> tuple[float | None, float | None]:
        """The least and the greatest value, leaving out NaN."""
        low, high = self.extreme_points()
        return (low.value, high.value) if low and high else (None, None)

    def extreme_points(self) -> tuple[Point | None, Point | None]:
        """The first points that have the least and the greatest value, leaving out NaN."""
        added = self.values[self._scanned_count :]
        numbers = known(added)
        self._has_nan |= len(numbers) < len(added)
        if numbers:
            places = (self._scanned_count + added.index(pick(numbers)) for pick in (min, max))
            points = [*self._extremes, *map(self.point, places)]
            self._extremes = [pick(points, key=lambda point: point.value) for pick in (min, max)]
        self._scanned_count = len(self.values)
        return (self._extremes[0], self._extremes[1]) if self._extremes else (None, None)

    def append(self, step: float, time: float, value: float) -> None:
        self.steps.append(step)
        self.times.append(time)
        self.values.append(value)

    def extend_from(self, other: "Series", start: int, stop: int) -> None:
        self.steps += other.steps[start:stop]
        self.times += other.times[start:stop]
        self.values += other.values[start:stop]

    def retract(self, from_step: int | None) -> None:
        """Drop the newest attempt's points at `from_step` or later.

        With None, drop all of the job's attempt, and the restarts that were seen in it.
        """
        while from_step is None and len(self.later_attempts) - 1 in self.restarts:
            self.later_attempts.pop()
            self.restarts.remove(len(self.later_attempts))
        start = self.newest_attempt_start
        kept = [True] * start
        kept += [from_step is not None and not step >= from_step for step in self.steps[start:]]
        if not all(kept):
            self.steps, self.times, self.values = (
                array("d", compress(column, kept))
                for column in (self.steps, self.times, self.values)
            )
            self._extremes, self._scanned_count, self._has_nan = [], 0, False
            self._opening = self._opening if self.has_points_in_newest_attempt else None
            self.generation += 1

    def forget_beyond(self, limit: int) -> None:
        """Drop old points beyond twice `limit`, down to `limit`.

        `count`, `first` and `extremes` still cover the dropped points.
        """
        if len(self.values) > 2 * limit:
            self._first = self.first
            if len(opening := self.opening) == OPENING_POINTS:
                self._opening = len(self.later_attempts), opening
            dropped = len(self.values) - limit
            self._drop(slice(0, dropped))
            self.later_attempts = [(max(at - dropped, 0), over) for at, over in self.later_attempts]

    def thin_beyond(self, limit: int) -> None:
        """Past `limit` points, drop every other one of the older half. Not for metrics."""
        if len(self.values) > limit:
            self._drop(slice(1, len(self.values) // 2, 2))

    def _drop(self, points: slice) -> None:
        self.extremes()
        count = self.count
        for column in (self.steps, self.times, self.values):
            del column[points]
        self._scanned_count = len(self.values)
        self._dropped_count = count - len(self.values)
        self.generation += 1
