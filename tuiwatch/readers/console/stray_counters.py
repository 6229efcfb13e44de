"""Steps that a run names only now and then, as in its config or when it resumes.

If the training counts nothing but epochs, such a step would leave its points with none.
"""

from collections import Counter
from collections.abc import Hashable

from tuiwatch.readers.console.findings import Findings, Topic
from tuiwatch.readers.console.reading import Record

_MOST_SUSPECTS = 64
_EPOCHS_TO_WAIT = 3


class StrayCounters:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._lines: Counter[object] = Counter()
        """How many lines each reading with a step and no values has had."""
        self._last_counter: Record | None = None
        self._mentioned: Hashable = None
        self._epoch: float | None = None
        self._epochs = self._epochs_since_counter = 0

    def passes_over(self, record: Record) -> bool:
        """Add a line without values. Returns whether its counter is a stray one."""
        is_known = self._findings.get(Topic.STRAY_COUNTER, record.reading.identity)
        return bool(is_known) or self.passes_over_late_step(record)

    def passes_over_late_step(self, record: Record) -> bool:
        """Add a line. After some epochs without a step, one `done at step 900` gives none."""
        if record.count is None or self._epochs < _EPOCHS_TO_WAIT:
            return False
        findings = self._findings
        if not record.is_first:
            if record.kind is self._mentioned:
                findings.add(Topic.COMES_AGAIN, record.kind)
            return False
        self._mentioned = record.kind
        return not (findings.get(Topic.HAS_STEPS) or findings.get(Topic.COMES_AGAIN, record.kind))

    def note_counter(self, record: Record) -> None:
        self._epochs_since_counter, self._last_counter = 0, record
        if record.reading.identity in self._lines or len(self._lines) < _MOST_SUSPECTS:
            self._lines[record.reading.identity] += 1

    def note_values_without_counter(self, record: Record, epoch: float | None) -> None:
        """A counter is no step if it is rare, and epochs pass without it."""
        above = self._last_counter
        if above and above.line == record.line - 1 and record.epoch is None and self._epochs:
            del self._lines[above.reading.identity]  # It is these values' own.
        if epoch is None or epoch == self._epoch:
            return
        self._epoch = epoch
        self._epochs += 1
        self._epochs_since_counter += 1
        if self._epochs_since_counter == _EPOCHS_TO_WAIT:
            for identity, lines in self._lines.items():
                if 2 * lines < self._epochs:
                    self._findings.add(Topic.STRAY_COUNTER, identity)
