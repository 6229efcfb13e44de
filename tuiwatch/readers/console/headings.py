"""A heading such as `Validation:` says which split the lines below it belong to."""

from collections.abc import Hashable

from tuiwatch.readers.console.evaluation_steps import counts_own_batches
from tuiwatch.readers.console.findings import Findings, Topic
from tuiwatch.readers.console.kinds import MAX_KINDS
from tuiwatch.readers.console.reading import Record
from tuiwatch.readers.console.run_progress import RunProgress
from tuiwatch.readers.console.vocabulary import EVALUATION
from tuiwatch.state.names import TRAINING_WORD, Split, is_learning_rate


class Headings:
    def __init__(self, progress: RunProgress, findings: Findings) -> None:
        self._current: Split | None = None
        """The split of the evaluation's heading that is in force."""
        self._progress, self._findings = progress, findings
        self._opening: Record | None = None
        """The last covered line, if it was the run's first with an epoch."""
        self._evaluates_first: Hashable = None
        """The kind, if any, whose evaluation came before its training in the first epoch."""
        self._covered: set[Hashable] = set()
        self._uncovered: dict[Hashable, int] = {}
        """The kinds without a counter that have stood under no heading, each with its last tick."""
        self._results: set[Hashable] = set()
        """The kinds that have stood under a heading with the training's step."""
        self._tick = 0
        self._has_result = False
        """Whether a line that names its split has come since the heading."""
        self._has_plain_result = False
        """Whether the heading has covered a line that has no step and no epoch."""
        self._training_counts: dict[Hashable, int | None] = {}

    def set(self, split: Split | None) -> None:
        self._current = split if split in EVALUATION else None
        self._covered, self._tick = set(), self._progress.tick
        self._has_result = self._has_plain_result = False

    def over_bar(self, frame: Record) -> Split | None:
        """For a bar whose words say only that it counts steps, and that is not the training's."""
        bar, words = self._progress.bar, frame.reading.bar
        if bar is None or words is None or words.purpose != "training":
            return None
        says_training = frame.epoch is not None or TRAINING_WORD.search(words.description)
        is_shorter = frame.size is not None and frame.size < (bar.size or 0)
        goes_on_later = bar.per_epoch or bar.count != bar.size
        is_covered = is_shorter and goes_on_later and self._tick == self._progress.tick
        return self._current if is_covered and not says_training else None

    def go_on(self) -> None:
        """A line under the heading has moved the step, and the heading still holds."""
        self._tick = self._progress.tick

    def note_training_step(self, record: Record) -> None:
        if len(self._training_counts) < MAX_KINDS:
            self._training_counts[record.kind] = record.count

    def over(self, record: Record) -> Split | None:
        """A heading covers one block of lines, or the batches of one evaluation."""
        reading = record.reading
        if self._current is None and record.count is None and len(self._uncovered) < MAX_KINDS:
            self._uncovered[record.kind] = self._progress.tick
        self._has_result |= reading.split in EVALUATION
        if self._current is None or reading.is_the_users or reading.split in EVALUATION:
            return None
        if reading.split or not self._covers(record):
            self._current = None
        self._has_plain_result |= record.count is None and record.epoch is None
        self._look_for_stray_heading(record)
        return self._current

    def _look_for_stray_heading(self, record: Record) -> None:
        """A message such as `Sanity check passed` may be the last before training begins."""
        first = self._opening
        is_next = first and record.kind is first.kind and record.line == first.line + 1
        if first and is_next and self._current is None:
            if (record.epoch, record.count) == (first.epoch, first.count):
                self._evaluates_first = record.kind
            else:
                self._findings.add(Topic.STRAY_HEADING, first.line)
        if self._findings.get(Topic.STRAY_HEADING, record.line):
            self._current = None
        is_first_epoch = record.epoch is not None and self._progress.epochs.number is None
        self._opening = record if self._current and is_first_epoch else None

    def _covers(self, record: Record) -> bool:
        if self._has_training_gone_on(record) or self._follows_a_baseline(record):
            return False
        if record.count is None:
            return self._covers_uncounted(record)
        if not self._progress.has_trained:
            return False
        if counts_own_batches(record, self._progress):
            return True
        if not self._is_a_result(record.kind, record.count):
            return False
        if len(self._results) < MAX_KINDS:
            self._results.add(record.kind)
        return self._cover_once(record)

    def _has_training_gone_on(self, record: Record) -> bool:
        progress, epoch = self._progress, record.epoch
        if self._tick != progress.tick:
            return True
        if isinstance(epoch, float):  # A pipe may have held it back until after the heading.
            return any(is_learning_rate(curve.name) for curve in record.reading.curves)
        may_open_the_epoch = record.kind is self._evaluates_first and not self._covered
        if epoch == 0 and (progress.epochs.number or 0) > 1 and not record.reading.has_objective:
            return False  # A last test is often given the number 0.
        is_next_epoch = epoch is not None and progress.epochs.number not in (None, epoch)
        return is_next_epoch and not may_open_the_epoch

    def _follows_a_baseline(self, record: Record) -> bool:
        """Whether it is an attempt's first counted loss, below an evaluation's results."""
        is_counted = record.count is not None or record.epoch is not None
        is_first = is_counted and self._progress.step is None
        has_results = self._has_result or self._has_plain_result
        return is_first and has_results and record.reading.has_objective

    def _covers_uncounted(self, record: Record) -> bool:
        if self._has_result and self._uncovered.get(record.kind, self._tick) != self._tick:
            return False  # It is the training's line, which has yet to come at this step.
        if self._has_result and record.epoch is not None and self._progress.tick == 0:
            return False  # The heading was a baseline's, which named no epoch.
        # Where training counts its steps, lines that are new to it come from the evaluation.
        is_a_batch = bool(self._training_counts) and record.kind not in self._uncovered
        return self._cover_once(record) or is_a_batch

    def _is_a_result(self, kind: Hashable, count: int) -> bool:
        """Whether it names the step that training has reached, or a last one that it left out."""
        lead, step = self._progress.lead, self._progress.step
        if lead and count == lead.count and self._training_counts.get(kind, count) == count:
            return True
        return kind in self._results and kind not in self._training_counts and count > (step or 0)

    def _cover_once(self, record: Record) -> bool:
        """Returns whether it is the first line of its series under this heading."""
        subject = record.kind, *(record.numbers[slot] for slot in record.reading.name_slots)
        is_first = subject not in self._covered
        self._covered.add(subject)
        return is_first
