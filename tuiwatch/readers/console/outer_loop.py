"""Finds a loop around the epochs or steps whose counter stands on other lines.

Rounds of local epochs and episodes of steps are printed so. The inner counter then starts again
in every turn of the loop, and that begins no attempt.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from tuiwatch.readers.console.layout import Column, Layout
from tuiwatch.readers.console.reading import Cadence, Reading, parse_whole_number
from tuiwatch.readers.console.roles import is_an_objective
from tuiwatch.readers.console.vocabulary import EVALUATION
from tuiwatch.state.counters import EPOCH, FRACTION_RANK, GLOBAL_RANK

_MOST_MISSES = 1
"""A heading's second turn begins before the inner counter has started again."""


@dataclass(slots=True)
class LoopCounter:
    """A counter of one kind of line, and where it stood last."""

    column: Column
    may_be_inner: bool
    may_be_outer: bool
    count: int | None = None
    inner_starts: int = 0
    """How often any inner counter had started again by its last line."""
    misses: int = 0
    """How often it rose with no such start since the line before."""


def loop_counter(layout: Layout) -> LoopCounter | None:
    """The line's coarsest counter, if that may count the turns of a loop."""
    counters = [column for column in layout.columns if column.rank is not None]
    if not counters or layout.is_code or layout.looks_like_settings:
        return None
    column = next((c for c in counters if c.rank == EPOCH), counters[0])
    trains = any(map(is_an_objective, layout.columns)) and not layout.bar
    is_epoch = column.rank == EPOCH
    may_be_inner = layout.split not in EVALUATION and (trains or (is_epoch and not layout.is_prose))
    may_be_outer = FRACTION_RANK < (column.rank or 0) < GLOBAL_RANK and not layout.bar
    return LoopCounter(column, may_be_inner, may_be_outer) if may_be_inner or may_be_outer else None


class OuterLoop:
    def __init__(self) -> None:
        self.name: str | None = None
        """The word that counts its turns, once it is found."""
        self._inner_starts = 0
        self._fallen: set[str] = set()

    def observe(self, counter: LoopCounter, numbers: list[str]) -> bool:
        """Returns whether this line proves the loop."""
        column, before = counter.column, counter.count
        counter.count = count = parse_whole_number(numbers[column.slot])
        has_started_again = counter.inner_starts < self._inner_starts
        counter.inner_starts = self._inner_starts
        if before is None or count is None or count == before:
            return False
        if count < before:
            self._fallen.add(column.name)
            self._inner_starts += counter.may_be_inner
            return False
        counter.misses += not has_started_again
        is_a_turn = has_started_again and count == before + 1 and counter.misses <= _MOST_MISSES
        if is_a_turn and counter.may_be_outer and column.name not in self._fallen:
            self.name = column.name
        return self.name is not None

    def recast(self, reading: Reading, others: Iterable[Reading]) -> Reading:
        """The loop's turns become the epochs, and the finest counter within them the step."""
        step, epoch = reading.step, reading.epoch
        if not (step or epoch) or (epoch and epoch.name == self.name):
            return reading
        if step and step.name == self.name:
            cadence: Cadence = "epoch" if reading.curves else ""
            return replace(reading, step=None, epoch=step, step_wraps=None, cadence=cadence)
        if step or any(map(self._has_inner_step, others)):
            return replace(reading, epoch=None, local_epoch=epoch, is_in_a_loop=True)
        cadence = "step" if reading.curves else ""
        return replace(reading, step=epoch, epoch=None, cadence=cadence, is_in_a_loop=True)

    def _has_inner_step(self, reading: Reading) -> bool:
        step, trains = reading.step, bool(reading.curves) and reading.split not in EVALUATION
        return trains and step is not None and step.rank != EPOCH and step.name != self.name
