"""A line of results may come several times at each step, as for several data sets.

A title above each, or the odd word in each, then says whose results they are.
"""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from tuiwatch.readers.behaviour import MOST_GROUPS
from tuiwatch.readers.console.findings import Findings, Topic
from tuiwatch.readers.console.kinds import MAX_KINDS
from tuiwatch.readers.console.layout import Layout
from tuiwatch.readers.console.reading import Record
from tuiwatch.readers.console.repeats import ranks_may_share
from tuiwatch.readers.console.skeleton import FIRST_SLOT
from tuiwatch.readers.console.vocabulary import EVALUATION

_PLACES_TO_CHECK = 8
_NAMES_A_RANK = re.compile(r"(?i)rank|gpu|cuda|device|node|host|worker|thread|process")
_DIGITS = re.compile(r"\d+")

_Words = tuple[str, ...]


@dataclass(slots=True)
class _Turns:
    """The words over and in the lines of one series, at its last two places in the run."""

    place: object = None
    places: int = 0
    values: list[float] = field(default_factory=list)
    now: list[_Words] = field(default_factory=list)
    before: list[_Words] = field(default_factory=list)
    lines: Counter[_Words] = field(default_factory=Counter)
    were_even: bool = False
    """Whether each turn at the place before had as many lines."""

    def add(self, line: Record, place: object) -> None:
        words, is_a_copy, self.values = line.words, line.values == self.values, line.values
        if place != self.place:
            self.place, self.now, self.before = place, [words], self.now
            self.places += 1
            self.were_even = len(set(self.lines.values())) == 1
            self.lines.clear()
        elif words != self.now[-1] and len(self.now) <= MOST_GROUPS:
            # A message may stand between the copies that two log handlers print.
            fewer, more = sorted((set(words), set(self.now[-1])), key=len)
            if not (is_a_copy and fewer <= more):
                self.now.append(words)
        self.lines[self.now[-1]] += 1

    def lasting_titles(self) -> list[_Words] | None:
        """The own words of each turn, if the same ones have come in the same order before."""
        if not (self.were_even and 1 < len(self.now) == len(self.before) <= MOST_GROUPS):
            return None
        titles = _own_words(self.now)
        are_apart = len(set(titles)) == len(titles) and titles == _own_words(self.before)
        return titles if are_apart else None


class Titles:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._turns: dict[Hashable, _Turns] = {}

    def title_of(self, series: Hashable, line: Record, place: object) -> str:
        """Add a line. Returns the words that set it apart, if its series comes in turns."""
        turns = self._turns.get(series)
        if turns is None:
            if line.reading.has_only_bookkeeping or len(self._turns) >= MAX_KINDS:
                return ""
            turns = self._turns[series] = _Turns()
        if titles := self._findings.get(Topic.TITLES, series):
            turns.add(line, place)
            return " ".join(_best_fit(titles, line.words, len(turns.now) - 1))
        if turns.places <= _PLACES_TO_CHECK:
            turns.add(line, place)
            if (titles := turns.lasting_titles()) and _are_titles(titles, line):
                self._findings.add(Topic.TITLES, series, titles)
        return ""


def title_after(layout: Layout, parts: Sequence[str], before: _Words) -> _Words:
    """A title may have a small number, as `Client 3` does. With another, it states a value."""
    if layout.ends_a_title or not layout.columns:
        return layout.title
    slot = layout.columns[0].slot
    number = "" if layout.words else parts[2 * slot + 1]
    if not (number.isdigit() and len(number) <= 2):
        return before
    return tuple(word.replace(chr(FIRST_SLOT + slot), number) for word in layout.title)


def _are_titles(titles: Sequence[_Words], line: Record) -> bool:
    """Ranks take turns too, and any messages may stand between the losses of an epoch."""
    texts = [" ".join(title) for title in titles]
    if all(map(_NAMES_A_RANK.search, texts)):
        return False
    if not line.reading.has_objective or line.reading.split in EVALUATION:
        return True
    are_numbered = len({_DIGITS.sub("", text) for text in texts}) == 1
    may_be_ranks = are_numbered and line.count is not None and ranks_may_share(line)
    return not may_be_ranks and all(len(title) <= 1 for title in titles)


def _own_words(turns: Sequence[_Words]) -> list[_Words]:
    common = set.intersection(*map(set, turns))
    return [tuple(word for word in words if word not in common) for words in turns]


def _best_fit(titles: Sequence[_Words], words: _Words, turn: int) -> _Words:
    """Now and then a message stands between a title and its results. Then their turn tells."""
    fitting = [title for title in titles if set(title) <= set(words)]
    return max(fitting or titles[turn : turn + 1], key=len, default=())
