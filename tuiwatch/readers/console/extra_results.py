"""A result that comes once more at its step, after a message such as `Loading the test data`.

It is then the test's, or the best model's, and not a further point of the validation's curve.
"""

from collections.abc import Hashable
from dataclasses import dataclass

from tuiwatch.readers.console.findings import Findings, Topic
from tuiwatch.readers.console.kinds import MAX_KINDS
from tuiwatch.readers.console.reading import Record
from tuiwatch.readers.console.vocabulary import EVALUATION, RESUME

_REPEATS_FOR_A_HABIT = 2


@dataclass(slots=True)
class _Lines:
    """Those of one series."""

    place: object
    first_occasion: str
    at_this_place: int = 1
    repeats: int = 0
    """How many came again at their place, with no such message."""
    has_extras: bool = False


class ExtraResults:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._lines: dict[Hashable, _Lines] = {}

    def occasion_of(self, series: Hashable, line: Record, place: object) -> str:
        """Add a line. Returns `test`, `best` or `final` if it is such a result."""
        lines = self._lines.get(series)
        if lines is None:
            if len(self._lines) < MAX_KINDS and not line.reading.has_only_bookkeeping:
                self._lines[series] = _Lines(place, line.occasion)
            return ""
        if lines.place != place:
            lines.place, lines.first_occasion, lines.at_this_place = place, line.occasion, 1
            return ""
        lines.at_this_place += 1
        if self._findings.get(Topic.REPEATS_ANYWAY, series):
            return ""
        is_new = line.occasion not in ("", RESUME, lines.first_occasion)
        if lines.at_this_place == 2 and is_new and not _may_go_on_training(line):
            lines.has_extras = True
            return line.occasion
        lines.repeats += 1
        if lines.repeats >= _REPEATS_FOR_A_HABIT:
            self._findings.add(Topic.REPEATS_ANYWAY, series, is_news=lines.has_extras)
        return ""


def _may_go_on_training(line: Record) -> bool:
    """The best model is also saved in the middle of an epoch, and the next loss is as any other."""
    reading = line.reading
    return line.occasion == "best" and reading.has_objective and reading.split not in EVALUATION
