"""Results that carry their own number, as `Eval 3: acc 0.9` does. That number is not a step."""

from collections.abc import Hashable
from typing import NamedTuple

from tuiwatch.readers.console.findings import Findings, Topic
from tuiwatch.readers.console.kinds import MAX_KINDS
from tuiwatch.readers.console.reading import Record
from tuiwatch.readers.console.run_progress import RunProgress

_GAPS_TO_CHECK = 3


class _Place(NamedTuple):
    number: int
    attempt: int
    epoch: int | None
    step: int | None
    gaps: int
    """How many gaps between its kind's lines were checked before it."""


class NumberedResults:
    def __init__(self, progress: RunProgress, findings: Findings) -> None:
        self._progress, self._findings = progress, findings
        self._last: dict[Hashable, _Place] = {}

    def take_number_off(self, record: Record) -> None:
        """Does so if the number rises by one while the training goes on by more."""
        verdict = self._findings.get(Topic.NUMBERS_ITS_RESULTS, record.kind)
        if verdict is False or record.count is None:
            return
        # Late in a long output, its earlier lines are not read again to show a gap.
        is_new = verdict is None and not (record.is_first or record.kind in self._last)
        is_far_behind = is_new and 2 * record.count < (self._progress.step or 0)
        self._check_gap(record, record.count, was_taken_off=bool(verdict))
        if is_far_behind or self._findings.get(Topic.NUMBERS_ITS_RESULTS, record.kind):
            record.count = record.size = None

    def _check_gap(self, record: Record, number: int, *, was_taken_off: bool) -> None:
        progress, last = self._progress, self._last.get(record.kind)
        if len(self._last) >= MAX_KINDS or (last and last.gaps >= _GAPS_TO_CHECK):
            return
        gaps = last.gaps if last else 0
        if last and last.attempt == progress.restarts and number == last.number + 1:
            gaps += 1
            has_gone_on = self._has_training_gone_on(last)
            is_news = has_gone_on != was_taken_off
            self._findings.add(Topic.NUMBERS_ITS_RESULTS, record.kind, has_gone_on, is_news=is_news)
        place = _Place(number, progress.restarts, progress.epochs.number, progress.step, gaps)
        self._last[record.kind] = place

    def _has_training_gone_on(self, last: _Place) -> bool:
        epoch, step = self._progress.epochs.number, self._progress.step
        if epoch is not None and (last.epoch is None or epoch > last.epoch):
            return True
        return step is not None and step > (last.step or 0) + 1
