"""Makes a `MetricBlock` of the numpy arrays that a file's points were decoded into."""

from array import array
from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tuiwatch.core.events.blocks import Column, MetricBlock

Indexes = NDArray[np.intp]
Floats = NDArray[np.float64]

_POINTS_OF_A_SERIES = 8
_POINTS_OF_A_BLOCK = 256


class Points(NamedTuple):
    """The values of one name, and the rows that they stand in, in rising order."""

    rows: Indexes
    values: Floats


def is_worth_a_block(point_count: int, name_count: int) -> bool:
    """For few points, or few of each name, arrays cost more than they save."""
    return point_count >= max(_POINTS_OF_A_BLOCK, _POINTS_OF_A_SERIES * name_count)


def entries_by_key(keys: Indexes) -> list[tuple[int, Indexes]]:
    """Each key with the places where it stands, in the order in which the keys first come."""
    order = np.argsort(keys.astype(np.min_scalar_type(keys.max())), kind="stable")
    starts = [*np.flatnonzero(np.diff(keys[order], prepend=-1)).tolist(), len(keys)]
    groups = sorted((order[a:b] for a, b in pairwise(starts)), key=lambda entries: entries[0])
    return [(int(keys[entries[0]]), entries) for entries in groups]


def file_block(
    run: str, series: Mapping[str, Points], steps: NDArray[Any], times: Floats, epochs: Floats
) -> MetricBlock:
    """`steps`, `times` and `epochs` have an entry for each row."""
    of_every_row = _as_array(steps), _as_array(times)
    columns = {}
    for name, (rows, values) in series.items():
        if len(rows) == len(steps):
            columns[name] = Column(*of_every_row, _as_array(values))
        else:
            columns[name] = Column(*map(_as_array, (steps[rows], times[rows], values)))
    return MetricBlock(
        run=run,
        time=None,
        source="file",
        columns=columns,
        steps=of_every_row[0],
        times=of_every_row[1],
        epochs=array("d") if np.isnan(epochs).all() else _as_array(epochs),
    )


def _as_array(numbers: NDArray[Any]) -> "array[float]":
    return array("d", numbers.astype(np.float64, copy=False).tobytes())
