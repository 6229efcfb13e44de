"""Reads an event file's scalars into blocks, with no Python object for each point."""

import numpy as np
from numpy.typing import NDArray

from tuiwatch.core.events.blocks import LARGEST_STEP
from tuiwatch.readers.files.block_arrays import Points, entries_by_key, file_block, is_worth_a_block
from tuiwatch.readers.files.bulk import Scalars
from tuiwatch.readers.files.tensorboard import PLACEHOLDER_TAG, ROW_GAP_S, TensorBoardParser


class TensorBoardBlockParser(TensorBoardParser):
    chunk_bytes = 1 << 21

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
        epochs, series = np.full(len(firsts), np.nan), {}
        for tag, entries in entries_by_key(scalars.tags):
            points = Points(row_of[entries], scalars.values[entries])
            if names[tag] in self._epoch_tags:
                epochs[points.rows] = points.values
            else:
                series[names[tag]] = points
        if admitted := self._limit.admit(dict.fromkeys(series, 0.0), self._events):
            series = {name: series[name] for name in admitted}
            self._events.append(file_block(self.run, series, steps, times, epochs))

    @staticmethod
    def _suit_a_block(scalars: Scalars, names: list[str]) -> bool:
        return (
            is_worth_a_block(len(scalars), len(names))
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
