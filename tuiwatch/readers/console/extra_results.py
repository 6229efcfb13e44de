"""A result that comes once more at its step, after a message such as `Loading the test data`.

It is then the test's, or the best model's, and not a further point of the validation's curve.
"""

from collections.abc import Hashable
from dataclasses import dataclass

from tuiwatch.readers.console.kinds import MAX_KINDS
from tuiwatch.readers.console.reading import Record


@dataclass(slots=True)
class _Place:
    place: object
    occasion: str
    """Of its first line."""
    follows_a_single_line: bool
    lines: int = 1


class ExtraResults:
    def __init__(self) -> None:
        self._last: dict[Hashable, _Place] = {}

    def occasion_of(self, series: Hashable, line: Record, place: object) -> str:
        """Add a line. Returns `test`, `best` or `final` if it is such a result."""
        last = self._last.get(series)
        if last is None or last.place != place:
            if last or len(self._last) < MAX_KINDS:
                # At its first step, a loss may yet prove to come for each batch.
                was_single = last.lines == 1 if last else not line.reading.has_objective
                self._last[series] = _Place(place, line.occasion, was_single)
            return ""
        is_alone = last.lines == 1 and last.follows_a_single_line
        if is_alone and line.occasion not in ("", last.occasion):
            return "" if line.reading.has_only_bookkeeping else line.occasion
        last.lines += 1
        return ""
