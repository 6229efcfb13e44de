"""Turns printed counters, which may start again with each epoch, into the run's step and total."""

from dataclasses import dataclass, replace

from tuiwatch.readers.console.counting import EpochSteps
from tuiwatch.readers.console.print_period import PrintPeriod
from tuiwatch.readers.epoch_offset import EpochOffset


@dataclass(slots=True)
class Epochs:
    """What is known of the run's epochs."""

    number: int | None = None
    """The epoch that was printed last."""
    printed_total: int | None = None
    declared_total: int | None = None
    from_zero: bool = False
    fractional: bool = False
    """Epochs are printed like `0.25`, so they measure progress and do not count passes."""

    def enter(self, number: int, total: int | None) -> None:
        self.number, self.printed_total = number, total or self.printed_total
        self.from_zero |= number == 0 or (total is not None and total + 1 == self.declared_total)

    @property
    def finished(self) -> int:
        """How many epochs ended before the current one."""
        number = self.number or 0
        return max(number if self.from_zero else number - 1, 0)

    @property
    def total(self) -> int | None:
        printed = self.printed_total
        if printed is None or not self.from_zero or printed == self.declared_total:
            return printed or self.declared_total
        # Counting from 0, a total like 24 or 99 is the last epoch, and most others their number.
        is_last = printed % 5 == 4 and printed > 4
        is_last |= printed == self.number or printed + 1 == self.declared_total
        return printed + 1 if is_last else printed


class StepCounter:
    """One printed counter, which may start again with each epoch."""

    __slots__ = (
        "_began_early",
        "_borrowed_length",
        "_earlier",
        "_ended",
        "_epochs",
        "_has_run_on",
        "_has_shown_zero",
        "_longest_stride",
        "_period",
        "_stride",
        "_stride_before",
        "count",
        "epoch",
        "has_crossed_epochs",
        "per_epoch",
        "size",
    )

    def __init__(
        self,
        epochs: Epochs,
        *,
        per_epoch: bool,
        size: int | None,
        period: PrintPeriod | None,
        earlier: EpochSteps | None,
    ) -> None:
        """`per_epoch` is a first guess. `earlier` is this counter in the run's last attempt."""
        self._epochs, self._period, self._earlier = epochs, period, earlier
        self.has_crossed_epochs = self._has_shown_zero = self._began_early = False
        self._has_run_on = False
        """Whether a new epoch was named while it was short of its end, and it went on."""
        self.epoch = epochs.number
        self._stride, self._stride_before, self._longest_stride = 1, 1, 0
        self.per_epoch = per_epoch
        self.size = size
        self._borrowed_length: int | None = None
        self.count = -1
        self._ended = self._epochs_before_this()

    @property
    def offset(self) -> int:
        return self._ended.steps

    @property
    def ended(self) -> EpochOffset:
        """The epochs and the steps before this pass."""
        return replace(self._ended)

    @property
    def step(self) -> int:
        return self.offset + max(self.count, 0)

    def epoch_steps(self) -> EpochSteps | None:
        """Where it stands, if it is sure by now that it starts again with each epoch."""
        ended = self._ended
        is_at_the_end = self.size is not None and self.count + self._stride >= self.size
        size = self.size or (ended.steps // ended.epochs if ended.epochs else 0)
        if self.epoch is None or not (self.per_epoch and size):
            return None
        if not (self.has_crossed_epochs or is_at_the_end or self._earlier):
            return None
        return EpochSteps(epoch=self.epoch, steps_before=ended.steps, size=size)

    def step_after(self, epochs: int, size: int) -> int:
        """The run's step when this many epochs have ended."""
        if self._earlier:  # That attempt's epochs may have had another size.
            return self.offset + (epochs - self._ended.epochs) * size
        return epochs * size

    @property
    def runs_through_epochs(self) -> bool:
        return self.has_crossed_epochs and not self.per_epoch

    @property
    def is_near_its_end(self) -> bool:
        """A bar that is taken away may never show its last counts."""
        if self.size is None or self._longest_stride == 0:
            return True
        return self.count + max(3 * self._longest_stride, self.size / 10) >= self.size

    def kept_up_with(self, lead: "StepCounter | None") -> bool:
        """Whether the lead is just one line ahead, as `val at step 10` is after `step 9/500`."""
        has_moved = self._longest_stride > 0
        return lead is not None and has_moved and 0 <= lead.step - self.step <= self._stride

    def starts_again_at(self, count: int) -> bool:
        """Whether a drop to `count` can begin an epoch, as opposed to resuming a checkpoint."""
        near_end = self.size is None or self.count + self._stride >= self.size
        return near_end and self.is_a_first_count(count)

    def is_a_first_count(self, count: int) -> bool:
        """An epoch's last batch may be printed out of turn, which makes the last stride short."""
        return count <= max(self._stride, self._stride_before)

    def advance(self, count: int, size: int | None, *, has_epoch: bool) -> int:
        """Move to `count`, and return the run's step. `has_epoch`: the line names its epoch."""
        epoch = self._epochs.number
        if epoch != self.epoch:
            self._change_epoch(count, epoch, has_epoch)
        elif count > self.count >= 0:
            self._stride_before, self._stride = self._stride, count - self.count
            if self._stride > self._longest_stride:
                self._longest_stride = self._stride
        if not count:
            self._has_shown_zero = True
        self.count, self.size = count, size
        return self._ended.steps + count

    def borrow_length(self, length: int | None) -> None:
        """At the end of a pass. A counter without a total may fall short of a known length."""
        fits = length is not None and 0 <= length - self.count <= self._stride
        self._borrowed_length = length if fits else None

    def begin_pass(self) -> None:
        """Begin an epoch that was not printed, or is printed only after its first count."""
        self._began_early = True
        self._begin_pass(1)

    def _begin_pass(self, passed: int) -> None:
        self.per_epoch = True
        counts_each_from_zero = self._has_shown_zero and self._longest_stride == 1
        last = self.count + 1 if counts_each_from_zero else self.count
        self._ended.add_epochs(passed, size=self.size or self._borrowed_length, last_counter=last)

    def continue_from(self, step: int) -> None:
        self._ended.steps = step

    def start_after(self, epoch: int) -> EpochOffset | None:
        """Where the pass after the summary of `epoch` starts, going by the run's last attempt."""
        return self._earlier.offset_of(epoch) if self._earlier else None

    def resume_after(self, ended: EpochOffset) -> None:
        self._ended, self.per_epoch = replace(ended), True

    def finish_passes(self, passes: int) -> None:
        """Take note that an outer bar shows `passes` finished epochs."""
        if self.size and passes == self._ended.epochs + 1:
            self.count = self.size

    def total(self, declared_steps: int | None) -> int | None:
        if not self.per_epoch:
            total = self.offset + self.size if self.size else declared_steps
        elif self.size and (epochs := self._epochs.total):
            total = self.offset + (epochs - self._ended.epochs) * self.size
        else:
            total = declared_steps if (declared_steps or 0) % (self.size or 1) == 0 else None
        return total if total and total >= self.step else None

    def _change_epoch(self, count: int, epoch: int | None, has_epoch: bool) -> None:
        before, self.epoch = self.epoch, epoch
        self.has_crossed_epochs |= before is not None
        passed = epoch - before if has_epoch and epoch is not None and before is not None else 1
        was_early, self._began_early = self._began_early, False
        if was_early and passed == 1 and count >= self.count:
            return
        if passed < 0:  # It went back to a checkpoint, or began anew.
            self._ended = self._epochs_before_this()
        elif (
            count < self.count
            or (count == self.count and self._repeats_each_epoch(count))
            or (self._ended.epochs and self.per_epoch and has_epoch)
        ):
            if self._period and passed and self._longest_stride in (0, self._period.steps):
                self._borrowed_length = self._period.length_between(self.count, count, passed)
            self._begin_pass(passed)
        elif not self._ended.epochs:
            self._has_run_on |= 0 < self.count <= count < (self.size or 0)
            self.per_epoch &= before is None

    def _repeats_each_epoch(self, count: int) -> bool:
        """For a count that stays as the epoch changes. A whole run's bar is only relabelled."""
        if count == self.size:
            return self.per_epoch or not self._has_run_on
        may_span_the_run = self.size is not None and not self._ended.epochs
        return self.per_epoch and not (may_span_the_run and self._longest_stride)

    def _epochs_before_this(self) -> EpochOffset:
        """The offset that the printed epoch implies, for a run that is first seen in it."""
        if (earlier := self._earlier) and self.epoch is None:  # It may go on where that stopped.
            return earlier.offset_of(earlier.epoch)
        if self._earlier and self.epoch is not None and self._epochs.finished:
            return EpochOffset(self._epochs.finished, self._earlier.start_of(self.epoch))
        length = self._period.epoch_length if self._period else self.size
        epochs = self._epochs.finished if self.per_epoch and length else 0
        return EpochOffset(epochs, epochs * (length or 0))
