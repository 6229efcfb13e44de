"""The running averages at an evaluation's last batch are its result, unless it prints one."""

from tuiwatch.readers.console.findings import Findings, Topic
from tuiwatch.readers.console.reading import Reading, Record
from tuiwatch.state.names import quantity

_RESULT_WITHIN_LINES = 3


class RunningAverages:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._last: Record | None = None

    def result_at(self, batch: Record) -> Record | None:
        averages = batch.reading.averages
        if averages is None or batch.count != batch.size:
            return None
        averages = self._findings.get(Topic.NEEDED_AVERAGES, averages.identity) or averages
        self._last = Record(averages, batch.numbers, batch.time, batch.line)
        return self._last if averages.curves else None

    def note_line_without_step(self, line: Record) -> None:
        """A printed result is the better one, since it may be of all ranks' batches."""
        last, self._last = self._last, None
        if last is None or line.line - last.line > _RESULT_WITHIN_LINES:
            return
        printed = {quantity(curve.name) for curve in line.reading.curves}
        needed = tuple(c for c in last.reading.curves if quantity(c.name) not in printed)
        if needed != last.reading.curves:
            self._findings.add(Topic.NEEDED_AVERAGES, last.reading.identity, Reading(curves=needed))
