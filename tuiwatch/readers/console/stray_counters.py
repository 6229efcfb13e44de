"""Lines without values that name a step or an epoch, which the training then belies."""

from collections.abc import Hashable

from tuiwatch.readers.console.findings import Findings, Topic
from tuiwatch.readers.console.reading import Record

_MOST_REMEMBERED = 64
_EPOCHS_TO_WAIT = 3


class FalseRestarts:
    """A restart that a line without values announces is false if the values then go forward."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._suspects: list[Record] = []
        self._last: dict[Hashable, Record] = {}

    def has_misled(self, record: Record) -> bool:
        return bool(self._findings.get(Topic.ONLY_LOOKS_BACK, record.reading.identity))

    def note_restart_by(self, record: Record) -> None:
        if not (record.values or record.reading.bar) and len(self._suspects) < _MOST_REMEMBERED:
            self._suspects.append(record)

    def note_training_line(self, record: Record) -> None:
        """For a line with values, and a step or an epoch of its own."""
        identity = record.reading.identity
        before = self._last.get(identity)
        if before or len(self._last) < _MOST_REMEMBERED:
            self._last[identity] = record
        while self._suspects:
            suspect = self._suspects.pop()
            # One that names this very epoch was right, and an earlier line was ahead.
            was_right = record.epoch is not None and record.epoch == suspect.epoch
            if before and _position(before) < _position(record) and not was_right:
                self._findings.add(Topic.ONLY_LOOKS_BACK, suspect.reading.identity)


class OpeningCounters:
    """A counter before the first value, as in a config, is no step if epochs pass without it."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._suspects: set[object] = set()
        self._epochs: set[int] = set()

    def is_stray(self, record: Record) -> bool:
        return bool(self._findings.get(Topic.STRAY_COUNTER, record.reading.identity))

    def note_counter(self, record: Record, *, has_trained: bool) -> None:
        if has_trained:
            self._suspects.clear()
        elif len(self._suspects) < _MOST_REMEMBERED:
            self._suspects.add(record.reading.identity)

    def note_values_without_counter(self, epoch: int | None) -> None:
        if self._suspects and epoch is not None:
            self._epochs.add(epoch)
            while self._suspects and len(self._epochs) >= _EPOCHS_TO_WAIT:
                self._findings.add(Topic.STRAY_COUNTER, self._suspects.pop())


def _position(record: Record) -> tuple[float, int]:
    return record.epoch or 0, record.count or 0
