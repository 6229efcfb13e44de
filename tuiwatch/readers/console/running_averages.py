"""The running averages at an evaluation's last batch are its result, unless it prints one."""

import math

from tuiwatch.readers.console.findings import Findings, Topic
from tuiwatch.readers.console.kinds import MAX_KINDS
from tuiwatch.readers.console.naming import split_of_curve
from tuiwatch.readers.console.reading import Reading, Record
from tuiwatch.state.names import Split, quantity

_RESULT_WITHIN_LINES = 3
_ROUNDING = 0.001
_BETWEEN_RANKS = 0.1
"""A result may be of all ranks' batches, and so differ a little from one rank's average."""


class RunningAverages:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._first_ticks: dict[object, int] = {}
        self._first: tuple[Record, Split | None] | None = None
        """The result of a first evaluation that has just ended, and its split."""

    def result_at(self, batch: Record, split: Split | None, tick: int) -> Record | None:
        averages = batch.reading.averages
        if averages is None or batch.count != batch.size:
            return None
        averages = self._findings.get(Topic.NEEDED_AVERAGES, averages.identity) or averages
        result = Record(averages, batch.numbers, batch.time, batch.line, batch.kind)
        if len(self._first_ticks) < MAX_KINDS:
            self._first_ticks.setdefault(averages.identity, tick)
        # A line that follows only a later evaluation is something else, such as the final test.
        self._first = (result, split) if self._first_ticks.get(averages.identity) == tick else None
        return result if averages.curves else None

    def note_line_without_step(self, line: Record) -> None:
        first, self._first = self._first, None
        if first is None or line.line - first[0].line > _RESULT_WITHIN_LINES:
            return
        result, split = first
        averages = zip(result.reading.curves, result.values, strict=True)
        needed = tuple(c for c, value in averages if not _prints(line, c.name, value, split))
        if needed != result.reading.curves:
            self._findings.add(Topic.NEEDED_AVERAGES, result.reading.identity, Reading(needed))


def _prints(line: Record, name: str, average: float, split: Split | None) -> bool:
    """Under another split's word, as `val` is after `Test:`, only the very number counts."""
    for curve, value in zip(line.reading.curves, line.values, strict=True):
        its_split = split_of_curve(curve, split)
        tolerance = _BETWEEN_RANKS if its_split == split else _ROUNDING
        is_close = its_split != "training" and math.isclose(value, average, rel_tol=tolerance)
        if is_close and quantity(curve.name) == quantity(name):
            return True
    return False
