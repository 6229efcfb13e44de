"""Keeps the run's step and total from the counters that lines and bars print."""

import math
from collections.abc import Hashable

from tuiwatch.core.events import Event, Restarted
from tuiwatch.readers.console.announcer import Announcer
from tuiwatch.readers.console.counting import Counting
from tuiwatch.readers.console.declared_totals import DeclaredTotals
from tuiwatch.readers.console.findings import Findings, Topic
from tuiwatch.readers.console.last_places import LastPlaces
from tuiwatch.readers.console.new_counters import (
    is_a_parting_frame,
    is_another_bar,
    note_fall,
    quotes_the_lead,
)
from tuiwatch.readers.console.passes import Passes
from tuiwatch.readers.console.reading import Record
from tuiwatch.readers.console.run_counters import BAR_COUNTER, RunCounters, counter_name
from tuiwatch.readers.console.step_counter import Epochs, StepCounter
from tuiwatch.readers.console.trailing_epochs import TrailingEpochs
from tuiwatch.readers.epoch_offset import EpochOffset


class RunProgress:
    def __init__(self, run: str, earlier: Counting, findings: Findings, events: list[Event]):
        self.epochs = Epochs(from_zero=earlier.epochs_from_zero)
        self.declared = DeclaredTotals()
        self.passes = Passes(self.declared)
        self.announcer = Announcer(run, events)
        self.lead: StepCounter | None = None
        """The counter that the run's step comes from."""
        self.bar: StepCounter | None = None
        """The counter of the training bar."""
        self.step: int | None = None
        self.total: int | None = None
        self.tick = 0
        """Rises whenever the step changes, in either direction."""
        self.restarts = 0
        self.tick_before_restart: int | None = None
        self.has_trained = False
        """Whether a line or a bar of training has had values."""
        self._run, self._findings, self._events = run, findings, events
        self._counters = RunCounters(earlier, findings)
        self._last_counts, self._last_epochs = LastPlaces(findings), LastPlaces(findings)
        self._last_of_values: tuple[StepCounter, int] | None = None
        self._last_fraction: tuple[Hashable, float] | None = None
        """The kind and the fractional epoch of the last line of training that had no step."""
        self._trailing = TrailingEpochs(findings)
        self._doubtful_pass: int | None = None
        """The line at which a bar over several epochs began again. The next epoch tells why."""
        self._bar_opened_at = 0
        self._has_points_by_epoch = self._is_epoch_stale = False

    def counting(self) -> Counting:
        """What this attempt and the earlier ones have shown of how the output counts."""
        return self._counters.counting(self.epochs)

    def knows_counter(self, record: Record) -> bool:
        return self._counters.of(record) is not None

    def has_passed(self, record: Record) -> bool:
        """Whether the run is beyond the record's epoch, or without one, beyond its step."""
        if isinstance(record.epoch, int):
            return record.epoch < (self.epochs.number or 0)
        counter = self._counters.of(record)
        return counter is not None and record.count is not None and record.count < counter.count

    def place(self, record: Record, *, is_training: bool = True) -> int | None:
        """Follow the record's epoch and counter, and return its step."""
        epoch = record.epoch
        if epoch is not None and not self.enter_epoch(record, is_training=is_training):
            return self._end_of_epoch(record, int(epoch))
        if record.count is not None:
            return self._count(record, record.count, is_training=is_training)
        if isinstance(epoch, int) and not self.epochs.fractional:
            return self._end_of_epoch(record, epoch)
        return self.now()

    def is_led_by(self, record: Record) -> bool:
        """Whether the run's step is that of the record's counter and epoch."""
        lead = self.lead
        if lead is None or self._counters.of(record) is not lead:
            return False
        is_current = self.epochs.fractional or record.epoch in (None, self.epochs.number)
        return is_current and (lead.count, lead.step) == (record.count, self.step)

    @property
    def highest_plain_count(self) -> float:
        """The last count that is short of the lead's end, and within the run's total."""
        assert self.lead
        return min((self.lead.size or math.inf) - 1, (self.total or math.inf) - self.lead.offset)

    def count_on(self, count: int) -> int:
        """Move the lead to a plain count, and return its step."""
        assert self.lead
        step = self.lead.advance(count, self.lead.size, has_epoch=False)
        if step != self.step:
            self.passes.note_step()
            self.set(step, self.total)
        return step

    def now(self) -> int | None:
        """The step for a line that has no counter."""
        self._has_points_by_epoch |= self.lead is None and self.step is not None
        return self.step

    def enter_epoch(self, record: Record, *, is_training: bool = True) -> bool:
        """Returns False if the record only mentions an epoch that is over."""
        epoch, epochs = record.epoch, self.epochs
        if isinstance(epoch, float) and not epochs.fractional:
            epochs.fractional = True
            if self.bar and not self.bar.offset:  # A whole epoch before it made it seem so.
                self.bar.per_epoch = False
        if epochs.fractional or not isinstance(epoch, int):
            if epoch is not None and is_training and record.values and record.count is None:
                self._follow_fractional_epoch(record, epoch)
            return True
        if self._trailing.may_apply:
            if self._trailing.only_mentions(_epoch_subject(record), epoch):
                return False
            self._check_the_pass_above(record, epoch)
        if epoch == self.epochs.number and record.epochs == self.epochs.printed_total:
            if self.step is None and self._counts_by_epoch:  # An attempt has just begun.
                self._step_by_epoch()
            return True
        is_stale, self._is_epoch_stale = self._is_epoch_stale, False
        if epoch < (self.epochs.number or 0) and not (is_stale or self._runs_on(record)):
            if not self._has_epoch_gone_back(record, epoch, is_training=is_training):
                return False
            if self._doubtful_pass:
                self._findings.add(Topic.BEGINS_ATTEMPT, self._doubtful_pass)
            self.restart(record.time)
        self._doubtful_pass = None
        self._last_epochs.note(_epoch_subject(record), epoch, self.tick)
        self.epochs.enter(epoch, record.epochs)
        if self._counts_by_epoch:
            self._step_by_epoch()
        return True

    def enter_heading_epoch(self, record: Record) -> None:
        """For a line that only names the epoch. If it comes twice, that epoch may start over."""
        subject = "heading", record.reading.identity
        if isinstance(record.epoch, int):
            self.passes.may_repeat_epoch = self._last_epochs.get(subject)[0] == record.epoch
            self.enter_epoch(record)
            self._last_epochs.note(subject, record.epoch, self.tick)

    def set(self, step: int | None, total: int | None) -> None:
        if step != self.step:
            self.tick += 1
        self.step, self.total = step, total

    def restart(self, time: float | None) -> None:
        """Begin a new attempt. What is known of how the output counts still holds."""
        self.tick_before_restart = self.tick
        self._counters = RunCounters(self.counting(), self._findings)
        self.lead = self.bar = self._last_fraction = None
        self.epochs = Epochs(
            self.epochs.number,
            declared_total=self.epochs.declared_total,
            from_zero=self.epochs.from_zero,
            fractional=self.epochs.fractional,
        )
        self._last_counts = LastPlaces(self._findings)
        self._last_epochs = LastPlaces(self._findings)
        self.set(None, None)
        self.tick += 1
        self.restarts += 1
        self._events.append(Restarted(run=self._run, time=time, source="console"))
        self.announce(time)

    def launch(self, record: Record, start: EpochOffset) -> None:
        """Begin an attempt in an epoch that is yet to be named."""
        if self.lead:
            self.restart(record.time)
        self.epochs.number, self._counters.launch_start = None, start
        self._new_counter(record).resume_after(start)

    def relaunch(self, record: Record) -> None:
        """Begin an attempt at a line whose counters do not show one."""
        self._restart_within_epoch(record)
        if record.epoch is not None:
            self.epochs.number = None
        elif self._counts_by_epoch and not self._is_epoch_stale:
            self._step_by_epoch()

    def announce(self, time: float | None, metric_step: int | None = None) -> None:
        """Publish the progress if it is news. `metric_step` is that of a metric that follows."""
        if metric_step == self.step:
            self.announcer.show_with_metric(self.step, self.total, time)
        else:
            self.announcer.show(self.step, self.total, time)

    @property
    def _counts_by_epoch(self) -> bool:
        """Until steps are printed, the epoch serves."""
        return not (
            self.lead or self._counters.earlier.counters or self._findings.get(Topic.HAS_STEPS)
        )

    def _follow_fractional_epoch(self, line: Record, epoch: float) -> None:
        """Where nothing counts steps, only such epochs can show a restart."""
        before, self._last_fraction = self._last_fraction, (line.kind, epoch)
        if self.lead is None and before and before[0] is line.kind and epoch < before[1]:
            self.restart(line.time)

    def _step_by_epoch(self) -> None:
        epoch, total = self.epochs.number, self.epochs.printed_total or self.epochs.declared_total
        self.set(epoch, total if total and total >= (epoch or 0) else None)

    def _check_the_pass_above(self, record: Record, epoch: int) -> None:
        """A misplaced pass may be too far back to be read again. It is right from here on."""
        if misplaced := self._trailing.note_epoch(record, _epoch_subject(record), epoch):
            self.launch(misplaced.last, misplaced.start)
            self._count(misplaced.last, misplaced.last.count or 0, is_training=True)

    def _has_epoch_gone_back(self, record: Record, epoch: int, *, is_training: bool) -> bool:
        """For an epoch below the run's. The line may only be late."""
        may_lead = is_training and (self.lead is None or self.lead is not self.bar)
        may_restart = (is_training and not record.is_first) or epoch <= 1
        goes_back = self._last_epochs.goes_back(
            _epoch_subject(record), epoch, self.tick, line=record.line, may_lead=may_lead
        )
        goes_back |= record.reading.opens_bar
        return (goes_back and may_restart) or self._begins_attempt(record)

    def _runs_on(self, record: Record) -> bool:
        """Whether its step goes on through the epochs, whatever those do."""
        lead = self.lead
        if lead is None or record.count is None or not lead.runs_through_epochs:
            return False
        return self._counters.of(record) is lead and record.count > lead.count

    def _count(self, record: Record, count: int, *, is_training: bool) -> int:
        name = counter_name(record)
        is_bar = name == BAR_COUNTER
        if record.reading.opens_bar and count > 1:
            self._resume_bar(record, count)
        counter = self._counters.by_name.get(name)
        if counter is None or (is_bar and is_another_bar(record, counter, self.epochs)):
            if self.lead and quotes_the_lead(record, self.lead):
                return self.lead.offset + count
            if self.lead and not counter and is_a_parting_frame(record, self.lead, self.epochs):
                return self.lead.step
            if counter and self.epochs.fractional:  # Such a run has one bar for all its steps.
                self.restart(record.time)
            counter = self._new_counter(record)
        if count < counter.count:
            counter.borrow_length(self.bar.size if self.bar else self.declared.epoch_length)
            if not self._has_fallen(counter, record, count):
                note_fall(counter, self.epochs, self._findings)
            elif is_bar and record.epoch is not None and count == 0 and counter.is_near_its_end:
                return counter.step  # A bar is reset before its description changes.
            elif not is_bar and self._is_merely_late(counter, record, count, may_lead=is_training):
                return counter.offset + count
            else:
                counter = self._start_over(counter, record, count, is_training=is_training)
        self._last_counts.note(name if is_bar else record.subject, count, self.tick)
        if (record.values and not record.is_first) or is_bar:
            self._last_of_values = counter, count
        step = counter.advance(count, record.size, has_epoch=record.epoch is not None)
        if step != self.step:
            self.passes.note_step()
        self._follow(counter, step)
        if self._trailing.may_apply and counter is (self.bar or self.lead):
            self._trailing.note_count(record, counter)
        return step

    def _has_fallen(self, counter: StepCounter, record: Record, count: int) -> bool:
        """For a count below the counter's. A new epoch may explain it."""
        last = self._last_of_values
        if record.values and last and last[0] is counter and last[1] < count:
            return False  # The values go on. A summary on stderr had overtaken buffered lines.
        is_no_epoch = counter.runs_through_epochs or self.passes.has_next_run
        return (is_no_epoch and record.epoch is None) or counter.epoch == self.epochs.number

    def _is_merely_late(
        self, counter: StepCounter, line: Record, count: int, *, may_lead: bool
    ) -> bool:
        goes_back = self._last_counts.goes_back(
            line.subject, count, self.tick, line=line.line, may_lead=may_lead
        )
        if self._begins_attempt(line):
            return False
        # A recap at the end has a wording of its own, and repeats an earlier step.
        return not goes_back or (line.is_first and not counter.is_a_first_count(count))

    def _start_over(
        self, counter: StepCounter, record: Record, count: int, *, is_training: bool
    ) -> StepCounter:
        """Begin a pass or an attempt. Returns the counter that counts from here."""
        self._last_counts.forget_places()
        is_the_trainings = is_training and (bool(record.values) or counter is self.bar)
        is_next_pass = self.passes.begins_one(counter, record, count, self.epochs)
        if is_next_pass and not self._begins_attempt(record):
            self._doubtful_pass = record.line if counter.runs_through_epochs else None
            counter.begin_pass()
        elif counter is self.lead or (is_the_trainings and counter.kept_up_with(self.lead)):
            self._restart_within_epoch(record)
            return self._new_counter(record)
        return counter

    def _restart_within_epoch(self, record: Record) -> None:
        """Unless the epoch has just been named again, the new attempt may be in any."""
        total, last_epochs = self.epochs.printed_total, self._last_epochs
        self.restart(record.time)
        self._is_epoch_stale = record.epoch is None and not self.passes.may_repeat_epoch
        if not self._is_epoch_stale:
            self.epochs.printed_total, self._last_epochs = total, last_epochs
        elif self.passes.has_next_run and self.epochs.number:  # A fold begins at the beginning.
            self.epochs.number = 0 if self.epochs.from_zero else 1

    def _resume_bar(self, frame: Record, count: int) -> None:
        """A bar that opens at a count has that from a checkpoint, so it adds to no earlier bar."""
        bar = self.bar
        as_before, self._bar_opened_at = count == self._bar_opened_at, count
        if bar is None or bar.per_epoch or frame.epoch is not None:
            return
        if as_before and bar.count == bar.size:
            return  # Every pass opens there.
        if count < bar.count:
            self.restart(frame.time)
            self._is_epoch_stale = True
        else:
            bar.size = frame.size

    def _follow(self, counter: StepCounter, step: int) -> None:
        leads = counter is self.lead or self.lead is None
        if leads or step >= (self.step or 0):
            total = counter.total(self.declared.steps)
            if not leads and total is None and (self.total or 0) >= step:
                total = self.total
            self.lead = counter
            self.set(step, total)

    def _begins_attempt(self, record: Record) -> bool:
        return bool(self._findings.get(Topic.BEGINS_ATTEMPT, record.line))

    def _new_counter(self, record: Record) -> StepCounter:
        counter = self._counters.add(record, self.epochs, self.declared.steps)
        if counter_name(record) == BAR_COUNTER:
            self.lead = self.bar = counter
        if self._has_points_by_epoch:
            self._findings.add(Topic.HAS_STEPS)
        return counter

    def _end_of_epoch(self, record: Record, epoch: int) -> int | None:
        counter, epochs, earlier = self.lead, self.epochs, self._counters.earlier
        if counter is None and earlier.counters:  # A resumed job that evaluates first.
            return earlier.end_of(epoch)
        if counter is None:
            self._has_points_by_epoch |= bool(record.values)
            return epoch if self._counts_by_epoch or self._has_only_epochs(record, epoch) else None
        # Lines that a pipe holds back come late. A bar for each epoch still tells where those end.
        is_dated_by_bar = counter is self.bar and counter.per_epoch
        if not is_dated_by_bar and self._has_only_epochs(record, epoch):
            return epoch
        if counter.per_epoch and counter.size and self.step is not None:
            finished = epoch + 1 if epochs.from_zero else epoch
            return min(counter.step_after(finished, counter.size), self.step)
        return self.step

    def _has_only_epochs(self, record: Record, epoch: int) -> bool:
        """Whether these lines go through their epochs while the steps stand still."""
        subject = "end", record.subject
        last, tick = self._last_counts.get(subject)
        if last is None or tick != self.tick:
            self._last_counts.note(subject, epoch, self.tick)
        elif epoch >= last + 2:
            self._findings.add(Topic.ONLY_EPOCHS, subject)
        return bool(self._findings.get(Topic.ONLY_EPOCHS, subject))


def _epoch_subject(record: Record) -> Hashable:
    """Each kind of message has its own pace: one may come an epoch after another."""
    return record.subject if record.values else record.reading.identity
