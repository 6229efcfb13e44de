"""Reads a `.wandb` file's history into blocks, with no Python object for each row.

Only a batch of rows that brings nothing new makes a block. Any other is read record by record.
"""

import numpy as np
from google.protobuf.message import DecodeError

from tuiwatch.core.events import Event
from tuiwatch.core.events.blocks import LARGEST_STEP, MetricBlock
from tuiwatch.readers.files.block_arrays import Floats, Points, file_block
from tuiwatch.readers.files.log_format import TextOptions
from tuiwatch.readers.files.wandb.batches import Batch, Table
from tuiwatch.readers.files.wandb.history import OWN_STEP, RUNTIME, TIME, History
from tuiwatch.readers.files.wandb.items import seconds_of
from tuiwatch.readers.files.wandb.parser import WandbParser
from tuiwatch.readers.limits import SeriesLimit


class BlockHistory(History):
    def block(self, table: Table) -> MetricBlock | None:
        """What `metrics` gives for each row. None, with nothing changed, if it is not one block."""
        columns = table.columns
        counters = {name: columns[name] for name in (OWN_STEP, *self._counts) if name in columns}
        no_series = {TIME, RUNTIME, *counters, *self._no_series}
        series = {name: points for name, points in columns.items() if name not in no_series}
        step_metrics = {self._step_metric_of(name) for name in series}
        counted_in = {name if name in self._counts else OWN_STEP for name in step_metrics}
        if not (
            len(counted_in) == 1
            and self._logged.issuperset(columns)
            and all(map(_are_steps, counters.values()))
        ):
            return None
        if (steps := self._steps(table, counted_in.pop())) is None:
            return None
        for name in self._counts.keys() & counters.keys():
            self._counts[name] = int(counters[name].values[-1])
        # A row of only counters makes no event.
        kept = np.zeros(table.row_count, np.bool_)
        for points in series.values():
            kept[points.rows] = True
        place = np.cumsum(kept) - 1
        series = {name: Points(place[rows], values) for name, (rows, values) in series.items()}
        times, epochs = _first_of(table, [TIME]), _first_of(table, self._epoch_names)
        return file_block(self._run, series, steps[kept], times[kept], epochs[kept])

    def _steps(self, table: Table, counter: str) -> Floats | None:
        if counter == OWN_STEP:
            steps = _first_of(table, [OWN_STEP])
            return None if np.isnan(steps).any() else steps
        # A row that lacks its step metric has the one that came last.
        before = self._counts[counter]
        rows, counts = table.columns.get(counter, ([], []))
        known = np.append(np.nan if before is None else before, counts)
        return known[np.searchsorted(rows, np.arange(table.row_count), side="right")]


class WandbBlockParser(WandbParser):
    chunk_bytes = 1 << 20
    _history: BlockHistory

    def __init__(self, run: str, name: str, limit: SeriesLimit, options: TextOptions) -> None:
        super().__init__(run, name, limit, options)
        self._history = BlockHistory(run)

    def _read(self, records: list[bytes]) -> list[Event]:
        try:
            block = None if self._console else self._block_of(Batch(records))
        except DecodeError:
            block = None
        return [block] if block else super()._read(records)

    def _block_of(self, batch: Batch) -> MetricBlock | None:
        if batch.has_rare_records or not (table := batch.history()):
            return None
        if any(map(self._history.is_result, batch.summary_names())) or self._limit.is_reached:
            return None
        printed_at = seconds_of(batch.last_console().time)
        if block := self._history.block(table):
            self._note_time(printed_at)
            self._note_time(float(np.fmax.reduce(block.times, initial=0.0)))
        return block


def _are_steps(points: Points) -> bool:
    values = points.values
    return bool(((np.abs(values) < LARGEST_STEP) & (values == np.floor(values))).all())


def _first_of(table: Table, names: list[str]) -> Floats:
    """For each row, the value of the first of these names that it has, or else NaN."""
    values = np.full(table.row_count, np.nan)
    for name in reversed(names):
        if points := table.columns.get(name):
            values[points.rows] = points.values
    return values
