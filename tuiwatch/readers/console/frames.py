"""Takes the frames of progress bars, which count steps, epochs or an evaluation's batches."""

from collections import defaultdict

from tuiwatch.readers.console.findings import Findings
from tuiwatch.readers.console.late_closing import LateClosing
from tuiwatch.readers.console.layout import Purpose
from tuiwatch.readers.console.publisher import Publisher
from tuiwatch.readers.console.reading import Record
from tuiwatch.readers.console.run_progress import RunProgress
from tuiwatch.readers.console.short_passes import ShortPasses
from tuiwatch.readers.console.skimming import Skimmed
from tuiwatch.readers.console.value_lines import ValueLines
from tuiwatch.state.names import Split


class Frames:
    def __init__(
        self, progress: RunProgress, findings: Findings, publisher: Publisher, values: ValueLines
    ) -> None:
        self.purposes: defaultdict[object, set[Purpose | None]] = defaultdict(set)
        """For `explain`, by the identities of readings."""
        self.last_training: Record | None = None
        self._progress, self._publisher = progress, publisher
        self._bars, self._headings, self._late = values.bars, values.headings, values.late
        self._opening = values.opening
        self._late_closing = LateClosing(findings)
        self._short_passes = ShortPasses(progress, findings)
        self._split: Split | None = None
        """Of the last frame."""

    def add(self, frame: Record) -> None:
        progress, count = self._progress, frame.count
        if count is None or not (count or frame.size):
            return
        size = progress.bar.size if progress.bar else None
        if size and size == frame.size and self._late_closing.is_of_the_last_pass(frame):
            self._publisher.bar_values(frame, None)
            return
        is_short = self._headings.over_bar(frame) or self._short_passes.is_evaluation_frame(frame)
        purpose = "evaluation" if is_short else self._bars.purpose_of(frame, count)
        self.purposes[frame.reading.identity].add(purpose)
        if purpose == "training":
            if not (self.last_training or progress.has_trained):
                self._opening.note_first_step(frame, progress.epochs)
            self._late.before_frame()
            progress.has_trained |= bool(frame.values)
            progress.place(frame)
            self.last_training = frame
        self._late.after_frame(purpose)
        self._split = None
        if purpose == "evaluation":
            self._split = frame.reading.split or "validation"
            self._publisher.evaluation_progress(frame, count)
        elif purpose == "epochs":
            self._count_epochs(frame, count)
        elif purpose is None and progress.step is None:
            # Until it ends with no values printed, it may be the run's progress.
            step, total = (None, None) if count == frame.size else (count, frame.size)
            progress.announcer.show(step, total, frame.time)
        if purpose not in (None, "other"):
            self._publisher.bar_values(frame, self._split)
            progress.announce(frame.time)

    def skim(self, steady: Record, skimmed: Skimmed) -> None:
        self._short_passes.note_counts_after(steady, skimmed.counts)
        for numbers, count, time in zip(skimmed.rows, skimmed.counts, skimmed.times, strict=True):
            self._progress.count_on(count)
            frame = Record(steady.reading, numbers, time, steady.line, steady.kind)
            self._publisher.bar_values(frame, None)
            self._progress.announce(time)

    def add_continuation(self, record: Record) -> None:
        """For the values of the last frame that were wrapped to a line of their own."""
        self._publisher.bar_values(record, self._split)

    def note_erasure(self) -> None:
        self._bars.note_erasure()

    def _count_epochs(self, frame: Record, count: int) -> None:
        progress, counter = self._progress, self._progress.lead
        progress.epochs.declared_total = frame.size
        if frame.epoch is not None:
            progress.enter_epoch(frame)
        if counter is None and progress.epochs.number is None:
            progress.set(count, frame.size)
        elif counter and counter.per_epoch:
            counter.finish_passes(count)
            progress.set(counter.step, counter.total(progress.declared.steps))
