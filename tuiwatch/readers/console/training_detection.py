"""Whether a kind of line is one of training. Settings, code and prose look much the same.

A wrong curve is worse than none. The less a line's words say, the more its numbers have to show.
"""

import re
from collections.abc import Sequence

from tuiwatch.readers.behaviour import Behaviour
from tuiwatch.readers.console.layout import Column
from tuiwatch.readers.console.result_lists import (
    MOST_RESULTS,
    fills_the_output,
    is_a_ranking,
    lists_items,
    lists_things,
    sweeps_a_setting,
)
from tuiwatch.readers.console.roles import Roles
from tuiwatch.readers.console.vocabulary import EVALUATION, MEASURES, PROGRESS, TOTALS, Hint
from tuiwatch.state.counters import has_counter_word
from tuiwatch.state.names import EVALUATION_WORD, describe, is_learning_rate, is_measure

_ROWS_WITHOUT_ANY_COUNTER = 8
_RISES_FOR_A_PERIOD = 15
_TRAINING_COUNTER = re.compile(r"(?i)step|iter|epoch")
"""Beside such a counter, a speed is worth a curve even if the job prints no loss."""


def gives_curves(roles: Roles, *, gave_curves: bool) -> bool:
    """With `gave_curves`, a trend that has shown once need not show again."""
    layout = roles.layout
    if layout.is_on_a_bar or not roles.values:
        return bool(roles.values)
    if layout.is_a_row_by_split and not roles.recurrence.has_seen_progress:
        return False  # Such tables also describe the data, and compare models.
    if layout.is_an_entry and roles.step and all(map(roles.is_known, roles.values)):
        return False  # It is from a history of what other lines have printed.
    if announced := [column for column in roles.values if column.hint is Hint.ANNOUNCED]:
        # The first message may be worded otherwise, since it has no earlier value to name.
        has_moved = any(roles.seen[c].moves >= 2 or roles.is_known(c) for c in announced)
        return has_moved and not layout.is_code
    if measures := [column for column in roles.values if _is_measure(roles, column)]:
        return _measures_are_training(roles, measures, gave_curves=gave_curves)
    if layout.is_code and not _is_periodic(roles):
        return False
    return _unknown_values_are_training(roles, gave_curves=gave_curves)


def counts_progress(roles: Roles) -> bool:
    """Whether a line without curves tells the step or the epoch, and is no setting or list."""
    returns = roles.recurrence.returns
    layout, counter = roles.layout, roles.step or roles.epoch
    if counter is None or layout.is_code:
        return False
    if layout.split in EVALUATION:
        return bool(counter.name) or (counter.total_slot is not None and not layout.is_prose)
    behaviour, is_named = roles.seen[counter], bool(counter.name or roles.epoch)
    keeps_time = behaviour.is_regular and returns >= 2
    if not is_named:
        return keeps_time and _numbers_the_losses(roles, counter)
    if counter.rank is None:
        is_alone = not layout.is_prose and len(layout.columns) == 1
        is_alone &= not roles.context.names_its_steps
        return keeps_time and (is_alone or has_counter_word(counter.name))
    if layout.is_prose or layout.looks_like_settings or 0 <= counter.rank <= 2:
        return keeps_time
    # Before it has risen, `step 5/100` and `step: 0` may count, but `step: 500` may be a setting.
    may_count = counter.total_slot is not None or behaviour.values[0] <= 1 or not counter.has_sign
    has_odd_value = any(c.hint is Hint.UNKNOWN and not b.is_whole for c, b in roles.seen.items())
    return behaviour.rises > 0 or (may_count and not has_odd_value and returns < 2)


def _numbers_the_losses(roles: Roles, counter: Column) -> bool:
    """As `-- 10/95 --` does above each loss, where no other line counts as finely."""
    layout, recurrence, counts = roles.layout, roles.recurrence, roles.seen[counter]
    says_progress = not layout.is_prose and bool(PROGRESS.search(counter.label))
    if len(layout.columns) > 1 or (layout.odd_words and not says_progress):
        return False
    if roles.context.names_its_steps or not recurrence.is_from_the_start:
        return False
    if counter.total_slot is None:  # A clock and the memory in use rise evenly too.
        is_one_count = counts.values[0] <= counts.stride
    else:  # An evaluation's batches have another total.
        is_one_count = not roles.behaviour_at(counter.total_slot).moves
    falls_with_epochs = counts.falls <= recurrence.gaps_with_a_counter
    return is_one_count and falls_with_epochs and 2 * recurrence.gaps_with_a_loss >= len(roles.rows)


def _is_measure(roles: Roles, column: Column) -> bool:
    behaviour = roles.seen[column]
    if column.hint in MEASURES:  # `0% packet loss` is none.
        return roles.counters.has_named or not behaviour.is_whole or len(set(behaviour.values)) > 3
    if column.listed_after is not None and is_measure(column.name):
        return not behaviour.is_whole
    if _is_an_evaluations_result(roles, column):
        return True
    is_only_a_split = column.name != "" and describe(column.name).quantity == ""
    has_counter = roles.counters.has_named or roles.counters.rises >= 2
    has_counter |= roles.context.counts and roles.recurrence.returns >= 2 and behaviour.moves >= 2
    return is_only_a_split and has_counter and not behaviour.is_whole


def _is_an_evaluations_result(roles: Roles, column: Column) -> bool:
    """As `validation hit rate: 0.9` after each epoch, which may take only a few values."""
    behaviour = roles.seen[column]
    is_named = column.hint is Hint.UNKNOWN and bool(EVALUATION_WORD.match(column.name))
    is_in_step = roles.context.trains and roles.recurrence.returns >= MOST_RESULTS
    return is_named and is_in_step and behaviour.moves >= 2 and not behaviour.is_whole


def _measures_are_training(roles: Roles, measures: Sequence[Column], *, gave_curves: bool) -> bool:
    returns = roles.recurrence.returns
    context, layout, rises = roles.context, roles.layout, roles.counters.rises
    moves = max(roles.seen[column].moves for column in measures)
    if _are_unrelated_scores(roles, measures, gave_curves=gave_curves):
        return False
    if moves >= _ROWS_WITHOUT_ANY_COUNTER // 2:  # One that never moves does not vouch for others.
        measures = [column for column in measures if roles.seen[column].moves]
    is_clear = any(column.hint is Hint.MEASURE for column in measures)
    has_decimals = any(not roles.seen[column].is_whole for column in measures)
    if layout.is_code:
        return rises >= 2 and moves >= 2
    if is_clear and has_decimals and _stands_under_evaluation(roles, moves):
        return True
    if layout.looks_like_settings:
        is_in_step = returns >= 2 or (is_clear and moves >= 4)
        is_a_result = (is_in_step and moves >= 2) or _reports_an_evaluation(roles)
        return rises >= 1 or (is_a_result and has_decimals)
    if layout.is_prose and not has_decimals:  # Generated text is full of whole numbers.
        return any(roles.seen[counter].is_regular for counter in roles.counters.all)
    if roles.counters.has_named or _is_familiar(roles):
        return is_clear or has_decimals or rises >= 1
    is_result = any(c.stated_split in EVALUATION or (c.stated_split and is_clear) for c in measures)
    if is_result and has_decimals and (context.trains or context.is_final):
        return True
    if rises >= 2:
        return is_clear or has_decimals
    if is_clear and (moves >= (2 if layout.is_prose else 1) or returns >= 2):
        return True
    if is_a_ranking(roles, measures):
        return False
    if returns >= 2 and (context.trains or context.counts):
        return moves >= (5 if layout.is_prose else 2)
    return _has_trend(roles, measures)


def _are_unrelated_scores(roles: Roles, measures: Sequence[Column], *, gave_curves: bool) -> bool:
    if sweeps_a_setting(roles, measures):
        return True
    if not lists_items(roles, measures):
        return False
    has_proved = gave_curves and len(roles.rows) > 2 * _ROWS_WITHOUT_ANY_COUNTER
    return not (has_proved or any(roles.seen[column].takes_a_course for column in measures))


def _stands_under_evaluation(roles: Roles, moves: int) -> bool:
    """A relaunch prints its settings after some training too, but just as it did before."""
    headed = roles.recurrence.headed_as_evaluation
    return not roles.layout.is_prose and headed > 0 and (moves > 0 or headed >= len(roles.rows))


def _reports_an_evaluation(roles: Roles) -> bool:
    """As `Test: loss = 0.5, acc = 0.9` does, if it first comes after some training."""
    are_results = all(
        column.stated_split in EVALUATION and (column.hint in MEASURES or behaviour.is_whole)
        for column, behaviour in roles.seen.items()
    )
    return are_results and roles.context.trains and not roles.recurrence.is_from_the_start


def _unknown_values_are_training(roles: Roles, *, gave_curves: bool) -> bool:
    returns = roles.recurrence.returns
    context, layout, seen = roles.context, roles.layout, roles.seen
    moving = [column for column in roles.values if seen[column].moves >= 2]
    with_decimals = [column for column in moving if not seen[column].is_whole]
    # Any program has times, sizes and counts. These are the values that may be more.
    telling = [c for c in moving if c.hint in (Hint.UNKNOWN, Hint.ELEMENT, Hint.COUNTER)]
    telling = [column for column in telling if not seen[column].is_regular]
    has_telling_decimals = any(not seen[column].is_whole for column in telling)
    counts_steps = any(_TRAINING_COUNTER.search(counter.name) for counter in roles.counters.all)
    if not (context.trains or counts_steps) and all(c.is_time_or_size for c in roles.values):
        return False
    if _is_familiar(roles) and not layout.is_prose:
        return True
    if roles.counters.has_named and roles.counters.rises >= 2:
        is_spelled_out = any(counter.name for counter in roles.counters.all)
        if is_spelled_out and not layout.is_prose:
            return bool(with_decimals or (telling and len(roles.rows) >= 5))
        if is_spelled_out or not layout.is_prose:
            return has_telling_decimals
    if layout.is_prose or (roles.is_a_lone_number and _is_mostly_whole(roles)):
        return False
    if roles.is_a_lone_number and layout.has_gradient and not context.has_training_loss:
        return bool(with_decimals)
    if roles.is_a_lone_number and context.has_known_words:
        # As `print(loss)` gives in each epoch. A clock has a trend too, but never falls.
        is_in_step = len(roles.rows) >= _ROWS_WITHOUT_ANY_COUNTER and 2 * returns >= len(roles.rows)
        falling = [column for column in with_decimals if seen[column].falls]
        return is_in_step and bool(falling) and (gave_curves or _has_trend(roles, falling))
    if roles.is_a_lone_number and _is_measured_each_epoch(roles, with_decimals):
        return True
    if roles.counters.is_a_row_of_numbers and context.has_known_words:
        may_be_loss = not (context.has_training_loss or _numbers_its_rows(roles))
        return may_be_loss and (gave_curves or _has_trend(roles, with_decimals))
    has_company = context.trains or (context.counts and has_telling_decimals)
    is_configuration = layout.looks_like_settings or any(c.hint in TOTALS for c in roles.columns)
    if (
        has_company
        and (roles.recurrence.has_seen_progress or gave_curves or _learns(roles, with_decimals))
        and (not is_configuration or _learns(roles, with_decimals))
        and returns >= 2
        and any(_is_varied(roles, c) for c in with_decimals)
    ):
        return roles.step is None or roles.counters.step_wraps is None
    if context.has_known_words or _numbers_its_rows(roles) or lists_things(roles):
        return False
    return _learns_without_any_word(roles, telling, gave_curves)


def _is_measured_each_epoch(roles: Roles, columns: Sequence[Column]) -> bool:
    """Where only the epochs have a name, a number after each is their result, or else a clock."""
    is_in_step = roles.context.counts and 2 * (roles.recurrence.returns + 1) >= len(roles.rows)
    return is_in_step and any(3 * roles.seen[c].falls > roles.seen[c].moves for c in columns)


def _numbers_its_rows(roles: Roles) -> bool:
    """Tables and histograms count from the start again, as steps do, but under no epoch."""
    falls = roles.seen[roles.step].falls if roles.step else 0
    return falls >= 2 and not (
        roles.epoch or (roles.context.counts and roles.recurrence.returns == falls)
    )


def _learns_without_any_word(roles: Roles, telling: Sequence[Column], gave_curves: bool) -> bool:
    """Nothing in the whole output names a measure, so only the numbers can tell."""
    step, seen = roles.step, roles.seen
    # Of the many numbers that a solver or a simulation prints, some are sure to drift.
    is_plain = fills_the_output(roles) and not roles.layout.odd_words
    is_plain &= len(roles.rows) >= _ROWS_WITHOUT_ANY_COUNTER
    is_sorted = any(each.is_whole and each.falls >= 2 and not each.rises for each in seen.values())
    if not (roles.counters.rises >= 2 or (is_plain and not (is_sorted or roles.counters.groups))):
        return False
    # Any program counts what it has done so far.
    telling = [column for column in telling if not _may_be_a_tally(seen[column])]
    has_step_and_name = step is not None and any(column.name for column in telling)
    if has_step_and_name and _is_periodic(roles):
        return True
    if not (has_step_and_name or _is_periodic(roles)):
        telling = [column for column in telling if not seen[column].is_whole]
    # A run may be too short for a trend. Then its value has to fall at every step.
    only_falls = step is not None and any(
        seen[c].falls == len(roles.rows) - 1 >= 3 and not seen[c].is_whole for c in telling
    )
    has_proved = gave_curves and step is not None
    return bool(telling) and (has_proved or only_falls or _has_trend(roles, telling))


def _may_be_a_tally(behaviour: Behaviour) -> bool:
    return behaviour.is_whole and not behaviour.falls and behaviour.values[0] >= 0


def _is_mostly_whole(roles: Roles) -> bool:
    """Lone numbers of all origins are one kind. Counts and ids outnumber the odd fraction."""
    values = roles.seen[roles.columns[0]].values
    return 2 * sum(value.is_integer() for value in values) > len(values)


def _is_varied(roles: Roles, column: Column) -> bool:
    """Settings that are printed for each of several runs take the same few values."""
    behaviour, rows = roles.seen[column], len(roles.rows)
    is_varied = 2 * len(set(behaviour.values)) > min(rows, 16) and 2 * behaviour.moves >= rows - 1
    return bool(column.name) and (is_varied or is_learning_rate(column.name))


def _learns(roles: Roles, measures: Sequence[Column]) -> bool:
    """No settings are printed so often, with a measure that takes a course."""
    with_decimals = [column for column in measures if not roles.seen[column].is_whole]
    return len(roles.rows) >= _ROWS_WITHOUT_ANY_COUNTER and _has_trend(roles, with_decimals)


def _has_trend(roles: Roles, columns: Sequence[Column]) -> bool:
    return any(roles.seen[column].has_trend for column in columns)


def _is_periodic(roles: Roles) -> bool:
    """A line after every 100 or 1,000 of something is how training is usually logged."""
    has_risen = roles.counters.rises >= _RISES_FOR_A_PERIOD
    return roles.step is not None and has_risen and roles.seen[roles.step].stride % 10 == 0


def _is_familiar(roles: Roles) -> bool:
    """Whether it is a rare variant of a line that gives curves."""
    telling = [column for column in roles.values if column.hint is not Hint.BOOKKEEPING]
    known = sum(map(roles.is_known, telling))
    return known >= (1 if roles.counters.has_named else 2) and 2 * known >= len(telling)
