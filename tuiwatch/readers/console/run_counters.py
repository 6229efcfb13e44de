"""The counters of a run's current attempt, and what its earlier attempts have shown of them."""

from tuiwatch.readers.console.counting import Counting
from tuiwatch.readers.console.findings import Findings
from tuiwatch.readers.console.new_counters import seems_per_epoch
from tuiwatch.readers.console.reading import Record
from tuiwatch.readers.console.step_counter import Epochs, StepCounter
from tuiwatch.readers.epoch_offset import EpochOffset

BAR_COUNTER = "bar/"
_MAX_COUNTERS = 64


class RunCounters:
    def __init__(self, earlier: Counting, findings: Findings) -> None:
        self.earlier = earlier
        self.by_name: dict[str, StepCounter] = {}
        self.launch_start: EpochOffset | None = None
        """Where the attempt began, if it did so before its epoch was named."""
        self._findings = findings

    def of(self, record: Record) -> StepCounter | None:
        return self.by_name.get(counter_name(record))

    def counting(self, epochs: Epochs) -> Counting:
        counters = dict(self.earlier.counters)
        for name, counter in self.by_name.items():
            if steps := counter.epoch_steps():
                counters[name] = steps
            elif counter.runs_through_epochs:
                counters[name] = None
        return Counting(epochs_from_zero=epochs.from_zero, counters=counters)

    def add(self, record: Record, epochs: Epochs, declared_steps: int | None) -> StepCounter:
        """Make the record's counter. If it replaces one of its name, it goes on from that."""
        name, known = counter_name(record), self.earlier.counters
        if name in known and epochs.number is not None:
            per_epoch = known[name] is not None
        else:
            per_epoch = seems_per_epoch(record, epochs, declared_steps, self._findings)
        size, period = record.size, record.reading.period
        counter = StepCounter(
            epochs, per_epoch=per_epoch, size=size, period=period, earlier=known.get(name)
        )
        counter.has_crossed_epochs = name in known and known[name] is None
        if old := self.by_name.get(name):
            counter.continue_from(old.step)
        elif self.launch_start and epochs.number is None and self._counts_batches(record):
            counter.resume_after(self.launch_start)
        if old or len(self.by_name) < _MAX_COUNTERS:
            self.by_name[name] = counter
        return counter

    def _counts_batches(self, record: Record) -> bool:
        """Whether it did so in an earlier attempt, or has the total of a counter that does."""
        sizes = (counter.size for counter in self.by_name.values() if counter.per_epoch)
        has_such_a_total = record.size is not None and record.size in sizes
        return has_such_a_total or self.earlier.counters.get(counter_name(record)) is not None


def counter_name(record: Record) -> str:
    """`step/` for `step 3/10`, and `step` for `step 3`, which may be another counter."""
    step = record.reading.step
    name = step.name if step else ""
    return name if record.size is None and not record.reading.bar else f"{name}/"
