"""What an evaluation's counter counts: its own batches, or the training in some unit."""

from tuiwatch.readers.console.reading import Record, parse_count
from tuiwatch.readers.console.run_progress import RunProgress
from tuiwatch.readers.console.step_counter import StepCounter


def counts_own_batches(record: Record, progress: RunProgress) -> bool:
    """Whether an evaluation's counter is its own, and not the training step."""
    lead, count = progress.lead, record.count or 0
    if record.reading.counts_own_batches is not None:
        return record.reading.counts_own_batches
    if record.size is not None:
        return record.size not in (progress.total, lead and lead.size)
    if record.epoch is not None and record.epoch != progress.epochs.number:
        return False
    if lead is None:
        return progress.has_trained and progress.step is not None and count <= 1
    return 2 * count < lead.count and not progress.knows_counter(record)


def ends_own_batches(result: Record, progress: RunProgress) -> bool:
    """As `val [1][25/25]` does after `train [1][30/35]`. It is the result of that epoch."""
    lead = progress.lead
    if lead is None or lead.size is None or result.epoch is None:
        return False
    is_once_an_epoch = result.reading.counts_own_batches is False
    return is_once_an_epoch and result.size not in (lead.size, progress.total)


def step_of_evaluation(record: Record, lead: StepCounter, training: Record | None) -> int:
    """For a counter that is not the run's. `training` is the last line of training with a step."""
    count, name = record.count or 0, record.reading.step.name if record.reading.step else ""
    others = training.reading.other_counters if training else ()
    other = next((column for column in others if column.name == name), None)
    if training and other:  # As `iter 40` is after `iter 40 step 10`.
        other_count = parse_count(training.numbers[other.slot]) or 0
        for_each_step, rest = divmod(other_count, lead.count or 1)
        if rest or for_each_step <= 0:
            return lead.step
        count //= for_each_step
    return count + (lead.offset if count <= (lead.size or lead.count) else 0)
