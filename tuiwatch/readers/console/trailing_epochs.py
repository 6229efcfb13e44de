"""Many loops name an epoch only in its summary, below its batches.

That a pass through the batches was a new launch's, and in which epoch, then shows only at its end.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from tuiwatch.readers.console.findings import Findings, Topic
from tuiwatch.readers.console.reading import Record
from tuiwatch.readers.console.step_counter import StepCounter
from tuiwatch.readers.epoch_offset import EpochOffset

_MOST_EPOCHS = 10_000
_MOST_PASSES = 100
_EPOCHS_FOR_A_HABIT = 2


@dataclass(slots=True)
class _Pass:
    counter: StepCounter
    start: EpochOffset
    begins_attempt: bool
    first: Record
    last: Record
    length: int

    @property
    def is_from_the_start(self) -> bool:
        return self.counter.is_a_first_count(self.first.count or 0)


class Misplaced(NamedTuple):
    """A pass that was counted from the wrong step, or in the wrong attempt."""

    start: EpochOffset
    last: Record


class TrailingEpochs:
    def __init__(self, findings: Findings) -> None:
        self.may_apply = True
        """Whether each epoch so far was one pass, and was first named below it."""
        self._findings = findings
        self._passes: list[_Pass] = []
        """Since the last summary."""
        self._summary: Hashable = None
        self._epoch = 0
        self._last_pass: _Pass | None = None
        self._starts: dict[int, EpochOffset] = {}

    def note_count(self, line: Record, counter: StepCounter) -> None:
        """Add a line of the counter that leads, once that has followed it."""
        current = self._passes[-1] if self._passes else self._last_pass
        is_new_counter = current is None or current.counter is not counter
        if current and not is_new_counter and counter.count >= current.length:
            current.last, current.length = line, counter.count
        else:
            new = _Pass(counter, counter.ended, is_new_counter, line, line, counter.count)
            self._passes.append(new)
            self.may_apply = len(self._passes) < _MOST_PASSES

    def only_mentions(self, subject: Hashable, epoch: int) -> bool:
        """Whether it is an earlier epoch's summary with no pass above it, as of a checkpoint."""
        has_pass = bool(self._passes) and self._passes[-1].counter.is_near_its_end
        is_settled = len(self._starts) >= _EPOCHS_FOR_A_HABIT
        return is_settled and subject == self._summary and epoch < self._epoch and not has_pass

    def note_epoch(self, line: Record, subject: Hashable, epoch: int) -> Misplaced | None:
        """Add a line that names an epoch. Only the first subject to do so counts."""
        if self._summary is None and self._passes and line.count is None:
            # A heading may follow some batches too, in an output whose start is missing.
            self._summary = subject if self._passes[-1].is_from_the_start else None
        if subject != self._summary:
            self.may_apply = self._summary is not None and line.count is None
            return None
        if not self._passes:
            self.may_apply = epoch == self._epoch
            return None
        ended, start = self._passes[-1], self._start_of_launch(epoch)
        self.may_apply &= len(self._starts) < _MOST_EPOCHS
        if self.may_apply and len(self._starts) == 1 and epoch == self._epoch + 1:
            self._count_the_epochs_before()
        self._starts[epoch] = start or ended.start
        self._passes, self._last_pass, self._epoch = [], ended, epoch
        if start is None or (ended.begins_attempt and start == ended.start):
            return None
        self._findings.add(Topic.LAUNCH_START, ended.first.line, start)
        return Misplaced(start, ended.last)

    def _count_the_epochs_before(self) -> None:
        """The output of a resumed job begins in a later epoch. Its second shows their length."""
        first, before = self._last_pass, self._epoch - 1
        if first and first.last.size and before > 0 and not first.start.steps:
            start = EpochOffset(before, before * first.last.size)
            self._findings.add(Topic.LAUNCH_START, first.first.line, start)

    def _start_of_launch(self, epoch: int) -> EpochOffset | None:
        """For the pass that has just ended. None if it merely follows the one before."""
        *others, ended = self._passes
        usual = self._last_pass
        if usual is None:
            self.may_apply = not others or ended.begins_attempt
            return ended.counter.start_after(epoch - 1) if self.may_apply else None
        is_settled = len(self._starts) >= _EPOCHS_FOR_A_HABIT
        if is_settled and epoch <= self._epoch:
            return self._starts.get(epoch, EpochOffset())
        if is_settled and others and epoch == self._epoch + 1:
            has_broken_off = others[0].length < min(usual.length, ended.length)
            if has_broken_off or ended.begins_attempt:
                return others[0].start
        self.may_apply &= epoch > self._epoch and (not others or ended.begins_attempt)
        return None
