"""The few rows of a block that tell how far a run is, and how fast it goes."""

import math

from tuiwatch.core.events import Metric
from tuiwatch.core.events.blocks import MetricBlock
from tuiwatch.state.series import known

_SPREAD_ROWS = _NEWEST_ROWS = 32


def telling_rows(block: MetricBlock) -> list[Metric]:
    """In their order. Only the last has values: the newest of each series."""
    count = len(block.steps)
    rows = {*range(0, count, count // _SPREAD_ROWS + 1), *range(count)[-_NEWEST_ROWS:]}
    if steps := known(block.steps):
        rows.add(block.steps.index(max(steps)))
    with_epoch = (
        row for row in range(len(block.epochs))[::-1] if not math.isnan(block.epochs[row])
    )
    rows.add(next(with_epoch, 0))
    newest = {name: column.values[-1] for name, column in block.columns.items()}
    return [_row(block, row, newest if row == count - 1 else {}) for row in sorted(rows)]


def _row(block: MetricBlock, row: int, values: dict[str, float]) -> Metric:
    step, time = block.steps[row], block.times[row]
    epoch = block.epochs[row] if block.epochs else math.nan
    return Metric(
        run=block.run,
        time=None if math.isnan(time) else time,
        values=values,
        step=None if math.isnan(step) else int(step),
        total=block.total,
        epoch=None if math.isnan(epoch) else epoch,
        source=block.source,
    )
