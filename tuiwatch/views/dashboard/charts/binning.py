"""A series as each column's least, greatest and mean value, in time that hardly grows with it."""

import weakref
from array import array
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from tuiwatch.state import Series

Floats = NDArray[np.float64]
Along = Literal["steps", "times", "order"]

BLOCK = 256
LARGEST_X = 1e19
"""No step or time is this large, unless it comes from a damaged file."""
# The rows of a table of summaries, which has a column for each point or block.
_X_LOW, _X_HIGH, _LOW, _HIGH, _SUM, _COUNT, _BAD = range(7)


@dataclass(frozen=True, slots=True)
class Bins:
    """One entry for each column. Where `count` is 0, the values mean nothing."""

    low: Floats
    high: Floats
    mean: Floats
    count: Floats
    non_finite: NDArray[np.bool_]


class BlockIndex:
    """Sums up each whole block of a series' points once, as the series grows."""

    def __init__(self, along: Along) -> None:
        self.extent: tuple[float, float] | None = None
        """The least and the greatest x; None if no point has one."""
        self._along = along
        self._generation = -1
        self._blocks: Floats = np.empty((7, 0))
        self._length = 0
        self._latest_bins: dict[tuple[float, float, int], Bins] = {}

    def update(self, series: Series) -> None:
        if (series.generation, len(series)) == (self._generation, self._length):
            return
        if series.generation != self._generation:
            self._generation, self._blocks = series.generation, np.empty((7, 0))
        start, end = self._blocks.shape[1] * BLOCK, len(series) // BLOCK * BLOCK
        if end > start:
            xs, values = self._points(series, slice(start, end))
            added = _summarise(xs.reshape(-1, BLOCK), values.reshape(-1, BLOCK))
            self._blocks = np.concatenate([self._blocks, added], axis=1)
        self.extent = self._find_extent(series)
        self._length, self._latest_bins = len(series), {}

    def bins(self, series: Series, low: float, high: float, columns: int) -> Bins:
        """The latest answer is kept, since the scale, smoothing and cursor do not change it."""
        if (asked := (low, high, columns)) not in self._latest_bins:
            self._latest_bins = {asked: self._find_bins(series, *asked)}
        return self._latest_bins[asked]

    def nearest(self, series: Series, x: float) -> int | None:
        """The index of the point whose x is nearest."""
        blocks, picked = self._blocks, np.arange(self._blocks.shape[1] * BLOCK, len(series))
        if blocks.shape[1]:
            gaps = np.nan_to_num(np.maximum(blocks[_X_LOW] - x, x - blocks[_X_HIGH]), nan=np.inf)
            picked = np.concatenate([int(gaps.argmin()) * BLOCK + np.arange(BLOCK), picked])
        gaps = np.abs(self._points(series, picked)[0] - x)
        return None if np.isnan(gaps).all() else int(picked[np.nanargmin(gaps)])

    def _find_extent(self, series: Series) -> tuple[float, float] | None:
        xs, _ = self._points(series, slice(self._blocks.shape[1] * BLOCK, None))
        known = np.concatenate([xs, self._blocks[_X_LOW], self._blocks[_X_HIGH]])
        known = known[np.abs(known) < LARGEST_X]
        return (float(known.min()), float(known.max())) if len(known) else None

    def _find_bins(self, series: Series, low: float, high: float, columns: int) -> Bins:
        def column_of(xs: Floats) -> Floats:
            return np.floor((xs - low) * ((columns - 1) / (high - low)) + 0.5)

        blocks = self._blocks
        first, last = column_of(blocks[_X_LOW]), column_of(blocks[_X_HIGH])
        # A block that lies in one column needs no second look.
        split = np.flatnonzero((first != last) & (last >= 0) & (first < columns))
        rest = np.arange(blocks.shape[1] * BLOCK, len(series))
        picked = np.concatenate([(split[:, None] * BLOCK + np.arange(BLOCK)).ravel(), rest])
        xs, values = self._points(series, picked)
        table, places = _by_runs(column_of(xs), values)
        whole = first == last
        table = np.concatenate([table, blocks[_LOW:, whole]], axis=1)
        places = np.concatenate([places, first[whole]])
        inside = (places >= 0) & (places < columns)
        index, table = places[inside].astype(np.intp), table[:, inside]
        least, greatest = np.full(columns, np.inf), np.full(columns, -np.inf)
        np.minimum.at(least, index, table[0])
        np.maximum.at(greatest, index, table[1])
        sums, count, bad = (np.bincount(index, row, columns).astype(float) for row in table[2:])
        mean = np.clip(np.nan_to_num(sums / np.maximum(count, 1)), least, greatest)
        return Bins(least, greatest, mean, count, bad > 0)

    def _points(self, series: Series, picked: slice | NDArray[np.intp]) -> tuple[Floats, Floats]:
        values = _view(series.values)[picked]
        if self._along != "order":
            return _view(getattr(series, self._along))[picked], values
        order = np.arange(*picked.indices(len(series))) if isinstance(picked, slice) else picked
        return order.astype(float), values


_indexes: "weakref.WeakKeyDictionary[Series, dict[Along, BlockIndex]]" = weakref.WeakKeyDictionary()


def index_of(series: Series, along: Along) -> BlockIndex:
    known = _indexes.setdefault(series, {})
    index = known.get(along) or known.setdefault(along, BlockIndex(along))
    index.update(series)
    return index


def _view(column: "array[float]") -> Floats:
    # An array cannot grow while a view of it exists, so no view may outlive its function.
    return np.frombuffer(column)


def _summarise(xs: Floats, values: Floats) -> Floats:
    """A column for each row of points."""
    table = np.empty((7, len(xs)))
    table[_X_LOW], table[_X_HIGH] = np.fmin.reduce(xs, axis=1), np.fmax.reduce(xs, axis=1)
    table[_LOW], table[_HIGH], table[_SUM] = values.min(1), values.max(1), values.sum(1)
    table[_COUNT], table[_BAD] = BLOCK, 0
    for row in np.flatnonzero(~np.isfinite(table[_SUM])):
        table[_LOW:, row] = _by_runs(np.zeros(BLOCK), values[row])[0][:, 0]
    return table


def _by_runs(places: Floats, values: Floats) -> tuple[Floats, Floats]:
    """The summaries of consecutive points in one place, and those places."""
    if not len(places):
        return np.empty((5, 0)), places
    starts = np.concatenate([[0], np.flatnonzero(places[1:] != places[:-1]) + 1])
    finite = np.isfinite(values)
    count = np.add.reduceat(finite, starts, dtype=float)
    rows = [
        np.minimum.reduceat(np.where(finite, values, np.inf), starts),
        np.maximum.reduceat(np.where(finite, values, -np.inf), starts),
        np.add.reduceat(np.where(finite, values, 0), starts),
        count,
        np.diff(starts, append=len(places)) - count,
    ]
    return np.array(rows), places[starts]
