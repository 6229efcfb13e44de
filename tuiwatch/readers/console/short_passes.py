"""One function may train and evaluate, so that only the total tells their batches apart."""

import operator
from collections.abc import Hashable
from dataclasses import dataclass

from tuiwatch.readers.console.findings import Findings, Topic
from tuiwatch.readers.console.kinds import MAX_KINDS
from tuiwatch.readers.console.reading import Record
from tuiwatch.readers.console.run_progress import RunProgress

_LONGEST_SHARE = 0.75
"""Folds differ a little in their lengths."""


@dataclass(slots=True)
class _Stretch:
    """Lines in a row with one total."""

    size: int
    count: int
    last: Record
    stride: int = 0
    passes: int = 1

    @property
    def has_ended(self) -> bool:
        return self.stride > 0 and self.count + self.stride >= self.size


class ShortPasses:
    """A single short pass between two usual ones, or after the last epoch, is an evaluation."""

    def __init__(self, progress: RunProgress, findings: Findings) -> None:
        self._progress, self._findings = progress, findings
        self._current: dict[Hashable, _Stretch] = {}
        self._before: dict[Hashable, _Stretch] = {}

    def is_evaluation_line(self, line: Record) -> bool:
        """Add a line with a total, if neither its words nor a heading name a split."""
        if line.count == line.size and self._follows_the_last_epoch(line):
            return True
        is_plain = bool(line.size) and not line.reading.name_slots
        return is_plain and self._is_between_usual_passes(line.kind, line)

    def is_evaluation_frame(self, frame: Record) -> bool:
        """Add a bar's frame."""
        bar = frame.reading.bar
        return bool(bar and not bar.purpose) and self._is_between_usual_passes("bar", frame)

    def note_counts_after(self, line: Record, counts: list[int]) -> None:
        """Add lines that are like the last one but for their counts, which never fall."""
        current = self._current.get("bar" if line.reading.bar else line.kind)
        if current and current.last is line:
            rises = map(operator.sub, counts, [current.count, *counts])
            current.stride, current.count = max(current.stride, *rises), counts[-1]

    def _is_between_usual_passes(self, subject: Hashable, record: Record) -> bool:
        size, count = record.size, record.count
        if size is None or count is None:
            return False
        if self._findings.get(Topic.IS_A_SHORT_PASS, (subject, size)):
            return True
        if not record.values:
            return False
        current = self._current.get(subject)
        if current and current.size == size:
            current.passes += count < current.count
            current.stride = max(current.stride, count - current.count)
            current.count, current.last = count, record
        elif len(self._current) < MAX_KINDS:
            if current:
                self._judge(subject, current, size)
                self._before[subject] = current
            self._current[subject] = _Stretch(size, count, record)
        return False

    def _follows_the_last_epoch(self, line: Record) -> bool:
        """Whether its full count is of other data, as `4/4` after the last epoch's `10/10`."""
        lead, epochs, reading = self._progress.lead, self._progress.epochs, line.reading
        if lead is None:
            return False
        is_bare = reading.step is not None and not (reading.step.name or reading.epoch)
        has_ended = lead.per_epoch and lead.count == lead.size and lead.epoch == epochs.number
        is_last = epochs.number is not None and epochs.number == epochs.printed_total
        return is_bare and line.size != lead.size and has_ended and is_last

    def _judge(self, subject: Hashable, short: _Stretch, next_size: int) -> None:
        usual = self._before.get(subject)
        if usual is None or usual.size != next_size or usual.last.epoch != short.last.epoch:
            return
        is_short = short.size <= _LONGEST_SHARE * usual.size
        if is_short and short.passes == 1 and short.has_ended and usual.has_ended:
            self._findings.add(Topic.IS_A_SHORT_PASS, (subject, short.size))
