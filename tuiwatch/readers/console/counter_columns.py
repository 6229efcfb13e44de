"""Which columns of a kind of line are its step, its epoch and the labels of its groups."""

import itertools
from collections.abc import Iterator

from tuiwatch.readers.behaviour import MOST_GROUPS, Behaviour
from tuiwatch.readers.console.layout import Column
from tuiwatch.readers.console.sample import Sample
from tuiwatch.readers.console.vocabulary import (
    EPOCH_LENGTH,
    EVALUATION,
    LISTED_THING,
    MEASURES,
    STEPS,
    Hint,
)
from tuiwatch.readers.counter_choice import MAX_CANDIDATES, Candidate, choose_counters
from tuiwatch.state.counters import (
    EPOCH,
    FRACTION_RANK,
    counter_rank,
    has_counter_word,
    is_run_label,
)
from tuiwatch.state.names import describe, is_learning_rate

_RISES_WITHOUT_WORDS = 10
_SHARE_ROUNDING = 0.006


class CounterColumns:
    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self.step, self.epoch, self.groups, self.step_wraps = _choose(sample)
        self.all = [counter for counter in (self.step, self.epoch) if counter]
        self.epoch_length = next(filter(self._may_be_an_epochs_length, sample.columns), None)

    @property
    def has_named(self) -> bool:
        """Whether its words, or a fraction, say that it counts."""
        return any(counter.rank is not None for counter in self.all)

    @property
    def rises(self) -> int:
        return max((self._sample.seen[counter].rises for counter in self.all), default=0)

    @property
    def is_a_row_of_numbers(self) -> bool:
        """Whether it has no word at all, and a step that has kept time for a while."""
        layout = self._sample.layout
        if layout.bar or any(column.name or column.label for column in layout.columns):
            return False
        is_steady = self.step is not None and self._sample.seen[self.step].is_regular
        return is_steady and self.rises >= _RISES_WITHOUT_WORDS

    def _may_be_an_epochs_length(self, column: Column) -> bool:
        """As in `steps per epoch: 183`, or in `Epoch: 3, Steps: 183` below an epoch's batches."""
        sample, behaviour = self._sample, self._sample.seen[column]
        if column in self.all or column.total_slot is not None or column.split in EVALUATION:
            return False
        if EPOCH_LENGTH.search(column.name):
            return behaviour.is_whole
        is_a_summary = self.epoch and not self.step and not _has_a_reward(sample)
        is_steady = behaviour.is_whole and 4 * behaviour.moves < len(sample.rows)
        return bool(is_a_summary and is_steady and STEPS.fullmatch(column.name))


def _has_a_reward(sample: Sample) -> bool:
    """Beside one, `steps` is an episode's length, which is worth a curve."""
    return any(describe(column.name).kind == "reward" for column in sample.columns)


def _choose(sample: Sample) -> tuple[Column | None, Column | None, list[Column], bool | None]:
    candidates = dict(itertools.islice(_candidates(sample), MAX_CANDIDATES))
    choice = choose_counters(list(candidates))
    step, epoch = (candidates[c] if c else None for c in (choice.step, choice.epoch))
    if bar := sample.layout.bar:
        return bar.counter, epoch if epoch and epoch.rank else None, [], None
    if step and (LISTED_THING.fullmatch(step.name) or sample.is_a_score(step, epoch)):
        step = None
    if step and (_is_a_tally(sample, step) or _is_an_epochs_remark(sample, step, epoch)):
        step = None
    if step and epoch and sample.context.has_bar and _is_an_amount_so_far(sample, step, epoch):
        step = None
    if step and epoch is None and _stands_still_through_epochs(sample, step):
        step = None
    if step and epoch is None and _only_ends_evaluations(sample, step):
        step = None
    if step and epoch is None and step.name in sample.context.epoch_names:
        step, epoch = None, step
    groups = [candidates[group] for group in choice.groups]
    return step, epoch, groups or _setting_in_turn(sample, step, epoch), choice.step_wraps


def _setting_in_turn(sample: Sample, *counters: Column | None) -> list[Column]:
    """As in `eps=0.1 acc 0.9`, printed for the same few values while the counters stand still."""
    others = [column for column in sample.columns if column not in counters]
    if not any(column.hint in MEASURES for column in others[1:]):
        return []
    first = others[0]
    may_be_chosen = first.name and not (first.is_an_objective or is_learning_rate(first.name))
    if not may_be_chosen or first.rank is not None or sample.seen[first].is_whole:
        return []
    turns = Behaviour(sample.seen[first].values, is_whole=True)
    comes_round = turns.is_cycling and turns.moves == len(sample.rows) - 1
    is_chosen = comes_round and len(sample.rows) >= 2 * len(set(turns.values))
    standing = [sample.seen[counter] for counter in counters if counter]
    return [first] if is_chosen and turns.moves_without(standing) else []


def _candidates(sample: Sample) -> Iterator[tuple[Candidate, Column]]:
    for column in sample.columns:
        if column.rank == FRACTION_RANK and _numbers_trainings(sample, column):
            continue
        behaviour, rank = sample.seen[column], column.rank
        if column.hint is Hint.TOTAL_STEPS and behaviour.rises:  # Such as `total_timesteps`.
            rank = counter_rank(column.name) or counter_rank("steps")
        elif column.hint is Hint.TOTAL_EPOCHS and _counts_finished_epochs(sample, column):
            rank = EPOCH
        if rank == 0 and _numbers_classes(sample, behaviour):
            yield Candidate(behaviour, None, is_leading=True), column
        elif rank is not None or _may_count_unannounced(sample, column):
            has_total, is_leading = _has_steady_total(sample, column), column in sample.leading
            has_word = has_counter_word(column.name)
            yield Candidate(behaviour, rank, has_total, is_leading, has_word), column


def _numbers_trainings(sample: Sample, fraction: Column) -> bool:
    """As in `Fold 2/5 epoch 3`, or in `Task 2/3 epoch 3`, which is slower than its epoch."""
    layout = sample.layout
    others = [c for c in sample.columns if c.rank is not None and c is not fraction]
    if layout.run_number and layout.run_number.slot == fraction.slot:
        return bool(others or layout.bar) or sample.context.has_counters
    epoch = next((c for c in others if c.rank == EPOCH and c.slot > fraction.slot), None)
    counts = sample.seen[fraction]
    if epoch is None or fraction.total_slot is None or sample.seen[epoch].moves <= counts.moves:
        return False
    return not _is_always_full(sample, fraction)  # `50/50` ends each.


def _is_always_full(sample: Sample, counter: Column) -> bool:
    slot = counter.total_slot
    return slot is not None and sample.seen[counter].values == sample.behaviour_at(slot).values


def _counts_finished_epochs(sample: Sample, column: Column) -> bool:
    """As in `loss after 3 epochs`, unless that number stands still, as a setting does."""
    behaviour = sample.seen[column]
    is_steady = behaviour.is_regular and 4 * behaviour.moves >= 3 * (len(sample.rows) - 1)
    return is_steady and sample.has_measure and not column.has_sign


def _numbers_classes(sample: Sample, index: Behaviour) -> bool:
    """As in `2: acc 0.9`, in a block for each epoch, where other lines have the loss."""
    return index.is_cycling and sample.context.has_training_loss and not sample.has_objective


def _may_count_unannounced(sample: Sample, column: Column) -> bool:
    behaviour = sample.seen[column]
    if column.slot in sample.named_by and column.hint in MEASURES:  # As in `loss[300] = 0.5`.
        return behaviour.is_regular and len(set(behaviour.values)) > MOST_GROUPS
    if column.hint is Hint.SETTING:
        return behaviour.is_whole and behaviour.is_cycling  # It may label groups.
    if sample.layout.run_number and sample.layout.run_number.slot == column.slot:
        counters = [sample.seen[other] for other in sample.columns if other.rank is not None]
        if any(counter.moves for counter in counters) and behaviour.moves_without(counters):
            return behaviour.is_cycling  # Folds or seeds take turns, and so are groups.
    if behaviour.is_regular and not any(other.name for other in sample.columns):
        return True  # In a row of bare numbers, the step may stand anywhere.
    return (
        column.hint in (Hint.UNKNOWN, Hint.BOOKKEEPING, Hint.IDENTIFIER)
        and behaviour.is_whole
        and behaviour.moves > 0
        and (column in sample.leading or sample.has_measure or has_counter_word(column.name))
        and not is_run_label(column.name)
    )


def _is_an_epochs_remark(sample: Sample, fraction: Column, epoch: Column | None) -> bool:
    """As in `epoch 3 loss 0.5 patience 2/10`: it follows the results, once in each epoch."""
    if epoch is None or fraction.rank != FRACTION_RANK or fraction in sample.leading:
        return False
    rows, behaviour = len(sample.rows), sample.seen[fraction]
    return 0 < sample.seen[epoch].moves == rows - 1 and behaviour.rises < rows - 1


def _stands_still_through_epochs(sample: Sample, step: Column) -> bool:
    """As `batch 0 loss 0.5` does under each epoch's heading, if no later batch is printed."""
    rows = len(sample.rows)
    is_constant = step.total_slot is None and not sample.seen[step].moves
    comes_alone = rows >= 3 and sample.recurrence.returns == rows - 1
    return is_constant and comes_alone and sample.has_objective and sample.context.counts


def _only_ends_evaluations(sample: Sample, step: Column) -> bool:
    """As `val [50/50] acc 0.9` does, if no earlier batch is printed so. It has the result."""
    if sample.layout.split not in EVALUATION or sample.seen[step].moves:
        return False
    has_averages = any(column.average_slot for column in sample.columns)
    comes_alone = sample.recurrence.returns == len(sample.rows) - 1 >= 2
    return comes_alone and not has_averages and _is_always_full(sample, step)


def _is_an_amount_so_far(sample: Sample, column: Column, epoch: Column) -> bool:
    """As in `loss 0.5, tokens 1040, epoch 0.4`, under a bar that counts the steps."""
    may_count = column.rank is not None or has_counter_word(column.name)
    return not (may_count or column in sample.leading or sample.seen[epoch].is_whole)


def _is_a_tally(sample: Sample, fraction: Column) -> bool:
    """As in `790/1000 correct (79%)`, where a named value works the fraction out."""
    if fraction.name or fraction.total_slot is None or sample.seen[fraction].is_regular:
        return False
    counts, totals = sample.seen[fraction].values, sample.behaviour_at(fraction.total_slot).values
    shares = [count / (total or 1) for count, total in zip(counts, totals, strict=True)]
    named = (c for c in sample.columns if c.name and c.hint in (*MEASURES, Hint.UNKNOWN))
    # Any small value is close to the share of an epoch's first batch.
    return max(shares) > 2 * _SHARE_ROUNDING and any(
        all(
            abs(value / scale - share) < _SHARE_ROUNDING
            for value, share in zip(values, shares, strict=True)
        )
        for values in (sample.seen[column].values for column in named)
        for scale in (1, 100)
    )


def _has_steady_total(sample: Sample, column: Column) -> bool:
    slot = column.total_slot
    return slot is not None and sample.behaviour_at(slot).moves <= 1 + len(sample.rows) // 8
