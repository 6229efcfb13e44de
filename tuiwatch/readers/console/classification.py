"""Makes a kind's reading from the roles of its columns, if it is a line of training."""

import itertools
from collections.abc import Sequence

from tuiwatch.readers.console.layout import Column, Layout
from tuiwatch.readers.console.print_period import PrintPeriod, print_period
from tuiwatch.readers.console.reading import Cadence, Reading
from tuiwatch.readers.console.result_lists import lists_results
from tuiwatch.readers.console.roles import Roles
from tuiwatch.readers.console.skeleton import SLOTS, slot_of
from tuiwatch.readers.console.training_detection import counts_progress, gives_curves
from tuiwatch.readers.console.vocabulary import TOTALS, Hint
from tuiwatch.state.counters import counter_rank, has_counter_word
from tuiwatch.state.names import EVALUATION_WORD, Split

_EPISODE_RANK = counter_rank("episode") or 0
"""Episodes, and the counters above them, are worth an axis of their own."""


def classify(roles: Roles, before: Reading) -> Reading:
    """`before` is the kind's last reading."""
    layout = roles.layout
    is_training = gives_curves(roles, gave_curves=bool(before.curves))
    values, curves = (roles.values, tuple(roles.curves())) if is_training else ([], ())
    averages = tuple(roles.averages(curves))
    counts = bool(curves or layout.bar) or counts_progress(roles)
    is_heading = layout.is_heading and not curves and not layout.bar
    split = _split(layout, values)
    still = [column for column in roles.columns if not roles.seen[column].moves]
    left_out = {column.slot for column in still} - {curve.slot for curve in curves}
    return Reading(
        curves=curves,
        step=roles.step if counts else None,
        epoch=roles.epoch if counts else None,
        step_wraps=roles.counters.step_wraps if counts else None,
        period=_period(roles) if curves else None,
        other_counters=tuple(
            c for c in roles.columns if c.name and c.rank and c not in roles.counters.all
        ),
        name_slots=tuple(sorted({slot_of(s) for c in curves for s in SLOTS.findall(c.name)})),
        totals=tuple(column for column in still if column.hint in TOTALS),
        epoch_length=roles.counters.epoch_length,
        averages=Reading(curves=averages) if averages else None,
        bar=layout.bar,
        opens_bar=layout.opens_bar,
        continues_bar=layout.continues_bar,
        cadence=_cadence(roles) if curves else "",
        split=split if counts or is_heading else None,
        is_once_an_epoch=bool(curves) and _is_once_an_epoch(roles),
        is_heading=is_heading,
        is_remark=counts and not curves and layout.is_prose,
        may_be_an_amount=counts and not curves and _may_be_an_amount(roles),
        is_an_entry=counts and not curves and layout.is_an_entry,
        may_point_back=counts and _may_point_back(roles),
        recurs=is_heading and roles.recurrence.returns > 0 and not _states_a_size(roles),
        counts_own_batches=_counts_own_batches(roles, split),
        may_number_its_results=bool(curves) and _may_number_its_results(roles),
        lists_results=bool(curves) and lists_results(roles),
        may_be_settings=bool(curves) and not (layout.has_measure or roles.counters.all),
        watched=tuple(sorted(left_out)) if curves and not layout.bar else (),
    )


def _split(layout: Layout, values: Sequence[Column]) -> Split | None:
    """A line that has an evaluation's values beside others is one of training."""
    telling = [column for column in values if column.hint is not Hint.BOOKKEEPING]
    splits = [column.stated_split for column in telling] or [layout.split]
    return "training" if "training" in splits or (None in splits and any(splits)) else splits[0]


def _states_a_size(roles: Roles) -> bool:
    """As `test 10204` does, each time that the data is loaded."""
    if len(roles.columns) != 1 or not EVALUATION_WORD.fullmatch(roles.columns[0].name):
        return False
    behaviour = roles.seen[roles.columns[0]]
    return behaviour.is_whole and not behaviour.moves


def _period(roles: Roles) -> PrintPeriod | None:
    step, epoch = roles.step, roles.epoch
    if not (step and epoch and roles.counters.step_wraps) or step.total_slot is not None:
        return None
    epochs, counts = roles.seen[epoch], roles.seen[step]
    are_whole = epochs.is_whole and counts.is_whole
    return print_period(epochs.values, counts.values) if are_whole else None


def _may_be_an_amount(roles: Roles) -> bool:
    """Only its behaviour has made it a counter, and a buffer's size rises evenly too."""
    step = roles.step
    if roles.layout.bar or step is None or step.rank is not None or has_counter_word(step.name):
        return False
    return roles.seen[step].stride > 1


def _may_point_back(roles: Roles) -> bool:
    """A single result stays at the step that it names, unless it would join a curve there."""
    if not roles.layout.names_the_best or _keeps_time(roles):
        return False
    return len(roles.rows) > 1 or not roles.values or any(map(roles.is_known, roles.values))


def _keeps_time(roles: Roles) -> bool:
    counters, changes = (roles.seen[counter] for counter in roles.counters.all), len(roles.rows) - 1
    return any(each.moves == changes and each.mostly_rises for each in counters)


def _is_once_an_epoch(roles: Roles) -> bool:
    if roles.epoch is None or roles.step is not None:
        return False
    return roles.seen[roles.epoch].moves == len(roles.rows) - 1


def _cadence(roles: Roles) -> Cadence:
    epochs, rows = roles.seen[roles.epoch] if roles.epoch else None, len(roles.rows)
    if roles.step and epochs and epochs.stride == 1 and 2 <= epochs.moves == rows - 1:
        return "summary"
    if roles.step or any((column.rank or 0) > 2 for column in roles.columns):
        return "step"
    return "epoch" if roles.epoch else ""


def _counts_own_batches(roles: Roles, split: Split | None) -> bool | None:
    """An evaluation's batches come in bursts, and the training step comes between training."""
    if split in (None, "training") or roles.step is None or roles.layout.bar or len(roles.rows) < 3:
        return None
    step, returns = roles.seen[roles.step], roles.recurrence.returns
    if roles.epoch and not step.moves and roles.seen[roles.epoch].moves == len(roles.rows) - 1:
        return False  # One line for each epoch, at its last training batch.
    if step.moves >= 2 and not step.falls and returns >= step.moves:
        return False
    if _counts_rounds(roles, roles.step):
        return False
    return True if 0 < 2 * returns < step.rises and step.falls else None


def _may_number_its_results(roles: Roles) -> bool:
    step = roles.step
    if step is None or roles.epoch or roles.layout.bar or roles.has_objective:
        return False
    is_below_episodes = (step.rank or 0) < _EPISODE_RANK
    return roles.has_measure and is_below_episodes and roles.seen[step].counts_by_ones


def _counts_rounds(roles: Roles, counter: Column) -> bool:
    """As boosting does, fold after fold. Each starts at its worst, and so undoes some progress."""
    is_bare = counter.name in ("", "round") and counter.total_slot is None and not roles.epoch
    if not (is_bare and roles.values and roles.seen[counter].falls):
        return False
    counts, values = roles.seen[counter].values, roles.seen[roles.values[0]].values
    starts = [at for at in range(1, len(counts)) if counts[at] < counts[at - 1]]
    passes = [values[a:b] for a, b in itertools.pairwise([0, *starts, len(values)])]
    return any(
        all(each[0] == worst(each) for each in passes)
        and any(values[at] == worst(values[at - 1 : at + 1]) for at in starts)
        for worst in (min, max)
    )
