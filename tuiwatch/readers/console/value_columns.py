"""Which of the other columns are curves, and not settings, labels, sizes or progress."""

import re
from collections.abc import Iterator, Sequence

from tuiwatch.readers.console.counter_columns import CounterColumns
from tuiwatch.readers.console.layout import Column
from tuiwatch.readers.console.sample import Sample
from tuiwatch.readers.console.vocabulary import (
    HEALTH_COUNT,
    MEASURES,
    PROGRESS,
    SPACED_UNIT,
    TOTALS,
    Hint,
    is_a_split,
)
from tuiwatch.state.counters import EPOCH
from tuiwatch.state.names import is_identifier, is_learning_rate

_ROWS_FOR_A_SETTING = 8


def value_columns(sample: Sample, counters: CounterColumns) -> Iterator[Column]:
    if not counters.all and _is_a_history(sample):
        return
    taken = {*counters.all, *counters.groups, counters.epoch_length}
    columns = [column for column in sample.columns if column not in taken]
    may_lack_a_name = set(_unnamed_values(sample, counters, columns))
    for column in columns:
        behaviour = sample.seen[column]
        if sample.is_label(column) or behaviour.is_timestamp:
            continue
        is_eligible = column.name or (column in may_lack_a_name and not behaviour.is_regular)
        if sample.is_a_score(column, counters.epoch) or (
            is_eligible and _is_curve(sample, column, counters.step)
        ):
            yield column


def _is_a_history(sample: Sample) -> bool:
    """As in `{'loss': [0.9, 0.5, 0.4]}`, printed once after other lines have had that curve."""
    if len(sample.rows) > 1:
        return False
    triples = zip(sample.columns, sample.columns[1:], sample.columns[2:], strict=False)
    return any(
        sample.is_known(first) and (b.listed_after, c.listed_after) == (first.slot, b.slot)
        for first, b, c in triples
    )


def _unnamed_values(
    sample: Sample, counters: CounterColumns, columns: Sequence[Column]
) -> Sequence[Column]:
    """Where names are known, only a value between the step and the named ones may lack one."""
    if any(column.hint in MEASURES for column in columns):
        return columns[:1] if counters.step and _is_averaged(sample, *columns[:2]) else ()
    if (
        not sample.context.has_known_words
        or sample.is_a_lone_number
        or counters.is_a_row_of_numbers
    ):
        return columns
    return columns[:1] if counters.has_named and any(c.name for c in columns) else ()


def _is_averaged(sample: Sample, column: Column, average: Column | None = None) -> bool:
    """Whether the measure after it follows it closely, as in `7: 0.52, 0.61 avg loss`."""
    if average is None or average.hint not in MEASURES or sample.seen[column].is_whole:
        return False
    pairs = list(zip(sample.seen[column].values, sample.seen[average].values, strict=True))
    close = sum(abs(value - mean) <= abs(mean) / 2 for value, mean in pairs)
    return len(pairs) >= 3 and 4 * close >= 3 * len(pairs)


def _is_curve(sample: Sample, column: Column, step: Column | None) -> bool:
    behaviour = sample.seen[column]
    if column.hint is Hint.COUNTER:  # Its name may mislead, as an episode's `steps` does.
        is_measured = not behaviour.is_whole and behaviour.falls > 0
        may_mislead = bool(column.name) and column.rank != EPOCH and not sample.layout.is_prose
        return may_mislead and (behaviour.is_erratic or is_measured)
    if column.name.lower() == "id":  # With decimals, it is the identity loss beside other losses.
        return sample.has_measure and not behaviour.is_whole and behaviour.falls > 0
    if column.hint is Hint.IDENTIFIER or (column.is_paired and behaviour.is_whole):
        return False
    if behaviour.is_whole and (column.hint is Hint.ELEMENT or _is_a_size(sample, column)):
        return False
    if _is_progress(sample, column) or sample.context.is_a_piece_of_a_name(column.name):
        return False
    if column.hint is Hint.ANNOUNCED:
        return not behaviour.is_whole
    if column.hint in MEASURES or is_learning_rate(column.name):
        return True
    if sample.layout.is_on_a_bar:  # Its frames are too many and too alike to wait for.
        if behaviour.is_whole and _may_be_other_work(sample):
            return False
        may_be_setting = column.hint in (*TOTALS, Hint.SETTING) and not sample.is_known(column)
        return bool(column.name and column.has_sign and (behaviour.moves or not may_be_setting))
    if not behaviour.moves:
        return _is_shown_while_constant(sample, column)
    # As in `client 17 loss 0.5`. A running total, such as the frames seen, is a curve.
    is_before_step = step is not None and column.slot < step.slot
    if is_before_step and column in sample.leading and behaviour.counts_by_ones:
        return False  # An epoch, in a word that is not known.
    stands_as_label = column in sample.leading and not (column.has_sign or _is_an_amount(column))
    may_label = stands_as_label and (sample.has_measure or is_before_step)
    is_total = not behaviour.falls and behaviour.moves > max(len(sample.rows) / 4, 2)
    return is_total or not may_label


def _is_an_amount(column: Column) -> bool:
    """As `mem 9000` and `img/s 1200` are, and `time_idx 26` is not."""
    is_named = column.hint is Hint.BOOKKEEPING or re.fullmatch(SPACED_UNIT, column.name)
    return bool(is_named) and not is_identifier(re.split("[ _]", column.name)[-1])


def _is_progress(sample: Sample, column: Column) -> bool:
    """Whether it is the share of the work that is done."""
    is_a_share = column.is_percentage or bool(PROGRESS.search(column.name))
    may_measure = column.hint in MEASURES or (column.has_sign and not PROGRESS.search(column.name))
    behaviour = sample.seen[column]
    is_a_download = sample.is_a_lone_number and behaviour.values[0] == 0 and not behaviour.falls
    return is_a_share and not may_measure and (behaviour.is_ramp or is_a_download)


def _may_be_other_work(sample: Sample) -> bool:
    """Whether it is a bar whose words neither name a measure nor say that it trains."""
    bar = sample.layout.bar
    return bar is not None and bar.purpose is None and not sample.has_measure


def _is_a_size(sample: Sample, column: Column) -> bool:
    """For whole numbers: a count after a score, as in `f1 0.89 1158`, or an input's size."""
    if column.listed_after is not None:
        return not sample.behaviour_at(column.listed_after).is_whole
    return column.name.lower().endswith("size") and sample.seen[column].falls >= 2


def _is_shown_while_constant(sample: Sample, column: Column) -> bool:
    has_decimals = not sample.seen[column].is_whole
    if column.hint is Hint.BOOKKEEPING and has_decimals:
        return True
    if column.hint is not Hint.SETTING and HEALTH_COUNT.search(column.name):
        return True
    has_counter = any(each.hint is Hint.COUNTER for each in sample.columns)
    if has_decimals and has_counter and is_a_split(column.name):
        return True  # As in `Epoch 3, Train: 0.14, Val: 0.11`, of a model that learns nothing.
    is_likely = (has_decimals and column.hint is Hint.UNKNOWN) or sample.is_known(column)
    return is_likely and len(sample.rows) < _ROWS_FOR_A_SETTING
