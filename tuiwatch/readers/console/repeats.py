"""Explains why a kind of line is printed several times at one step.

Each rank may print it. It may stand for several curves in turn. Or the counter is printed only
now and then, and the lines have steps that the log does not give.
"""

import itertools
import statistics
from collections import deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from tuiwatch.readers.console.findings import Findings, Topic
from tuiwatch.readers.console.kinds import Kind
from tuiwatch.readers.console.reading import Record

_PILES_KEPT = 8
_MOST_CURVES = _PILES_FOR_TURNS = 4
_RANK_COUNTS = frozenset(2**power for power in range(1, 13))
_DUPLICATE_WITHIN_S, _DUPLICATE_WITHIN_LINES = 60, 100
_FIRST_DUPLICATE_WITHIN_LINES = 4
_SINGLES_FOR_EACH_PILE = 4
_RANK_LINES = 20
"""The most that one rank prints before the next has its turn."""
_NOT_SHARED_BY_RANKS = "episode", "round", "generation"


class RepeatCause(Enum):
    RANKS = auto()
    CURVES = auto()
    EACH_STEP = auto()
    """There are as many lines as the counter rose by, so each has a step of its own."""
    UNNUMBERED = auto()
    FALSE_STARTS = auto()
    """Only the first step has many, since the job was launched there several times."""


@dataclass(slots=True)
class _Pile:
    first: Record
    lines: int = 1


class Repeats:
    """The lines of one kind and split. A pile is those that have the same place in the run."""

    def __init__(self, subject: Hashable, findings: Findings) -> None:
        self.cause: RepeatCause | None = findings.get(Topic.REPEATS, subject)
        self.index = 0
        """The last line's place in its pile."""
        self._lag: int = findings.get(Topic.LAG, subject) or 0
        """By how many steps a pile begins before its counter, as buffered lines do."""
        self._subject, self._findings = subject, findings
        self._place: object = None
        self._far_repeats = self._places = self._repeats = self._attempt = 0
        self._has_duplicate = self._had_any_duplicate = self._has_been_single = False
        self._has_had_piles = False
        """Whether lines that were no copies have shared a place."""
        self._recent: deque[_Pile] = deque(maxlen=4)
        """The latest first."""
        self._recent_places: deque[object] = deque(maxlen=4)
        self._ranks: int = findings.get(Topic.RANK_COUNT, subject) or 0
        self._gaps: list[tuple[Kind, set[Kind]]] = []
        """For each later line of a pile, its kind and the kinds between it and the line before."""
        self._piles: list[tuple[int | None, list[float]]] = []

    def note_attempt(self, attempt: int) -> None:
        """A script that adds its log handler for each training prints the later ones twice."""
        if attempt != self._attempt and not self._has_had_piles:
            self._attempt, self._has_been_single = attempt, False
            self._has_duplicate = True  # So that the last attempt's last line counts as no single.

    def is_duplicate(self, record: Record, place: object, step: int | None) -> bool:
        """Add a line. Returns whether another rank has printed it already."""
        if place != self._place:
            if place in self._recent_places and self._is_late_duplicate(record, place):
                return True
            self._has_been_single |= self._place is not None and not self._has_duplicate
            self._place, self.index, self._has_duplicate = place, 0, False
            self._recent.appendleft(_Pile(record))
            self._recent_places.appendleft(place)
            self._places += 1
            if len(self._piles) <= _PILES_KEPT:
                self._look_for_cause(record)
                self._piles.append((step, record.values[:1]))
            return False
        # Without a step of its own, a line may repeat its value by chance.
        has_cause = self.cause not in (None, RepeatCause.FALSE_STARTS)
        may_be_duplicate = record.count is not None or not (has_cause or self._has_been_single)
        self._repeats += 1
        self._recent[0].lines += 1
        if may_be_duplicate and self._is_copy(self._recent[0].first, record):
            self._has_duplicate = self._had_any_duplicate = True
            return True
        self._has_been_single |= not self._has_duplicate
        self.index += 1
        self._has_had_piles = True
        if record.count is not None and self._is_mostly_single:
            self._findings.add(Topic.SHARES_STEPS, self._subject, is_news=self._had_any_duplicate)
        if len(self._piles) <= _PILES_KEPT and self.index < 100_000:
            self._piles[-1][1].append(record.values[0])
            self._far_repeats += record.line - self._recent[0].first.line > _RANK_LINES * self.index
            if self.index <= _MOST_CURVES or not self.index & (self.index + 1):
                self._look_for_cause(record)
        return self.cause is RepeatCause.RANKS

    def note_single_lines(self, count: int) -> None:
        """Add lines that each have a new place."""
        self._places += count

    @property
    def has_seen_enough(self) -> bool:
        """Whether it has all the piles that a cause is told from."""
        return len(self._piles) > _PILES_KEPT

    def own_step(self, record: Record, step: int | None) -> int | None:
        """After `is_duplicate`, for a line without a counter that came at `step`."""
        if self.cause is RepeatCause.UNNUMBERED:
            return None
        if self.cause is not RepeatCause.EACH_STEP:
            return step
        if self._findings.get(Topic.PRECEDES_COUNTER, record.kind):
            return (step or 0) + self.index + 1
        return None if step is None else step + self.index - self._lag

    @property
    def _is_mostly_single(self) -> bool:
        """Ranks and log handlers repeat every line, and not the odd one."""
        return self._places > _PILES_KEPT and self._places > _SINGLES_FOR_EACH_PILE * self._repeats

    def _is_late_duplicate(self, record: Record, place: object) -> bool:
        age = self._recent_places.index(place)
        pile = self._recent[age]
        pile.lines += 1
        # Where no line has been doubled yet, one from further back begins a short run anew.
        is_likely = self._had_any_duplicate or age <= 1
        is_copy = is_likely and self._is_copy(pile.first, record)
        self._had_any_duplicate |= is_copy
        # Once every rank has printed a step, it comes again only after a resume.
        return is_copy or (self.cause is RepeatCause.RANKS and pile.lines <= self._ranks)

    def _is_copy(self, a: Record, b: Record) -> bool:
        """A second run with the same seed prints the same values too, but not so soon."""
        if self._findings.get(Topic.SHARES_STEPS, self._subject):
            return False
        is_alone = self._has_been_single and not self._had_any_duplicate
        is_near = b.line - a.line < (
            _FIRST_DUPLICATE_WITHIN_LINES if is_alone else _DUPLICATE_WITHIN_LINES
        )
        is_soon = abs((b.time or 0) - (a.time or 0)) < _DUPLICATE_WITHIN_S
        return is_near and is_soon and repr(a.values) == repr(b.values)

    def _look_for_cause(self, record: Record) -> None:
        if self.cause in (RepeatCause.CURVES, RepeatCause.EACH_STEP, RepeatCause.FALSE_STARTS):
            return
        piles = [values for _, values in self._piles]
        sizes = list(map(len, piles))
        cause = None
        if max(sizes, default=1) == 1:
            return
        if _take_turns(piles) or (record.count is None and self._are_divided(sizes)):
            cause = RepeatCause.CURVES
        elif record.count is not None:
            usual = statistics.mode(sizes)
            is_even = len(sizes) > 1 and 3 * sizes.count(usual) > 2 * len(sizes)
            are_together = 2 * self._far_repeats < sum(sizes) - len(sizes)
            if is_even and usual in _RANK_COUNTS and ranks_may_share(record) and are_together:
                cause, self._ranks = RepeatCause.RANKS, max(usual, self._ranks)
                self._findings.add(Topic.RANK_COUNT, self._subject, self._ranks)
        elif self._has_a_line_for_each_step():
            cause = RepeatCause.EACH_STEP
            if self._piles[0][0] == sizes[0]:
                self._findings.add(Topic.LAG, self._subject, sizes[0] - 1)
        elif self.cause is RepeatCause.UNNUMBERED and _are_small(sizes[1:-1]):
            cause = RepeatCause.FALSE_STARTS
        elif (
            self._piles[-1][0] is not None
            and statistics.median_low(sizes[1:] or sizes) > _MOST_CURVES
        ):
            cause = RepeatCause.UNNUMBERED
        if cause:
            self.cause = cause
            self._findings.add(Topic.REPEATS, self._subject, cause)

    def note_lines_before(self, recent: Sequence[Kind]) -> None:
        """After `is_duplicate`. `recent` has the kinds of the last lines, this one included."""
        if self.index and len(self._piles) <= _PILES_KEPT and self.index < _MOST_CURVES:
            kind = recent[-1]
            before = itertools.islice(reversed(recent), 1, None)
            between = itertools.takewhile(lambda other: other is not kind, before)
            self._gaps.append((kind, set(between)))

    def _are_divided(self, sizes: list[int]) -> bool:
        """Whether a line that comes once for each pile stands between every two of its lines.

        They then come from several places in the program, and not from one loop.
        """
        size, whole = sizes[0], sizes[:-1]
        if not 1 < size <= _MOST_CURVES or len(whole) < _PILES_FOR_TURNS or set(whole) != {size}:
            return False
        return len(self._gaps) >= (size - 1) * len(whole) and all(
            any(abs(size * other.count - kind.count) <= size + kind.count / 8 for other in between)
            for kind, between in self._gaps
        )

    def _has_a_line_for_each_step(self) -> bool:
        counted = [(step, len(values)) for step, values in self._piles if step is not None]
        spans = [(after - step, size) for (step, size), (after, _) in itertools.pairwise(counted)]
        has_piles = any(size > 1 for _, size in spans)  # The last alone may have a final result.
        return len(spans) >= 2 and has_piles and all(rise == size for rise, size in spans)


def ranks_may_share(record: Record) -> bool:
    """Whether a repeat of its step may be another rank's. A rounded step repeats anyway."""
    step = record.reading.step
    if step is None or not step.rank or step.name in _NOT_SHARED_BY_RANKS:
        return False
    return step.scale == 1 and "e" not in record.numbers[step.slot]


def _are_small(sizes: list[int]) -> bool:
    return len(sizes) >= _PILES_FOR_TURNS and max(sizes) <= _MOST_CURVES


def _take_turns(piles: list[list[float]]) -> bool:
    """Whether each place in a pile goes on from that place in the pile before."""
    size = len(piles[0])
    whole = [pile for pile in piles if len(pile) == size]
    if not 1 < size <= _MOST_CURVES or len(whole) < max(len(piles) - 1, _PILES_FOR_TURNS):
        return False
    along = [abs(b - a) for pair in itertools.pairwise(whole) for a, b in zip(*pair, strict=True)]
    across = [abs(b - a) for pile in whole for a, b in itertools.pairwise(pile)]
    return 2 * statistics.median(along) < statistics.median(across)
