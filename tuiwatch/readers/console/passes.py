"""A counter that falls begins a new attempt, or else a pass whose epoch is not printed."""

from tuiwatch.readers.console.declared_totals import DeclaredTotals
from tuiwatch.readers.console.layout import Layout
from tuiwatch.readers.console.reading import Record, parse_whole_number
from tuiwatch.readers.console.step_counter import Epochs, StepCounter
from tuiwatch.state.counters import counter_rank

_BATCH_RANK = counter_rank("batch")


class Passes:
    def __init__(self, declared: DeclaredTotals) -> None:
        self.has_failed = False
        """Whether the job has reported a failure since its last step."""
        self.may_repeat_epoch = False
        """Whether a heading has named the same epoch again since the last step."""
        self._declared = declared
        self._run_numbers: dict[str, int] = {}
        self.has_next_run = False
        """Whether the next fold, trial or run has been named since the last step."""

    def note_run(self, layout: Layout, numbers: list[str]) -> None:
        """Results and messages may name their fold late, and a seed may be set for each epoch."""
        run, is_a_heading = layout.run_number, not (layout.has_measure or layout.is_prose)
        if run is None or run.word == "seed" or not (layout.bar or is_a_heading):
            return
        number, before = parse_whole_number(numbers[run.slot]), self._run_numbers.get(run.word)
        if number is not None and number != before:
            self._run_numbers[run.word] = number
            self.has_next_run |= before is not None and (number <= 1 or number == before + 1)

    def note_step(self) -> None:
        self.has_failed = self.may_repeat_epoch = self.has_next_run = False

    def begins_one(self, counter: StepCounter, record: Record, count: int, epochs: Epochs) -> bool:
        """For a count below the counter's."""
        if record.epoch is not None or epochs.fractional:
            return False
        if self.has_failed or self.may_repeat_epoch or self.has_next_run:
            return False
        reading = record.reading
        if reading.bar:
            spans_the_run = self._declared.is_the_limit(counter.size)
            return counter.per_epoch or (counter.is_near_its_end and not spans_the_run)
        if counter.runs_through_epochs:
            return False
        counts_batches = reading.step is not None and reading.step.rank == _BATCH_RANK
        is_within_epochs = counter.per_epoch or epochs.declared_total is not None
        return (counts_batches or is_within_epochs) and counter.starts_again_at(count)
