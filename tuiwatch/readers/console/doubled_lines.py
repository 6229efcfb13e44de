"""A logger with two handlers prints every line twice. The copy is no second result."""

from collections.abc import Hashable

from tuiwatch.readers.console.findings import Findings, Topic
from tuiwatch.readers.console.kinds import MAX_KINDS
from tuiwatch.readers.console.numbers import significant_digits
from tuiwatch.readers.console.reading import Record

_PAIRS_FOR_A_HABIT = 4
_COPY_WITHIN_S = 1
_TELLING_DIGITS = 4


class DoubledLines:
    """Equal values may be real. They are copies only if all lines of their kind come in pairs."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._irregular: set[Hashable] = set(findings.all_of(Topic.IS_NOT_DOUBLED))
        self._pairs: dict[Hashable, int] = {}
        """For each kind that has come in pairs, how many of those cannot be by chance."""
        self._last: Record | None = None
        self._in_a_row = 0

    def is_a_copy(self, line: Record) -> bool:
        """Add a line with values."""
        last = self._last
        if last and _repeats(line, last):
            self._last, self._in_a_row = line, self._in_a_row + 1
            return self._in_a_row % 2 == 0 and bool(self._findings.get(Topic.DOUBLES_ITS_LINES))
        if last:
            self._count_row(last)
        self._last, self._in_a_row = None if line.kind in self._irregular else line, 1
        return False

    def _count_row(self, last: Record) -> None:
        kind = last.kind
        if len(self._irregular) + len(self._pairs) >= MAX_KINDS:
            return
        is_known = bool(self._findings.get(Topic.DOUBLES_ITS_LINES))
        if self._in_a_row % 2 == 0:
            self._pairs[kind] = self._pairs.get(kind, 0) + _is_telling(last)
            if self._pairs[kind] == _PAIRS_FOR_A_HABIT:
                self._findings.add(Topic.DOUBLES_ITS_LINES)
        else:
            self._irregular.add(kind)
            has_lost_lines = is_known and (kind in self._pairs or self._in_a_row > 2)
            self._findings.add(Topic.IS_NOT_DOUBLED, kind, is_news=has_lost_lines)


def _is_telling(line: Record) -> bool:
    """A rounded loss or a game's reward may well come twice, unlike a step or a precise value."""
    numbers = (line.numbers[curve.slot] for curve in line.reading.curves)
    is_precise = any(significant_digits(number) >= _TELLING_DIGITS for number in numbers)
    return is_precise or line.count is not None or line.epoch is not None


def _repeats(line: Record, last: Record) -> bool:
    """The two may differ in their dates, but only a little."""
    is_next = line.follows_its_like and line.kind is last.kind
    is_soon = abs((line.time or 0) - (last.time or 0)) <= _COPY_WITHIN_S
    if not (is_next and is_soon) or (line.count, line.epoch) != (last.count, last.epoch):
        return False
    slots = *line.reading.name_slots, *(curve.slot for curve in line.reading.curves)
    return all(line.numbers[slot] == last.numbers[slot] for slot in slots)
