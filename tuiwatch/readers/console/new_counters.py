"""What to make of a counter that the run has not printed before. The lead is the run's own."""

from tuiwatch.readers.console.findings import Findings, Topic
from tuiwatch.readers.console.reading import Record
from tuiwatch.readers.console.step_counter import Epochs, StepCounter
from tuiwatch.state.counters import GLOBAL_RANK


def is_another_bar(frame: Record, bar: StepCounter, epochs: Epochs) -> bool:
    is_same_epoch = frame.epoch is None and bar.epoch == epochs.number
    has_found_its_size = bar.size is None and (frame.count or 0) >= bar.count
    return frame.size != bar.size and is_same_epoch and not has_found_its_size


def quotes_the_lead(record: Record, lead: StepCounter) -> bool:
    """As `step 40` does after `[40/500]`."""
    return record.size is None and lead.per_epoch and (record.count or 0) <= lead.count


def is_a_parting_frame(record: Record, lead: StepCounter, epochs: Epochs) -> bool:
    """Through a pipe a bar may be drawn only once, at the end. Its count is within an epoch."""
    is_first_frame = record.reading.bar is not None and record.is_first
    is_unplaced = record.size is None and record.epoch is not None and epochs.finished > 0
    return is_first_frame and is_unplaced and 0 < (record.count or 0) < lead.step


def seems_per_epoch(
    record: Record, epochs: Epochs, declared_steps: int | None, findings: Findings
) -> bool:
    """Whether the record's counter starts again with each epoch."""
    size, reading = record.size, record.reading
    if reading.step_wraps is not None:
        return reading.step_wraps
    if reading.bar and findings.get(Topic.HAS_BAR_OF_EPOCHS):
        return True
    rank = reading.step.rank if reading.step else None
    is_global = reading.bar.counts_the_whole_run if reading.bar else (rank or 0) >= GLOBAL_RANK
    if epochs.number is None or epochs.fractional or is_global or not size:
        return False
    if size == declared_steps:
        return False
    if not epochs.finished or findings.get(Topic.COUNTS_EACH_EPOCH, size):
        return True
    if reading.bar:
        return not findings.get(Topic.BEGINS_LATE, size)
    # The log starts in a later epoch: would the count fit a counter of the whole run?
    share = (record.count or 0) / size * (epochs.total or 0)
    return bool(epochs.total) and not epochs.finished <= share <= epochs.finished + 1


def note_fall(counter: StepCounter, epochs: Epochs, findings: Findings) -> None:
    """A counter that falls with the next epoch has shown what `seems_per_epoch` had to guess."""
    has_begun_late = counter.epoch is not None and counter.epoch > 1 and not counter.per_epoch
    if has_begun_late and counter.size and counter.epoch == (epochs.number or 0) - 1:
        findings.add(Topic.COUNTS_EACH_EPOCH, counter.size)
