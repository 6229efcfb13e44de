"""Epochs that are named before the first value, and that the training then belies."""

from tuiwatch.readers.console.findings import Findings, Topic
from tuiwatch.readers.console.reading import Record
from tuiwatch.readers.console.step_counter import Epochs, StepCounter

_MOST_REMEMBERED = 64


class OpeningCounters:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._in_epoch_one: set[object] = set()

    def is_an_epoch_ahead(self, record: Record) -> bool:
        return bool(self._findings.get(Topic.EPOCH_IS_AHEAD, record.reading.identity))

    def is_an_epoch_behind(self, record: Record) -> bool:
        return bool(self._findings.get(Topic.EPOCH_IS_BEHIND, record.reading.identity))

    @property
    def begin_at_epoch_one(self) -> bool:
        return bool(self._findings.get(Topic.BEGINS_AT_EPOCH_ONE))

    def note_heading(self, record: Record) -> None:
        if record.epoch == 1 and len(self._in_epoch_one) < _MOST_REMEMBERED:
            self._in_epoch_one.add(record.reading.identity)

    def note_first_step(self, record: Record, epochs: Epochs) -> None:
        epoch = epochs.number if record.epoch is None else record.epoch
        if epochs.from_zero and isinstance(epoch, int) and epoch == 1:
            self._findings.add(Topic.BEGINS_AT_EPOCH_ONE)

    def note_first_counted_values(self, record: Record, epochs: Epochs) -> None:
        self.note_first_step(record, epochs)
        if isinstance(record.epoch, int) and record.epoch == 0:  # 0.0 is a fraction of the first.
            for heading in self._in_epoch_one:
                self._findings.add(Topic.EPOCH_IS_AHEAD, heading)

    def note_result(self, record: Record, steps: StepCounter) -> None:
        """A kind that begins with epoch 0 at the end of the steps of epoch 1 counts from 0."""
        identity = record.reading.identity
        is_behind = self._findings.get(Topic.EPOCH_IS_BEHIND, identity)
        is_first_pass = steps.epoch == 1 and steps.count == steps.step > 0
        if is_behind is None and record.epoch == 0 and is_first_pass and steps.is_near_its_end:
            self._findings.add(Topic.EPOCH_IS_BEHIND, identity, is_news=False)
        elif is_behind and record.epoch == steps.epoch:
            # So the first was a baseline that came late.
            self._findings.add(Topic.EPOCH_IS_BEHIND, identity, fact=False)
