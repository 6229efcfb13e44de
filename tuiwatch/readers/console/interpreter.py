"""Turns judged lines into events, in their order: it finds each line's split, step and series."""

from collections import defaultdict, deque
from collections.abc import Hashable

from tuiwatch.core.events import Event
from tuiwatch.readers.console.counting import Counting
from tuiwatch.readers.console.evaluation_steps import (
    counts_own_batches,
    ends_own_batches,
    step_of_evaluation,
)
from tuiwatch.readers.console.findings import Findings, Topic
from tuiwatch.readers.console.handler_copies import HandlerCopies
from tuiwatch.readers.console.headings import Headings
from tuiwatch.readers.console.kinds import MAX_KINDS, Kind, Line
from tuiwatch.readers.console.late_closing import LateClosing
from tuiwatch.readers.console.late_lines import LateLines
from tuiwatch.readers.console.layout import Purpose
from tuiwatch.readers.console.naming import LineSeries, Naming
from tuiwatch.readers.console.one_offs import OneOffs
from tuiwatch.readers.console.opening_counters import OpeningCounters
from tuiwatch.readers.console.progress_bars import ProgressBars
from tuiwatch.readers.console.publisher import Publisher
from tuiwatch.readers.console.reading import NOTHING, Reading, Record, parse_whole_number
from tuiwatch.readers.console.repeats import RepeatCause, Repeats
from tuiwatch.readers.console.run_progress import RunProgress
from tuiwatch.readers.console.running_averages import RunningAverages
from tuiwatch.readers.console.vocabulary import EVALUATION, Hint
from tuiwatch.state.names import Split

_LINES_BETWEEN = 64


class Interpreter:
    def __init__(self, run: str, earlier: Counting, findings: Findings) -> None:
        self.events: list[Event] = []
        self.progress = RunProgress(run, earlier, findings, self.events)
        self._naming = Naming(findings)
        self.publisher = Publisher(run, self.progress, self._naming, self.events)
        self.bar_purposes: defaultdict[object, set[Purpose | None]] = defaultdict(set)
        self.batch_counters: set[object] = set()
        """These two are for `explain`, by the identities of readings."""
        self._findings = findings
        self._averages = RunningAverages(findings)
        self._handlers = HandlerCopies()
        self._bars = ProgressBars(self.progress, findings)
        self._late_closing = LateClosing(findings)
        self._late = LateLines(self.progress, self._publish_uncounted)
        self._headings = Headings(self.progress, findings)
        self._repeats: dict[Hashable, Repeats] = {}
        self._has_trained = False
        self._has_counted_values = False
        self._last_training: Record | None = None
        self._line_number = 0
        self._recent: deque[Kind] = deque(maxlen=_LINES_BETWEEN)
        self._before_any_step: dict[Hashable, int] = {}
        self._one_offs = OneOffs(self.progress, findings)
        self._opening_counters = OpeningCounters(findings)
        self._bar_split: Split | None = None

    @property
    def has_begun(self) -> bool:
        """Whether any value or step was found."""
        return self.publisher.has_values or self.progress.step is not None

    def add(self, line: Line) -> None:
        self._line_number += 1
        self._recent.append(line.kind)
        reading = line.kind.reading
        if reading is NOTHING:
            return
        record = Record(reading, line.numbers, line.time, self._line_number)
        record.is_first = line.is_first
        if reading.may_point_back and self.progress.has_passed(record):
            record.forget_counters()
        if reading.totals:
            self._declare_totals(record)
        if reading.is_in_a_loop:
            self._add_inner_line(record, line.kind)
        elif reading.bar:
            self._add_frame(record)
        elif reading.continues_bar:
            self.publisher.bar_values(record, self._bar_split)
        elif record.values:
            self._add_values(record, line.kind)
        else:
            self._add_line_without_values(record)

    def series_of(self, reading: Reading, index: int) -> list[str]:
        return self._naming.series_of(reading.identity, index)

    def passes_over(self, reading: Reading) -> bool:
        """Whether its counter has proved not to be the training's."""
        topics = Topic.STRAY_COUNTER, Topic.IS_A_RECAP
        return any(self._findings.get(topic, reading.identity) for topic in topics)

    def note_blank_line(self) -> None:
        self._late.note_blank_line(is_wide=False)

    def note_erasure(self) -> None:
        self._late.note_blank_line(is_wide=True)
        self._bars.note_erasure()

    def note_text_after_blank(self) -> None:
        self._late.marks.note_text()

    def note_failure(self) -> None:
        self._late.release()
        self.progress.has_failed = True

    def finish(self) -> None:
        self._late.release()

    def add_missed(self, line: Line, step: int | None) -> None:
        """Publish a line that was in doubt when it came, at the step that the run then had."""
        record = Record(line.kind.reading, line.numbers, line.time, self._line_number)
        if record.values:
            self.publisher.values(
                record, self._naming.series_for(record, None, record.reading.cadence), step
            )

    def _declare_totals(self, record: Record) -> None:
        for column in record.reading.totals:
            number = parse_whole_number(record.numbers[column.slot].removesuffix(".0"))
            if number and column.hint is Hint.TOTAL_STEPS:
                self.progress.declare_steps(number, column.name)
            elif number:
                self.progress.epochs.declared_total = number

    def _add_inner_line(self, record: Record, kind: Hashable) -> None:
        """The outer loop's turns are the steps, so the points within them have none."""
        reading = record.reading
        if not record.values:
            if reading.split is None and not reading.bar:
                self._headings.set(None)
        elif reading.bar:
            self.publisher.bar_values(
                record, reading.split if reading.split in EVALUATION else None
            )
        else:
            heading = self._headings.over(record, kind, has_trained=self._has_trained)
            self._has_trained = True
            cadence = "inner" if reading.cadence == "step" else reading.cadence
            series = self._naming.series_for(record, heading, cadence)
            place = self.progress.tick, record.epoch, record.count
            if not self._repeats_of(series).is_duplicate(record, place, None):
                self.publisher.values(record, series, None)

    def _add_line_without_values(self, record: Record) -> None:
        reading, progress = record.reading, self.progress
        names_epoch_zero = record.epoch == 0 and reading.split not in EVALUATION
        if names_epoch_zero and self._opening_counters.begin_at_epoch_one:
            return  # As in `resuming from epoch 0`, which says that none has been trained.
        if reading.is_an_entry and self._one_offs.is_in_a_recap(record, self._has_trained):
            return
        if record.count is not None and self._tells_the_step(record, record.count):
            self._opening_counters.note_counter(record, has_trained=self._has_trained)
            self._before_step_changes()
            progress.place(record)
            self._after_step_changes(record)
        elif reading.split in EVALUATION:
            if record.count is not None and (record.size or self._has_trained):
                self._mark_evaluation(record, record.count)
        elif record.epoch is not None and self._opening_counters.is_an_epoch_ahead(record):
            progress.epochs.declared_total = record.epochs or progress.epochs.declared_total
        elif record.epoch is not None:
            self._opening_counters.note_heading(record)
            self._before_step_changes()
            progress.enter_heading_epoch(record)
            self._after_step_changes(record)
        if reading.is_heading and (self._has_trained or reading.recurs):
            self._headings.set(reading.split)
        elif record.epoch is not None and reading.split is None:
            self._headings.set(None)

    def _tells_the_step(self, record: Record, count: int) -> bool:
        """For a line without values. Once lines with values count, it may only go ahead of them."""
        if self._opening_counters.is_stray(record):
            return False
        lead, reading = self.progress.lead, record.reading
        is_ahead = lead is not None and self.progress.knows_counter(record) and count > lead.count
        if reading.split in EVALUATION:
            return (is_ahead or (lead is None and count == 0)) and record.size is None
        if self._findings.get(Topic.VALUES_HAVE_STEPS):
            return is_ahead and not reading.is_remark
        return not (reading.is_remark and self._findings.get(Topic.VALUES_HAVE_EPOCHS))

    def _before_step_changes(self) -> None:
        """A line that is printed once before the first counter belongs to the counter after it."""
        if self._before_any_step:
            for subject, count in self._before_any_step.items():
                self._findings.add(
                    Topic.PRECEDES_COUNTER, subject, "once" if count == 1 else "often"
                )
            self._before_any_step = {}

    def _after_step_changes(self, record: Record) -> None:
        self._late.release()
        self.progress.announce(record.time)

    def _add_values(self, record: Record, kind: Hashable) -> None:
        if isinstance(record.epoch, int) and (bar := self.progress.bar):
            self._opening_counters.note_values_under_bar(record, bar)
            if self._opening_counters.is_an_epoch_behind(record):
                record.epoch += 1
        heading = self._headings.over(record, kind, has_trained=self._has_trained)
        is_full = record.size is not None and record.count == record.size
        if is_full and heading is None and self.progress.follows_the_epochs_pass(record):
            heading = "validation"
        split = record.reading.split or heading
        if is_full and split in EVALUATION and ends_own_batches(record, self.progress):
            record.count = record.size = None
        is_training, count = split not in EVALUATION, record.count
        if is_training:
            self._has_trained = True
            self._bars.note_training_line(record)
        elif count is None:
            self._bars.note_evaluation_line(record)
        elif counts_own_batches(record, self.progress, has_trained=self._has_trained):
            self._add_evaluation_batch(record, count, split)
            return
        if count is not None:
            self._add_counted(record, kind, heading, is_training=is_training)
            return
        self._averages.note_line_without_step(record)
        if not self._late.holds(record, kind, heading):
            self._add_uncounted(record, kind, heading, is_training=is_training)

    def _add_evaluation_batch(self, record: Record, count: int, split: Split | None) -> None:
        self._mark_evaluation(record, count)
        if record.reading.split:
            self._headings.set(split)
        series = self._naming.series_for(record, split, "batch")
        if not self._repeats_of(series).is_duplicate(record, (self.progress.tick, count), None):
            self.publisher.batch_values(record, series)
        if result := self._averages.result_at(record, split, self.progress.tick):
            series = self._naming.series_for(result, split, "average")
            if not self._repeats_of(series).is_duplicate(result, self.progress.tick, None):
                self.publisher.values(result, series, self.progress.now())

    def _add_counted(
        self, record: Record, kind: Hashable, heading: Split | None, *, is_training: bool
    ) -> None:
        progress, cadence = self.progress, record.reading.cadence
        series = self._naming.series_for(record, heading, cadence)
        repeats = self._repeats_of(series)
        epoch = progress.epochs.number if record.epoch is None else record.epoch
        if repeats.is_duplicate(record, (epoch, record.count), None):
            return
        if self._handlers.is_a_copy(series, record):
            return
        if repeats.cause is RepeatCause.CURVES:
            series = self._naming.series_for(record, heading, cadence, repeats.index)
        lead = progress.lead
        if is_training and not self._has_counted_values:
            self._has_counted_values = True
            self._opening_counters.note_first_counted_values(record, progress.epochs.from_zero)
            self._findings.add(Topic.VALUES_HAVE_STEPS, is_news=lead is not None)
        if is_training:
            self._headings.note_training_step(kind, record.count)
            self._last_training = record
        self._before_step_changes()
        if is_training or lead is None or progress.knows_counter(record):
            step = progress.place(record, is_training=is_training)
        else:
            step = step_of_evaluation(record, lead, self._last_training)
        if heading:
            self._headings.go_on()
        self._late.release()
        self.publisher.values(record, series, step)

    def _add_uncounted(
        self, record: Record, kind: Hashable, heading: Split | None, *, is_training: bool
    ) -> None:
        if record.epoch is not None:
            self._findings.add(Topic.VALUES_HAVE_EPOCHS, is_news=self.progress.lead is not None)
            self._before_step_changes()
        step = self.progress.place(record, is_training=is_training)
        if self._late.is_bar_erased and record.reading.is_once_an_epoch:
            step = self.progress.end_of_erased_bar(record) or step
        if is_training and not (self._has_counted_values or self.progress.bar):
            epoch = record.epoch if self.progress.epochs.fractional else self.progress.epochs.number
            self._opening_counters.note_values_without_counter(epoch)
        if record.epoch is not None:
            self._late.release()
        elif self._findings.get(Topic.PRECEDES_COUNTER, kind) == "once":
            self._late.hold_for_next_step(record, kind, heading)
            return
        elif (
            self._has_trained and self.progress.tick == 0 and len(self._before_any_step) < MAX_KINDS
        ):
            self._before_any_step[kind] = self._before_any_step.get(kind, 0) + 1
        self._publish_uncounted(record, kind, heading, step)

    def _publish_uncounted(
        self, record: Record, kind: Hashable, heading: Split | None, step: int | None
    ) -> None:
        cadence = record.reading.cadence
        if record.reading.may_be_settings and self._one_offs.describes_attempts(kind):
            return
        if record.reading.lists_results:
            turn = self._one_offs.place_in_list(kind)
            series = self._naming.series_for(record, heading, cadence, turn)
            self.publisher.values(record, series, step)
            return
        series = self._naming.series_for(record, heading, cadence)
        repeats = self._repeats_of(series)
        is_placed = step is not None or record.epoch is not None
        place = record.epoch, step, self.progress.tick
        if repeats.is_duplicate(record, place, step) and is_placed:
            return
        if self._handlers.is_a_copy(series, record):
            return
        if kind is self._recent[-1]:  # It was not held back.
            repeats.note_lines_before(self._recent)
        if repeats.cause is RepeatCause.CURVES:
            series = self._naming.series_for(record, heading, cadence, repeats.index)
        elif repeats.cause is RepeatCause.UNNUMBERED:
            step = None
        elif repeats.cause is RepeatCause.EACH_STEP and self._findings.get(
            Topic.PRECEDES_COUNTER, kind
        ):
            step = (step or 0) + repeats.index + 1
        elif repeats.cause is RepeatCause.EACH_STEP and step is not None:
            step += repeats.index - repeats.lag
        self.publisher.values(record, series, step)

    def _repeats_of(self, series: LineSeries) -> Repeats:
        if (repeats := self._repeats.get(series.key)) is None:
            if len(self._repeats) >= MAX_KINDS:
                self._repeats.clear()
            repeats = self._repeats[series.key] = Repeats(series.key, self._findings)
        return repeats

    def _add_frame(self, frame: Record) -> None:
        progress, count = self.progress, frame.count
        if count is None or not (count or frame.size):
            return
        size = progress.bar.size if progress.bar else None
        if size and size == frame.size and self._late_closing.is_of_the_last_pass(frame):
            self.publisher.bar_values(frame, None)
            return
        purpose = self._bars.purpose_of(frame, count, has_trained=self._has_trained)
        self.bar_purposes[frame.reading.identity].add(purpose)
        if purpose == "training":
            self._late.before_frame()
            self._has_trained |= bool(frame.values)
            progress.place(frame)
        self._late.after_frame(purpose)
        self._bar_split = None
        if purpose == "evaluation":
            self._bar_split = frame.reading.split or "validation"
            self._mark_evaluation(frame, count)
        elif purpose == "epochs":
            self._count_epochs(frame, count)
        elif purpose is None and progress.step is None:
            # Until it ends with no values printed, it may be the run's progress.
            step, total = (None, None) if count == frame.size else (count, frame.size)
            progress.show(step, total, frame.time)
        if purpose not in (None, "other"):
            self.publisher.bar_values(frame, self._bar_split)
            progress.announce(frame.time)

    def _count_epochs(self, frame: Record, count: int) -> None:
        progress, counter = self.progress, self.progress.lead
        progress.epochs.declared_total = frame.size
        if frame.epoch is not None:
            progress.enter_epoch(frame)
        if counter is None and progress.epochs.number is None:
            progress.set(count, frame.size)
        elif counter and counter.per_epoch:
            counter.finish_passes(count)
            progress.set(counter.step, counter.total(progress.declared_steps))

    def _mark_evaluation(self, record: Record, count: int) -> None:
        self.batch_counters.add(record.reading.identity)
        self.publisher.evaluation_progress(record, count)
