"""Finds a loop around the epochs or steps whose counter stands on other lines.

Rounds of local epochs and episodes of steps are printed so. The inner counter then starts again
in every turn of the loop, which begins no attempt.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from tuiwatch.readers.console.layout import Column, Layout
from tuiwatch.readers.console.reading import parse_whole_number
from tuiwatch.readers.console.vocabulary import EVALUATION, Hint
from tuiwatch.state.counters import EPOCH, FRACTION_RANK, GLOBAL_RANK

_TURNS = "round", "episode", "generation"
"""Separate trainings are seldom numbered with these words, as they are with `iteration`."""
_MOST_WORDS = 2
"""Beside the counter of a heading, as in `in comm round: 3`."""
_FEDERATED = re.compile(r"(?i)\b(?:comm|communication|global|fed\w*|fl)\b")
"""With other words before them, rounds may be separate trainings."""
_MOST_MISSES = 1
"""A heading's second turn begins before the inner counter has started again."""


@dataclass(slots=True)
class LoopCounter:
    """The coarsest counter of one kind of line."""

    column: Column
    may_be_outer: bool
    is_of_training: bool
    """Whether a start of it would begin an attempt, were there no loop."""
    layout: Layout
    count: int | None = None
    starts: int = 0
    """How often it has started again."""
    first_turn: int = 0
    order: int = 0
    """Its place among the counters, by their first lines."""
    training_starts: int = 0
    """How often any counter of training had started again by its last line."""
    misses: int = 0
    """How often it rose with no such start since the line before."""


def loop_counter(layout: Layout) -> LoopCounter | None:
    counters = [column for column in layout.columns if column.hint is Hint.COUNTER]
    counters += [layout.bar.counter] if layout.bar else []
    if not counters or layout.is_code or layout.looks_like_settings:
        return None
    column = next((c for c in counters if c.rank == EPOCH), counters[0])
    is_epoch, is_evaluation = column.rank == EPOCH, layout.split in EVALUATION
    has_objective = any(column.is_an_objective for column in layout.columns) and not layout.bar
    is_federated = layout.odd_words <= _MOST_WORDS and bool(_FEDERATED.search(column.label))
    is_a_heading = len(layout.columns) == 1 and (is_federated or not layout.odd_words)
    is_turn = column.name in _TURNS and (layout.has_measure or is_a_heading)
    may_be_outer = (
        FRACTION_RANK < (column.rank or 0) < GLOBAL_RANK
        and (is_turn or (has_objective and not layout.is_prose))
        and not (layout.bar or layout.names_a_run or layout.names_the_best)
    )
    if is_evaluation and not (is_epoch or may_be_outer):
        return None  # It counts an evaluation's batches.
    trains = has_objective or (is_epoch and not (layout.is_prose or layout.names_the_best))
    return LoopCounter(column, may_be_outer, trains and not is_evaluation, layout)


class OuterLoop:
    def __init__(self, can_read_again: Callable[[], bool]) -> None:
        """A loop is taken for one only while the lines so far can be given other steps."""
        self._can_read_again = can_read_again
        self.is_ruled_out = False
        self._name: str | None = None
        """The word that counts its turns, once it is found."""
        self._turns = self._training_starts = self._counters = 0
        self._first_inner: int | None = None
        """The `order` of the first counter of training that started again."""
        self._fallen: set[str] = set()
        self._has_epochs = self._has_local_epochs = False

    def encloses(self, counter: LoopCounter | None) -> bool:
        """Whether it starts again in most turns. One that only went back on a resume does not."""
        if counter is None or self._name in (None, counter.column.name):
            return False
        if any(
            c.name == self._name or (c.rank or 0) >= GLOBAL_RANK for c in counter.layout.columns
        ):
            return False  # Its own line tells where in the whole run it is.
        turns = max(self._turns - counter.first_turn, 1)
        return 2 * counter.starts >= turns or counter.layout.names_the_best

    def observe(self, counter: LoopCounter, numbers: list[str]) -> bool:
        """Add a line. Returns whether some counter may have proved to be an inner one."""
        if self._name is None and not self._can_read_again():
            self.is_ruled_out = True
            return False
        column, before = counter.column, counter.count
        counter.count = count = parse_whole_number(numbers[column.slot])
        has_started_since = counter.training_starts < self._training_starts
        counter.training_starts = self._training_starts
        if before is None or count is None:
            counter.first_turn = self._turns
            counter.order = self._counters = self._counters + 1
        elif count < before or (count == before and _is_a_full_bar(counter, numbers)):
            return self._note_start(counter)
        elif count > before and column.rank == EPOCH:
            self._has_epochs = True
        elif count > before and counter.may_be_outer:
            return self._note_rise(counter, is_a_turn=has_started_since and count == before + 1)
        return False

    def _note_start(self, counter: LoopCounter) -> bool:
        was_inner = self.encloses(counter)
        counter.starts += 1
        self._training_starts += counter.is_of_training
        if counter.is_of_training:
            self._fallen.add(counter.column.name)
            self._first_inner = self._first_inner or counter.order
            self._has_local_epochs |= counter.column.rank == EPOCH
        return not was_inner and self.encloses(counter)

    def _note_rise(self, counter: LoopCounter, *, is_a_turn: bool) -> bool:
        name = counter.column.name
        counter.misses += not is_a_turn
        if self._name is not None:
            self._turns += name == self._name and is_a_turn
        elif self._has_epochs and not self._has_local_epochs:
            return False  # The steps start again with the epochs.
        elif not counter.layout.has_measure and counter.order > (self._first_inner or 0):
            return False  # A heading that comes only after the training begins a further phase.
        elif is_a_turn and counter.misses <= _MOST_MISSES and name not in self._fallen:
            self._name = name
            return True
        return False


def _is_a_full_bar(counter: LoopCounter, numbers: list[str]) -> bool:
    """Through a pipe, only the last frame of each pass may be printed."""
    column = counter.column
    is_its_own = bool(counter.layout.bar) and column.rank != EPOCH and column.total_slot is not None
    return is_its_own and numbers[column.slot] == numbers[column.total_slot or 0]
