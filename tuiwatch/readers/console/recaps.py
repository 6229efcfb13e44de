"""A history that is printed again in another wording, as a table or a record to a line."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace

from tuiwatch.readers.console.findings import Findings, Topic
from tuiwatch.readers.console.naming import split_of_curve
from tuiwatch.readers.console.numbers import significant_digits
from tuiwatch.readers.console.reading import Curve, Reading, Record
from tuiwatch.readers.console.run_progress import RunProgress
from tuiwatch.readers.console.skeleton import plain_number
from tuiwatch.state.names import Split, is_measure, quantity

MAX_RECAP_LINES = 1000
_MOST_ORIGINALS = 8
_FEWEST_LINES = _FEWEST_DIGITS = 3


@dataclass(slots=True)
class _Recap:
    sources: dict[int, tuple[list[Record], int]]
    """For each curve that it repeats: the lines that printed it first, and its index there."""
    rest: Reading
    """Takes its other curves."""
    lines: int = 0


class Recaps:
    """Only its values tell a recap from a new attempt, so each line is checked."""

    def __init__(self, progress: RunProgress, findings: Findings) -> None:
        self._progress, self._findings = progress, findings
        self._originals: dict[Hashable, list[Record]] = {}
        """The first lines of each kind in this attempt."""
        self._recaps: dict[Hashable, _Recap] = {}
        self._attempt = 0

    def note_original(self, line: Record) -> None:
        """Add a line that is no recap's, once it has been placed: it may begin an attempt."""
        if self._attempt != self._progress.restarts:
            self._attempt, self._originals, self._recaps = self._progress.restarts, {}, {}
        if (lines := self._originals.get(line.kind)) is None:
            if len(self._originals) < _MOST_ORIGINALS:
                self._originals[line.kind] = [line]
        elif len(lines) < MAX_RECAP_LINES:
            lines.append(line)

    def has_enough_of(self, kind: Hashable) -> bool:
        """Whether more lines of this kind would neither be kept nor be taken for a recap."""
        return len(self._originals.get(kind, ())) >= MAX_RECAP_LINES

    def is_quoted_by(self, line: Record) -> bool:
        """Whether a line of its own kind has had its counters and its values."""
        if not any(_is_telling(line, index) for index in range(len(line.values))):
            return False
        return any(
            (each.epoch, each.count, each.values) == (line.epoch, line.count, line.values)
            for each in self._originals.get(line.kind, ())
        )

    def news_in(self, line: Record) -> Record | None:
        """For a line of a recap: its values that are new, with their step."""
        if line.kind in self._originals or self._attempt != self._progress.restarts:
            return None
        if not (recap := self._recaps.pop(line.kind, None) or self._recap_from(line)):
            return None
        if not (original := _original_of(line, recap)):
            # As a rerun with the same seed does, once a setting takes effect.
            self._findings.add(Topic.IS_A_RECAP, line.reading.identity, fact=False)
            return None
        recap.lines += 1
        self._recaps[line.kind] = recap
        news = Record(recap.rest, line.numbers, line.time, line.line, line.kind)
        news.step = original.step
        return news

    def _recap_from(self, first: Record) -> _Recap | None:
        if first.count is None and first.epoch is None:
            return None
        may_be_repeated = [
            lines
            for lines in self._originals.values()
            if len(lines) >= _FEWEST_LINES and _is_at_same_place(first, lines[0])
        ]
        has_departed = self._findings.get(Topic.IS_A_RECAP, first.reading.identity) is False
        if not may_be_repeated or has_departed:
            return None
        sources = {
            index: (lines, other)
            for lines in may_be_repeated
            for index, other in _equal_curves(first, lines[0])
        }
        if not any(_is_telling(first, index) for index in sources):
            return None
        reading = first.reading
        others = tuple(curve for at, curve in enumerate(reading.curves) if at not in sources)
        self._findings.add(Topic.IS_A_RECAP, reading.identity, is_news=False)
        return _Recap(sources, replace(reading, curves=others, identity=object()))


def _is_at_same_place(line: Record, original: Record) -> bool:
    places = original.epoch, original.count, original.step
    return any(place is not None and place in places for place in (line.epoch, line.count))


def _original_of(line: Record, recap: _Recap) -> Record | None:
    """A line that this one repeats, if all of the recap's repeated curves still agree."""
    original = None
    for index, (lines, other) in recap.sources.items():
        original = lines[recap.lines] if recap.lines < len(lines) else None
        if original is None or not _are_equal(line, index, original, other):
            return None
    return original


def _equal_curves(line: Record, original: Record) -> Iterator[tuple[int, int]]:
    indices = {_measure_of(curve): at for at, curve in enumerate(original.reading.curves)}
    for index, curve in enumerate(line.reading.curves):
        other = indices.get(_measure_of(curve))
        if other is not None and _are_equal(line, index, original, other):
            yield index, other


def _measure_of(curve: Curve) -> tuple[str, Split]:
    return quantity(curve.name), split_of_curve(curve, None)


def _is_telling(line: Record, index: int) -> bool:
    """Whether the value is a measure with too many digits to come again by chance."""
    curve = line.reading.curves[index]
    return is_measure(curve.name) and significant_digits(line.numbers[curve.slot]) >= _FEWEST_DIGITS


def _are_equal(a: Record, index: int, b: Record, other: int) -> bool:
    """Whether they are one value, of which either may be rounded."""
    if index >= len(a.values) or other >= len(b.values):
        return False  # The kind has been judged anew.
    one, another = a.values[index], b.values[other]
    decimals = min(_decimals(a, index), _decimals(b, other))
    is_rounded = 0 < decimals < 100 and abs(one - another) <= 0.51 * 10**-decimals
    return is_rounded or repr(one) == repr(another)  # NaN != NaN.


def _decimals(line: Record, index: int) -> float:
    text = plain_number(line.numbers[line.reading.curves[index].slot])
    mantissa, _, exponent = text.lower().partition("e")
    return len(mantissa.partition(".")[2]) - float(exponent or 0)
