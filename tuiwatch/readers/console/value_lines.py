"""Takes the lines with values: finds each one's split, step and series, and publishes it once."""

from collections import deque
from collections.abc import Hashable

from tuiwatch.readers.console.afterwords import Afterword, Afterwords
from tuiwatch.readers.console.doubled_lines import DoubledLines
from tuiwatch.readers.console.evaluation_steps import (
    counts_own_batches,
    ends_own_batches,
    step_of_evaluation,
)
from tuiwatch.readers.console.extra_results import ExtraResults
from tuiwatch.readers.console.findings import Findings, Topic
from tuiwatch.readers.console.headings import Headings
from tuiwatch.readers.console.kinds import MAX_KINDS, Kind
from tuiwatch.readers.console.late_lines import LateLines
from tuiwatch.readers.console.naming import LineSeries, Naming
from tuiwatch.readers.console.numbered_results import NumberedResults
from tuiwatch.readers.console.one_offs import OneOffs
from tuiwatch.readers.console.opening_counters import OpeningCounters
from tuiwatch.readers.console.progress_bars import ProgressBars
from tuiwatch.readers.console.publisher import Publisher
from tuiwatch.readers.console.reading import Record
from tuiwatch.readers.console.recaps import Recaps
from tuiwatch.readers.console.relaunches import Relaunches
from tuiwatch.readers.console.repeats import RepeatCause, Repeats
from tuiwatch.readers.console.run_progress import RunProgress
from tuiwatch.readers.console.running_averages import RunningAverages
from tuiwatch.readers.console.short_passes import ShortPasses
from tuiwatch.readers.console.skimming import Skimmed
from tuiwatch.readers.console.stray_counters import StrayCounters
from tuiwatch.readers.console.titles import Titles
from tuiwatch.readers.console.unnamed_epochs import UnnamedEpochs
from tuiwatch.readers.console.vocabulary import EVALUATION
from tuiwatch.state.names import Split

_LINES_BETWEEN = 64


class ValueLines:
    def __init__(
        self, progress: RunProgress, findings: Findings, naming: Naming, publisher: Publisher
    ) -> None:
        # Other sorts of line keep these up to date.
        self.bars = ProgressBars(progress, findings)
        self.headings = Headings(progress, findings)
        self.late = LateLines(progress, findings, self._publish_uncounted)
        self.opening = OpeningCounters(findings)
        self.strays = StrayCounters(findings)
        self.relaunches = Relaunches(progress, findings)
        self.recent_kinds: deque[Kind] = deque(maxlen=_LINES_BETWEEN)

        self._progress, self._findings = progress, findings
        self._naming, self._publisher = naming, publisher
        self._averages = RunningAverages(findings)
        self._numbered_results = NumberedResults(progress, findings)
        self._unnamed_epochs = UnnamedEpochs(progress, findings)
        self._titles, self._extra_results = Titles(findings), ExtraResults(findings)
        self._doubled = DoubledLines(findings)
        self._one_offs = OneOffs(progress, findings)
        self._recaps = Recaps(progress, findings)
        self._afterwords = Afterwords(progress, findings, self._recaps)
        self._short_passes = ShortPasses(progress, findings)
        self._repeats: dict[Hashable, Repeats] = {}
        self._last_training: Record | None = None
        """The last line of training that had a step."""
        self._last_counted_series: LineSeries | None = None

    def add(self, record: Record) -> None:
        if self._doubled.is_a_copy(record):
            return
        if news := self._recaps.news_in(record):
            self._add_to_history(news)
        else:
            self._add_original(record)
            self._recaps.note_original(record)

    def steady_line(self) -> Record | None:
        """The last line of training, if it is at the run's step and enough like it were judged."""
        record, series = self._last_training, self._last_counted_series
        if record is None or series is None or record.step != self._progress.step:
            return None
        repeats = self._repeats.get(series.key)
        is_judged = repeats and repeats.has_seen_enough and self._recaps.has_enough_of(record.kind)
        return record if is_judged else None

    def skim(self, steady: Record, skimmed: Skimmed) -> None:
        series = self._last_counted_series
        assert series
        self._short_passes.note_counts_after(steady, skimmed.counts)
        self._repeats_of(series).note_single_lines(len(skimmed.counts))
        steps = list(map(self._progress.count_on, skimmed.counts))
        self._publisher.values_after(steady, series, skimmed, steps)

    def add_in_a_loop(self, record: Record) -> None:
        """The outer loop's turns are the steps, so the points within them have none."""
        reading = record.reading
        if not record.values:
            if reading.split is None and not reading.bar:
                self.headings.set(None)
        elif reading.bar:
            split = reading.split if reading.split in EVALUATION else None
            self._publisher.bar_values(record, split)
        else:
            heading = self.headings.over(record)
            self._progress.has_trained = True
            cadence = "inner" if reading.cadence == "step" else reading.cadence
            series = self._naming.series_for(record, heading, cadence)
            place = self._progress.tick, record.epoch, record.count
            if not self._repeats_of(series).is_duplicate(record, place, None):
                self._publisher.values(record, series, None)

    def _correct_counters(self, record: Record) -> None:
        """By what the other lines have shown, its own may count something else."""
        progress = self._progress
        if self.strays.passes_over_late_step(record):
            record.count = record.size = None
        if self._last_training and record.kind is not self._last_training.kind:
            self._unnamed_epochs.take_for_the_epoch(record)
        if record.reading.may_number_its_results:
            self._numbered_results.take_number_off(record)
        steps = progress.bar or (progress.lead if record.count is None else None)
        if steps and isinstance(record.epoch, int):
            self.opening.note_result(record, steps)
            if self.opening.is_an_epoch_behind(record):
                record.epoch += 1

    def _add_original(self, record: Record) -> None:
        progress = self._progress
        self._correct_counters(record)
        follows_opening = self.relaunches.has_opened_again
        if self.relaunches.begins_with_training(record):
            self.headings.set(None)
        heading = self.headings.over(record)
        split = record.reading.split or heading
        is_untrained = record.epoch == 0 and self.relaunches.is_of_the_untrained_model(
            record, split
        )
        has_counter = record.count is not None or (record.epoch is not None and not is_untrained)
        if not has_counter and self.relaunches.begins_with_baseline(record) and heading:
            self.headings.go_on()
        if is_untrained:
            self._publish_uncounted(record, heading, progress.step)
            return
        if record.size is not None and not split and self._short_passes.is_evaluation_line(record):
            split = heading = "validation"
        is_full = record.size is not None and record.count == record.size
        if is_full and split in EVALUATION and ends_own_batches(record, progress):
            record.count = record.size = None
        is_training, count = split not in EVALUATION, record.count
        if is_training:
            progress.has_trained = True
            self.relaunches.note_training_line(record)
            self.bars.note_training_line(record)
        elif count is None:
            self.bars.note_evaluation_line(record)
        elif counts_own_batches(record, progress):
            self._add_evaluation_batch(record, count, split)
            return
        if afterword := self._afterwords.judge(
            record, is_training=is_training, follows_opening=follows_opening
        ):
            if afterword is Afterword.RESULT:
                self._add_closing_result(record, heading)
            return
        if count is not None:
            self._add_counted(record, heading, is_training=is_training)
            return
        self._averages.note_line_without_step(record)
        if not self.late.holds(record, heading):
            self._add_uncounted(record, heading, is_training=is_training)

    def _add_to_history(self, news: Record) -> None:
        if news.values:
            series = self._naming.series_for(news, None, news.reading.cadence)
            self._publisher.values(news, series, news.step)

    def _add_closing_result(self, record: Record, heading: Split | None) -> None:
        """It is no point of the curve that its wording has, and stands at the run's step."""
        record.forget_counters()
        cadence, occasion = record.reading.cadence, record.occasion
        series = self._naming.series_for(record, heading, cadence)
        if series.points:
            turn = 0 if occasion else 1
            series = self._naming.series_for(record, heading, cadence, turn, occasion)
        self._publisher.values(record, series, self._progress.now())

    def _add_evaluation_batch(self, record: Record, count: int, split: Split | None) -> None:
        tick = self._progress.tick
        self._publisher.evaluation_progress(record, count)
        if record.reading.split:
            self.headings.set(split)
        series = self._naming.series_for(record, split, "batch")
        if not self._repeats_of(series).is_duplicate(record, (tick, count), None):
            self._publisher.batch_values(record, series)
        if result := self._averages.result_at(record, split, tick):
            series = self._naming.series_for(result, split, "average")
            if not self._repeats_of(series).is_duplicate(result, tick, None):
                self._publisher.values(result, series, self._progress.now())

    def _add_counted(self, record: Record, heading: Split | None, *, is_training: bool) -> None:
        progress, cadence = self._progress, record.reading.cadence
        series = self._naming.series_for(record, heading, cadence)
        epoch = progress.epochs.number if record.epoch is None else record.epoch
        place = epoch, record.count, self.relaunches.count
        if title := self._titles.title_of(series.key, record, place):
            series = self._naming.series_for(record, heading, cadence, title=title)
        repeats = self._repeats_of(series)
        if repeats.is_duplicate(record, place, None):
            return
        if repeats.cause is RepeatCause.CURVES:
            series = self._naming.series_for(record, heading, cadence, repeats.index, title)
        lead = progress.lead
        if is_training:
            if self._last_training is None:
                self.opening.note_first_counted_values(record, progress.epochs)
                self._findings.add(Topic.VALUES_HAVE_STEPS, is_news=lead is not None)
            self.headings.note_training_step(record)
            self._last_training = record
        self.late.before_counter()
        if is_training or lead is None or progress.knows_counter(record):
            step = progress.place(record, is_training=is_training)
        else:
            step = step_of_evaluation(record, lead, self._last_training)
        if heading:
            self.headings.go_on()
        self.late.release()
        self._last_counted_series = series
        self._publisher.values(record, series, step)

    def _add_uncounted(self, record: Record, heading: Split | None, *, is_training: bool) -> None:
        progress = self._progress
        if record.epoch is not None:
            self._findings.add(Topic.VALUES_HAVE_EPOCHS, is_news=progress.lead is not None)
            self.late.before_counter()
        step = progress.place(record, is_training=is_training)
        step = self.late.end_of_erased_bar(record) or step
        if is_training and not (self._last_training or progress.bar):
            epoch = record.epoch if progress.epochs.fractional else progress.epochs.number
            self.strays.note_values_without_counter(record, epoch)
        if record.epoch is not None:
            self.late.release()
            steps_have_a_loss = self._last_training and self._last_training.reading.has_objective
            may_wait = is_training and not steps_have_a_loss
            if may_wait and self.late.holds_for_its_step(record, heading):
                return
        elif self.late.holds_for_next_counter(record, heading):
            return
        self._publish_uncounted(record, heading, step)

    def _publish_uncounted(self, record: Record, heading: Split | None, step: int | None) -> None:
        cadence = record.reading.cadence
        if record.reading.may_be_settings and self._one_offs.describes_attempts(record.kind):
            return
        if record.reading.lists_results:
            turn = self._one_offs.place_in_list(record.kind)
            series = self._naming.series_for(record, heading, cadence, turn)
            self._publisher.values(record, series, step)
            return
        series = self._naming.series_for(record, heading, cadence)
        is_placed = step is not None or record.epoch is not None
        place = record.epoch, step, self._progress.tick
        title = self._titles.title_of(series.key, record, place)
        if is_placed and not title:
            title = self._extra_results.occasion_of(series.key, record, place)
        if title:
            series = self._naming.series_for(record, heading, cadence, title=title)
        repeats = self._repeats_of(series)
        repeats.note_attempt(self._progress.restarts)
        if repeats.is_duplicate(record, place, step) and is_placed:
            return
        if record.kind is self.recent_kinds[-1]:  # It was not held back.
            repeats.note_lines_before(self.recent_kinds)
        if repeats.cause is RepeatCause.CURVES:
            series = self._naming.series_for(record, heading, cadence, repeats.index, title)
        self._publisher.values(record, series, repeats.own_step(record, step))

    def _repeats_of(self, series: LineSeries) -> Repeats:
        if (repeats := self._repeats.get(series.key)) is None:
            if len(self._repeats) >= MAX_KINDS:
                self._repeats.clear()
            repeats = self._repeats[series.key] = Repeats(series.key, self._findings)
        return repeats
