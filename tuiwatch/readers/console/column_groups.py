"""What a line's columns show only together. Each function corrects the list that it is given."""

import re
from dataclasses import replace

from tuiwatch.readers.console.layout import Column, RunNumber
from tuiwatch.readers.console.skeleton import SLOT, SLOTS, slot_of
from tuiwatch.readers.console.vocabulary import MEASURES, Hint
from tuiwatch.state.counters import EPOCH
from tuiwatch.state.names import describe, quantity

_OPENS_AN_ARRAY = re.compile(
    rf"(?P<opening>(?:\[\s*){{1,8}}){SLOT}\.?(?:(?:,\s*|\s+){SLOT}\.?)+\s*(?P<closing>,?\s*\Z|\])"
)


def drop_idle_announced_counters(columns: list[Column]) -> None:
    """A message's counter only dates its measure, as in `Saved at epoch 3 with loss 0.5`."""
    is_dated = any(column.hint is Hint.COUNTER for column in columns)
    has_measure = any(c.hint is Hint.ANNOUNCED and c.rank is None for c in columns)
    for at, column in enumerate(columns):
        if column.hint is Hint.ANNOUNCED and column.rank and (is_dated or not has_measure):
            columns[at] = replace(column, hint=Hint.ASIDE, rank=None)


def pair_unnamed_counters(columns: list[Column], run: RunNumber | None, *, has_bar: bool) -> None:
    """Of `[3/10][40/500]`, or of `3/10` before a bar, the first is the epoch."""
    counters = [c for c in columns if c.hint is Hint.COUNTER and not (run and run.slot == c.slot)]
    unnamed = [column for column in counters if not column.name]
    is_pair = len(unnamed) == 2 or (len(unnamed) == 1 and has_bar)
    if is_pair and all(column.rank != EPOCH for column in columns):
        first = unnamed[0]
        if not has_bar or first.total_slot is not None:
            columns[columns.index(first)] = replace(first, rank=EPOCH, scale=1)


def mark_arrays(columns: list[Column], skeleton: str) -> None:
    """Numbers in square brackets are data, unless a measure's name heads a whole flat list."""
    for array in _OPENS_AN_ARRAY.finditer(skeleton, 0, 2000):
        slots = set(map(slot_of, SLOTS.findall(array[0])))
        inside = [at for at, column in enumerate(columns) if column.slot in slots]
        if not (inside and (first := columns[inside[0]]).name) or first.hint is Hint.COUNTER:
            continue
        if all(columns[at].has_sign for at in inside):
            continue  # Each has been given its own name, as in `Hits@[1,10]: [0.3, 0.7]`.
        is_whole_list = array["closing"] == "]" and array["opening"].count("[") == 1
        # A rate or a momentum is listed for each group of parameters.
        is_per_group = array["closing"] == "]" and first.hint is Hint.BOOKKEEPING
        if not (is_per_group or (is_whole_list and first.hint in MEASURES)):
            for at in inside:
                is_doubtful = is_whole_list and columns[at].hint is Hint.UNKNOWN
                hint = Hint.ELEMENT if is_doubtful else Hint.ASIDE
                columns[at] = replace(columns[at], hint=hint)


def keep_twins_apart(columns: list[Column]) -> bool:
    """Beside `val_loss`, a plain `loss` is the training's, whatever words stand before it.

    Returns whether such words were overruled.
    """
    splits = {c.name: describe(c.name).split for c in columns if c.hint is Hint.MEASURE}
    validated = {quantity(name) for name, split in splits.items() if split == "validation"}
    plain = (c for c in columns if splits.get(c.name) == "training")
    has_twins = any(c.split == "validation" and quantity(c.name) in validated for c in plain)
    if has_twins:
        columns[:] = [replace(c, split=None) if c.split == "validation" else c for c in columns]
    return has_twins
