"""Picks the step, the epoch and the group labels among the columns of a kind of line or row.

Names are a prior, which decides while there is one row. After that, behaviour overrules them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tuiwatch.readers.behaviour import Behaviour
from tuiwatch.state.counters import EPOCH, FRACTION_RANK, counter_rank

MAX_CANDIDATES = 32
"""Each is compared with every other, so a caller offers only the first so many."""

_ROWS_FOR_A_CONSTANT = 3
_LONGEST_EPOCH_STRIDE = 5
_PLURAL_RANK = counter_rank("steps")


@dataclass(frozen=True, slots=True, eq=False)
class Candidate:
    """A column that may count or label."""

    behaviour: Behaviour
    rank: int | None
    """What its name says, as `counter_rank` does. None if the name is not a counter's."""
    has_total: bool = False
    is_leading: bool = False
    """Whether it stands before the values, where counters and labels usually do."""
    has_counter_word: bool = False
    """As `batch_id` does, which is no counter's whole name."""


class Choice(NamedTuple):
    step: Candidate | None
    epoch: Candidate | None
    groups: tuple[Candidate, ...]
    step_wraps: bool | None
    """Whether the step starts again with each epoch. None until an epoch has ended."""


def choose_counters(candidates: Sequence[Candidate]) -> Choice:
    named = [c for c in candidates if c.rank is not None]
    named = [c for c in named if c.has_total or not c.behaviour.is_erratic]
    epoch = next((c for c in named if c.rank == EPOCH and not _is_an_amount(c, named)), None)
    counters = [c for c in named if c.rank != EPOCH and c.behaviour.is_whole]
    counters = [c for c in counters if not _is_stuck(c, named)]
    if any(c.rank for c in counters):  # A launcher may put each rank's number before its lines.
        counters = [c for c in counters if c.rank or not c.behaviour.falls]
    unnamed = [c for c in candidates if c.rank is None and c.behaviour.is_whole]
    groups = [c for c in unnamed if _is_group(c, named or unnamed)]
    regular = [c for c in unnamed if c.behaviour.is_regular and c not in groups]
    step = _finest(counters) or _discovered_step(regular, epoch)
    if step and epoch is None and (finer := _finer_than(step, regular)):
        step, epoch = finer, step  # As in `[1/40] 300`.
    if step and epoch and _has_epochs_within(step, epoch):
        step, epoch = epoch, step
    elif step and epoch is None:
        outer = [c for c in [*counters, *unnamed] if c is not step and c.is_leading]
        epoch = next((c for c in outer if _encloses(c, step)), None)
    groups = [group for group in groups if group is not epoch]
    return Choice(step, epoch, tuple(groups), _wraps(step, epoch))


def _is_stuck(counter: Candidate, named: Sequence[Candidate]) -> bool:
    """Whether it is a length, as `batches: 400` is on a line for each epoch."""
    behaviour = counter.behaviour
    if counter.has_total:
        return False
    if behaviour.moves:  # Each training in the output may have a length of its own.
        is_rare = any(4 * behaviour.moves < other.behaviour.moves for other in named)
        return is_rare and counter.rank == _PLURAL_RANK and not behaviour.is_regular
    others_moved = any(other.behaviour.moves >= _ROWS_FOR_A_CONSTANT - 1 for other in named)
    return others_moved or len(behaviour.values) > _ROWS_FOR_A_CONSTANT**2


def _is_an_amount(epoch: Candidate, named: Sequence[Candidate]) -> bool:
    """As in `iter 7 reward 2.1 (9ep)`: it follows the values, and wavers while a step runs on."""
    rises = len(epoch.behaviour.values) - 1
    runs_on = any(other.behaviour.rises == rises for other in named)
    return runs_on and not epoch.is_leading and epoch.behaviour.falls >= 2


def _is_group(column: Candidate, counters: Sequence[Candidate]) -> bool:
    """Whether it says whose values these are: it cycles while the counters stand still."""
    behaviour = column.behaviour
    others = [c.behaviour for c in counters if c is not column and _runs_on(c.behaviour)]
    others += [c.behaviour for c in counters if c is not column and c.rank is not None]
    may_count = column.has_counter_word or min(behaviour.values) <= 1
    counts_batches = behaviour.stride > 1 and behaviour.is_regular and may_count
    return (
        column.is_leading
        and behaviour.is_cycling
        and not counts_batches
        and behaviour.moves_without(others)
    )


def _runs_on(behaviour: Behaviour) -> bool:
    return not (behaviour.is_cycling or behaviour.is_erratic)


def _finest(counters: Sequence[Candidate]) -> Candidate | None:
    """Of those that move most often, one that never starts again; then the best name."""
    most = max((c.behaviour.moves for c in counters), default=0)
    finest = [c for c in counters if most < 2 or 3 * c.behaviour.moves > 2 * most]
    # A counter of the whole run rises by at least as much as one that starts again.
    widest = max((c.behaviour.stride for c in finest if c.behaviour.falls), default=0)
    finest = [c for c in finest if c.behaviour.falls or 2 * c.behaviour.stride >= widest]
    return max(finest, key=lambda c: (not c.behaviour.falls, c.rank or 0), default=None)


def _finer_than(step: Candidate, regular: Sequence[Candidate]) -> Candidate | None:
    """A leading column that counts on through the rows where a mere fraction or index stands."""
    rows = len(step.behaviour.values)
    if step.rank not in (0, FRACTION_RANK) or 2 * step.behaviour.moves >= rows - 1:
        return None
    return next((c for c in regular if c.is_leading and c.behaviour.moves == rows - 1), None)


def _discovered_step(regular: Sequence[Candidate], epoch: Candidate | None) -> Candidate | None:
    if epoch and epoch.behaviour.is_whole:
        # What only moves with the epoch, such as the samples seen, is no finer a step.
        regular = [c for c in regular if c.behaviour.moves_without([epoch.behaviour])]
    leading = [c for c in regular if c.is_leading] or regular
    return max(leading, key=lambda c: c.behaviour.moves, default=None)


def _has_epochs_within(step: Candidate, epoch: Candidate) -> bool:
    """As a round has local epochs. A step that runs on through the folds is not the slower one."""
    inner, outer = epoch.behaviour, step.behaviour
    return inner.is_whole and outer.moves < inner.moves and inner.wraps_with(outer)


def _encloses(outer: Candidate, step: Candidate) -> bool:
    behaviour = outer.behaviour
    is_slower = 0 < behaviour.moves <= step.behaviour.moves and not behaviour.is_erratic
    return (
        is_slower
        and behaviour.stride <= _LONGEST_EPOCH_STRIDE
        and step.behaviour.wraps_with(behaviour)
    )


def _wraps(step: Candidate | None, epoch: Candidate | None) -> bool | None:
    if not (step and epoch and epoch.behaviour.rises):
        return None
    if step.behaviour.wraps_with(epoch.behaviour) or not step.behaviour.moves:
        return True
    return False if epoch.behaviour.rises >= 2 else None
