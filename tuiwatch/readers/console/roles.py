"""What each column of a kind of line is, and the curves that its values make."""

import re
from collections.abc import Iterator, Sequence
from string import digits

from tuiwatch.readers.behaviour import MOST_GROUPS
from tuiwatch.readers.console.context import Context
from tuiwatch.readers.console.counter_columns import CounterColumns
from tuiwatch.readers.console.layout import Column, Layout
from tuiwatch.readers.console.reading import Curve
from tuiwatch.readers.console.recurrence import Recurrence
from tuiwatch.readers.console.sample import Sample
from tuiwatch.readers.console.skeleton import FIRST_SLOT, SLOTS, slot_of
from tuiwatch.readers.console.value_columns import value_columns
from tuiwatch.readers.console.vocabulary import MEASURES, owner_in

_BEFORE_A_WINDOW = re.compile(r"(?i)\b(?:last|past|previous) \Z")


class Roles(Sample):
    def __init__(
        self, layout: Layout, rows: Sequence[list[str]], recurrence: Recurrence, context: Context
    ) -> None:
        super().__init__(layout, rows, recurrence, context)
        self.counters = CounterColumns(self)
        self.step, self.epoch = self.counters.step, self.counters.epoch
        self.values = list(value_columns(self, self.counters))
        """The columns that are curves, if the line is one of training."""

    def curves(self) -> Iterator[Curve]:
        labels = (f"{group.name} {chr(FIRST_SLOT + group.slot)}/" for group in self.counters.groups)
        prefix = "".join(label.lstrip() for label in labels)
        places = {column.slot: at for at, column in enumerate(self.layout.columns, 1)}
        for column in self.values:
            name = self._with_lasting_numbers(column.name) or f"column {places[column.slot]}"
            # As in `Averaged stats: loss 5.8 (6.2)`, where the first is of the last few batches.
            is_averaged = "averaged stats" in column.label.lower()
            slot = column.average_slot if column.average_slot and is_averaged else column.slot
            label = f"{column.label} {_borrowed_words(column, self.values[0])}".strip()
            yield Curve(slot, prefix + name, column.split, label, column.unit)

    def averages(self, curves: Sequence[Curve]) -> Iterator[Curve]:
        """Those of the measures that have a running average, with its slot in place of theirs."""
        for column, curve in zip(self.values, curves, strict=False):
            if column.average_slot is None or column.hint not in MEASURES:
                continue
            low, high = min(self.seen[column].values), max(self.seen[column].values)
            means = self.behaviour_at(column.average_slot).values
            if 2 * sum(low <= mean <= high for mean in means) >= len(means):  # It is no spread.
                yield curve._replace(slot=column.average_slot)

    def _with_lasting_numbers(self, name: str) -> str:
        for slot in SLOTS.findall(name):
            # `acc 2 0.93` has one value if the 2 is a label, and `acc 0.91 0.93` has two.
            if any(counter.slot == slot_of(slot) for counter in self.counters.all):
                name = name.replace(slot, "").rstrip(" @")
            elif any(c.slot == slot_of(slot) and not self.is_label(c) for c in self.columns):
                name = name.replace(slot, "(2)")
            elif self._keeps_rising(slot) and (own := _leading_number(slot).search(name)):
                name = name[: own.start()] + name[own.end() :]
            elif self._varies_too_much(name, slot):
                name = name.replace(slot, "…")
        return name

    def _varies_too_much(self, name: str, slot: str) -> bool:
        """For a number in a name. A window, as in `last 20 episodes`, grows until it is full."""
        is_a_window = _BEFORE_A_WINDOW.search(name.partition(slot)[0])
        is_filling = bool(is_a_window) and self._keeps_rising(slot)
        return is_filling or len(set(self.behaviour_at(slot_of(slot)).values)) > MOST_GROUPS

    def _keeps_rising(self, slot: str) -> bool:
        number = self.behaviour_at(slot_of(slot))
        return number.rises > 0 and not number.is_cycling


def _leading_number(slot: str) -> re.Pattern[str]:
    """The `10-` of `10-class acc`, or the `2d ` of `2d loss`."""
    return re.compile(rf"(?<!\S){slot}(?:[dD] |-?(?=[^\W\d]))")


def _borrowed_words(column: Column, first: Column) -> str:
    """What the line's first name says of it too, as in `EMA top1 .. top5` and `psnr .. best`."""
    if column is first:
        return ""
    if column.name.lower() == "best":
        return first.name
    words, _, last = first.name.rpartition(" ")
    if last.rstrip(digits) == column.name.rstrip(digits) != column.name:
        return words
    is_plain = column.hint in MEASURES and not owner_in(column.name)
    return owner_in(first.name) if is_plain and first.hint in MEASURES else ""
