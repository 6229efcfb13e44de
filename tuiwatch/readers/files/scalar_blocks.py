"""Reads an event file's scalars into blocks, with no Python object for each point."""

from array import array
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuiwatch.core.events.blocks import LARGEST_STEP, Column, MetricBlock
from tuiwatch.readers.files.bulk import Offsets, Scalars
from tuiwatch.readers.files.tensorboard import PLACEHOLDER_TAG, ROW_GAP_S, TensorBoardParser

_POINTS_OF_A_SERIES = 8
_POINTS_OF_A_BLOCK = 256
"""With fewer than these, arrays cost more than they save."""


class TensorBoardBlockParser(TensorBoardParser):
    chunk_bytes = 1 << 19

    def _add_scalars(self, scalars: Scalars, names: list[str]) -> None:
        if self._suit_a_block(scalars, names):
            begins_row = _row_beginnings(scalars)
            # The first and the last row may go on in other records, so they stay out of the block.
            if len(firsts := np.flatnonzero(begins_row)) > 2:
                whole_rows = slice(firsts[1], firsts[-1])
                super()._add_scalars(scalars[: whole_rows.start], names)
                self._add_block(scalars[whole_rows], begins_row[whole_rows], names)
                scalars = scalars[whole_rows.stop :]
        super()._add_scalars(scalars, names)

    def _add_block(self, scalars: Scalars, begins_row: NDArray[np.bool_], names: list[str]) -> None:
        self._end_row()
        firsts, row_of = np.flatnonzero(begins_row), np.cumsum(begins_row) - 1
        steps, times = scalars.steps[firsts], scalars.times[firsts]
        times = np.where(times == 0, np.nan, times)
        of_every_row, epochs = (_floats(steps), _floats(times)), array("d")
        columns = {}
        for tag, entries in _entries_by_tag(scalars.tags):
            rows, values = row_of[entries], scalars.values[entries]
            if names[tag] in self._epoch_tags:
                epochs = epochs or _floats(np.full(len(firsts), np.nan))
                np.frombuffer(epochs)[rows] = values
            elif len(rows) == len(firsts):
                columns[names[tag]] = Column(*of_every_row, _floats(values))
            else:
                columns[names[tag]] = Column(*map(_floats, (steps[rows], times[rows], values)))
        if admitted := self._limit.admit(dict.fromkeys(columns, 0.0), self._events):
            block = MetricBlock(
                run=self.run,
                time=None,
                source="file",
                columns={name: columns[name] for name in admitted},
                steps=of_every_row[0],
                times=of_every_row[1],
                epochs=epochs,
            )
            self._events.append(block)

    @staticmethod
    def _suit_a_block(scalars: Scalars, names: list[str]) -> bool:
        return (
            len(scalars) >= max(_POINTS_OF_A_BLOCK, _POINTS_OF_A_SERIES * len(names))
            and scalars.steps.max() < LARGEST_STEP
            and len(set(names) - {PLACEHOLDER_TAG}) == len(names)
        )


def _row_beginnings(scalars: Scalars) -> NDArray[np.bool_]:
    """A row ends with its step, at a pause, or when one of its tags comes again."""
    begins: NDArray[np.bool_] = np.diff(scalars.steps, prepend=-1) != 0
    with np.errstate(invalid="ignore", over="ignore"):  # A time may be infinite.
        begins[1:] |= np.abs(np.diff(scalars.times)) > ROW_GAP_S
    places = np.sort(np.cumsum(begins) * (int(scalars.tags.max()) + 1) + scalars.tags)
    if (places[1:] == places[:-1]).any():
        in_row: set[int] = set()
        for at, (tag, is_first) in enumerate(
            zip(scalars.tags.tolist(), begins.tolist(), strict=True)
        ):
            if is_first or tag in in_row:
                begins[at], in_row = True, set()
            in_row.add(tag)
    return begins


def _entries_by_tag(tags: Offsets) -> list[tuple[int, Offsets]]:
    """Each tag with its entries, in the order in which the tags first come."""
    order = np.argsort(tags.astype(np.min_scalar_type(tags.max())), kind="stable")
    starts = [*np.flatnonzero(np.diff(tags[order], prepend=-1)).tolist(), len(tags)]
    groups = sorted((order[a:b] for a, b in pairwise(starts)), key=lambda entries: entries[0])
    return [(int(tags[entries[0]]), entries) for entries in groups]


def _floats(numbers: NDArray[Any]) -> "array[float]":
    return array("d", numbers.astype(np.float64, copy=False).tobytes())
