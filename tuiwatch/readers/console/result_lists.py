"""Lines of scores may list the results of folds, models, classes or settings, and make no curve."""

from collections.abc import Sequence

from tuiwatch.readers.console.layout import Column
from tuiwatch.readers.console.roles import Roles
from tuiwatch.readers.console.vocabulary import LISTED_THING, Hint
from tuiwatch.state.counters import has_counter_word

MOST_RESULTS = 4
_MOST_REPORTS = 12
"""Results that each stand among many other numbers, or under the number of their fold."""


def lists_results(roles: Roles) -> bool:
    """Whether its lines have no training between them, and are too few and too unlike for a curve.

    That shows only when the output has ended.
    """
    if not roles.context.is_final or roles.recurrence.has_seen_progress or roles.layout.is_on_a_bar:
        return False
    may_be_a_loops = fills_the_output(roles) and not _has_a_line_for_each_run(roles)
    most = MOST_RESULTS if may_be_a_loops else _MOST_REPORTS
    is_few = 1 < len(roles.rows) <= most and not (roles.counters.all or roles.counters.groups)
    return is_few and not any(roles.seen[column].takes_a_course for column in roles.values)


def lists_items(roles: Roles, measures: Sequence[Column]) -> bool:
    """Whether each row may be the score of another class, fold or query, going by its number."""
    rows = len(roles.rows)
    if rows < 2 or roles.counters.groups or any(column.is_an_objective for column in measures):
        return False
    if rows > _MOST_REPORTS and _has_a_line_for_each_run(roles):
        return True
    if any(counter.name and counter.rank is not None for counter in roles.counters.all):
        return False
    is_among_training = roles.context.has_training_loss and _alternates_with_training(roles)
    numbers = (c for c in roles.columns if c.slot < measures[0].slot and roles.seen[c].is_whole)
    return not is_among_training and any(
        (column.name or column.label)
        and not has_counter_word(column.name)
        and roles.seen[column].moves == rows - 1
        and not roles.seen[column].is_cycling
        for column in numbers
    )


def lists_things(roles: Roles) -> bool:
    """As in `weights of layer 3: mean 0.1`, where no counter says when."""
    first = roles.columns[0]
    is_named = LISTED_THING.fullmatch(first.name.rpartition(" ")[2])
    return bool(is_named) and roles.seen[first].is_whole and not roles.counters.has_named


def is_a_ranking(roles: Roles, measures: Sequence[Column]) -> bool:
    """Results are listed from the highest score down, and training takes a score up."""
    return all(
        "score" in column.name.lower() and roles.seen[column].falls >= 4 * roles.seen[column].rises
        for column in measures
    )


def fills_the_output(roles: Roles) -> bool:
    """A training loop that prints no counter prints little else."""
    return roles.recurrence.share >= 1 / 3


def _alternates_with_training(roles: Roles) -> bool:
    """Whether other lines that count or measure come in at least half of its gaps."""
    return 2 * roles.recurrence.returns >= len(roles.rows) - 1


def _has_a_line_for_each_run(roles: Roles) -> bool:
    """As under `Fold 1`, `Fold 2` and so on, where no training is printed."""
    recurrence = roles.recurrence
    is_bare = not (recurrence.has_seen_progress or roles.counters.all or roles.layout.run_number)
    return is_bare and recurrence.always_follows_a_run


def sweeps_a_setting(roles: Roles, measures: Sequence[Column]) -> bool:
    """As in `threshold 0.3 f1 0.8`, whose scores follow the threshold and not the training."""
    if roles.counters.all or any(column.is_an_objective for column in measures):
        return False
    if _alternates_with_training(roles):
        return False
    setting = roles.columns[0]
    behaviour = roles.seen[setting]
    is_named = setting.hint is Hint.SETTING and len(setting.name) > 1  # `P` may be a precision.
    is_chosen = is_named and behaviour.is_round and not behaviour.is_whole
    is_chosen |= any(column.name.endswith(f"@{setting.name}") for column in measures)
    has_moved_each_time = behaviour.moves == len(roles.rows) - 1
    return is_chosen and has_moved_each_time and behaviour.mostly_rises
