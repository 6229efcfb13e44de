"""The points of one metric or gauge."""

import math
from array import array
from itertools import compress, filterfalse

UNKNOWN = math.nan
"""Stands for a missing step or time in an array."""


class Series:
    """Steps, times and values as parallel arrays, in the order logged."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.steps = array("d")
        self.times = array("d")
        self.values = array("d")
        self.generation = 0
        """Increases whenever points are removed. Until then, the arrays only grow."""
        self._dropped_count = 0
        self._first: float | None = None
        self._extremes: list[float] = []
        self._scanned_count = 0
        self._has_nan = False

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
    def last(self) -> float:
        return self.values[-1]

    @property
    def is_flat(self) -> bool:
        """Whether the series has only one point, or the same value throughout."""
        if self.count == 1:
            return True
        # Comparing the ends first rules out nearly every series without scanning its points.
        return self.first == self.last and self.extremes() == (self.last,) * 2 and not self._has_nan

    def extremes(self) -> tuple[float | None, float | None]:
        """The least and the greatest value, leaving out NaN."""
        added = self.values[self._scanned_count :]
        known = list(filterfalse(math.isnan, added))
        self._has_nan |= len(known) < len(added)
        if numbers := self._extremes + known:
            self._extremes = [min(numbers), max(numbers)]
        self._scanned_count = len(self.values)
        return (self._extremes[0], self._extremes[1]) if self._extremes else (None, None)

    def append(self, step: float, time: float, value: float) -> None:
        self.steps.append(step)
        self.times.append(time)
        self.values.append(value)

    def retract(self, from_step: int | None) -> None:
        """Drop the points at `from_step` or later; with None, all of them."""
        kept = [from_step is not None and not step >= from_step for step in self.steps]
        if not all(kept):
            self.steps, self.times, self.values = (
                array("d", compress(column, kept))
                for column in (self.steps, self.times, self.values)
            )
            self._extremes, self._scanned_count, self._has_nan = [], 0, False
            self.generation += 1

    def forget_beyond(self, limit: int) -> None:
        """Drop old points beyond twice `limit`, down to `limit`.

        `count`, `first` and `extremes` still cover the dropped points.
        """
        if len(self.values) > 2 * limit:
            self._first = self.first
            self._drop(slice(0, len(self.values) - limit))

    def thin_beyond(self, limit: int) -> None:
        """Past `limit` points, drop every other one of the older half. For gauges only."""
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
