"""A heading such as `Validation:` says which split the lines below it belong to."""

from collections.abc import Hashable

from tuiwatch.readers.console.evaluation_steps import counts_own_batches
from tuiwatch.readers.console.findings import Findings, Topic
from tuiwatch.readers.console.kinds import MAX_KINDS
from tuiwatch.readers.console.reading import Record
from tuiwatch.readers.console.run_progress import RunProgress
from tuiwatch.readers.console.vocabulary import EVALUATION
from tuiwatch.state.names import Split, is_learning_rate


class Headings:
    def __init__(self, progress: RunProgress, findings: Findings) -> None:
        self.current: Split | None = None
        """The split of the evaluation's heading that is in force."""
        self._progress, self._findings = progress, findings
        self._opening: tuple[Record, Hashable] | None = None
        """The last covered line and its kind, if it was the run's first with an epoch."""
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
        self._training_counts: dict[Hashable, int | None] = {}

    def set(self, split: Split | None) -> None:
        self.current = split if split in EVALUATION else None
        self._covered, self._tick = set(), self._progress.tick
        self._has_result = False

    def go_on(self) -> None:
        """A line under the heading has moved the step, and the heading still holds."""
        self._tick = self._progress.tick

    def note_training_step(self, kind: Hashable, count: int | None) -> None:
        if len(self._training_counts) < MAX_KINDS:
            self._training_counts[kind] = count

    def over(self, record: Record, kind: Hashable, *, has_trained: bool) -> Split | None:
        """A heading covers one block of lines, or the batches of one evaluation."""
        reading = record.reading
        if self.current is None and record.count is None and len(self._uncovered) < MAX_KINDS:
            self._uncovered[kind] = self._progress.tick
        self._has_result |= reading.split in EVALUATION
        if self.current is None or reading.is_the_users or reading.split in EVALUATION:
            return None
        if reading.split or not self._covers(record, kind, has_trained=has_trained):
            self.current = None
        self._look_for_stray_heading(record, kind)
        return self.current

    def _look_for_stray_heading(self, record: Record, kind: Hashable) -> None:
        """A message such as `Sanity check passed` may be the last before training begins."""
        if self._opening and self.current is None:
            first, its_kind = self._opening
            is_next = kind is its_kind and record.line == first.line + 1
            if is_next and (record.epoch, record.count) == (first.epoch, first.count):
                self._evaluates_first = kind
            elif is_next:
                self._findings.add(Topic.STRAY_HEADING, first.line)
        if self._findings.get(Topic.STRAY_HEADING, record.line):
            self.current = None
        is_opening = (
            self.current and record.epoch is not None and self._progress.epochs.number is None
        )
        self._opening = (record, kind) if is_opening else None

    def _covers(self, record: Record, kind: Hashable, *, has_trained: bool) -> bool:
        progress, count, epoch = self._progress, record.count, record.epoch
        is_next_epoch = isinstance(epoch, int) and progress.epochs.number not in (None, epoch)
        is_next_epoch &= kind is not self._evaluates_first or bool(self._covered)
        # A pipe may have held back a line of training until after the heading.
        if isinstance(epoch, float) and any(
            is_learning_rate(c.name) for c in record.reading.curves
        ):
            return False
        if is_next_epoch or self._tick != progress.tick or (count is not None and not has_trained):
            return False
        if count is not None:
            if counts_own_batches(record, progress, has_trained=has_trained):
                return True
            is_at_trainings_step = progress.lead is not None and count == progress.lead.count
            is_at_the_end = kind in self._results and count > (progress.step or 0)
            is_result = is_at_trainings_step and self._training_counts.get(kind, count) == count
            if not (is_result or (is_at_the_end and kind not in self._training_counts)):
                return False
            if len(self._results) < MAX_KINDS:
                self._results.add(kind)
        elif self._has_result and self._uncovered.get(kind, self._tick) != self._tick:
            return False  # It is the training's line, which has yet to come at this step.
        subject = kind, *(record.numbers[slot] for slot in record.reading.name_slots)
        is_first = subject not in self._covered
        self._covered.add(subject)
        # Where training counts its steps, lines that are new to it come from the evaluation.
        is_a_batch = count is None and bool(self._training_counts) and kind not in self._uncovered
        return is_first or is_a_batch
