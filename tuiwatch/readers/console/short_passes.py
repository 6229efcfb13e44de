"""One function may train and evaluate, so that only the total tells their batches apart."""

from collections.abc import Hashable
from dataclasses import dataclass

from tuiwatch.readers.console.findings import Findings, Topic
from tuiwatch.readers.console.kinds import MAX_KINDS
from tuiwatch.readers.console.reading import Record

_LONGEST_SHARE = 0.75
"""Folds differ a little in their lengths."""


@dataclass(slots=True)
class _Stretch:
    """Lines in a row with one total."""

    size: int
    count: int
    epoch: float | None
    stride: int = 0
    passes: int = 1

    @property
    def has_ended(self) -> bool:
        return self.stride > 0 and self.count + self.stride >= self.size


class ShortPasses:
    """A single short pass between two of the usual length is an evaluation."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._current: dict[Hashable, _Stretch] = {}
        self._before: dict[Hashable, _Stretch] = {}

    def is_evaluation(self, subject: Hashable, record: Record) -> bool:
        """Add a line or a frame whose words name no split."""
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
            current.count, current.epoch = count, record.epoch
        elif len(self._current) < MAX_KINDS:
            if current:
                self._judge(subject, current, size)
                self._before[subject] = current
            self._current[subject] = _Stretch(size, count, record.epoch)
        return False

    def _judge(self, subject: Hashable, short: _Stretch, next_size: int) -> None:
        usual = self._before.get(subject)
        if usual is None or usual.size != next_size or usual.epoch != short.epoch:
            return
        is_short = short.size <= _LONGEST_SHARE * usual.size
        if is_short and short.passes == 1 and short.has_ended and usual.has_ended:
            self._findings.add(Topic.IS_A_SHORT_PASS, (subject, short.size))
