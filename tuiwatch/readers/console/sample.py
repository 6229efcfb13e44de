"""The first lines of a kind, as a column for each number, and how each has behaved."""

import itertools
from collections.abc import Sequence

from tuiwatch.readers.behaviour import MOST_GROUPS, Behaviour
from tuiwatch.readers.console.context import Context
from tuiwatch.readers.console.layout import Column, Layout
from tuiwatch.readers.console.reading import parse_count, to_float
from tuiwatch.readers.console.recurrence import Recurrence
from tuiwatch.readers.console.skeleton import SLOTS, plain_number, slot_of
from tuiwatch.readers.console.vocabulary import MEASURES, Hint


class Sample:
    def __init__(
        self, layout: Layout, rows: Sequence[list[str]], recurrence: Recurrence, context: Context
    ) -> None:
        self.layout, self.rows, self.recurrence, self.context = layout, rows, recurrence, context
        self.has_measure = layout.has_measure
        has_better = self.has_measure or context.has_known_words
        left_out = (Hint.ASIDE, Hint.ANNOUNCED, Hint.ELEMENT) if has_better else (Hint.ASIDE,)
        kept = (column for column in layout.columns if column.hint not in left_out)
        self.columns = [each for column in kept for each in self._as_printed(column)]
        if len(rows) == 1:  # Printed once, such a list is a history.
            self.columns = [c for c in self.columns if c.slot not in layout.listed_records]
        self.seen = {column: self._behaviour_of(column) for column in self.columns}
        self.leading = set(itertools.takewhile(self._may_lead, self.columns))
        self.named_by = {slot_of(s): c for c in self.columns for s in SLOTS.findall(c.name)}
        """For a number that stands in a name, the column of that name."""

    @property
    def has_objective(self) -> bool:
        return any(column.is_an_objective for column in self.columns)

    @property
    def is_a_lone_number(self) -> bool:
        columns = self.layout.columns
        return len(columns) == 1 and not (columns[0].name or columns[0].label)

    def is_known(self, column: Column) -> bool:
        """Whether another kind of line has a curve of this name."""
        return self.context.names.get(column.name) not in (None, self.layout.signature)

    def is_label(self, column: Column) -> bool:
        """Whether it is a whole number, of few values, that stands between a name and its value."""
        if (named := self.named_by.get(column.slot)) is None or self.seen[named].is_whole:
            return False
        behaviour = self.seen[column]
        return behaviour.is_whole and len(set(behaviour.values)) <= MOST_GROUPS

    def is_a_score(self, fraction: Column, epoch: Column | None) -> bool:
        """As in `Epoch 3: 9129 / 10000`, which is printed once an epoch and moves unevenly."""
        if epoch is None or fraction.name or fraction.total_slot is None or len(self.columns) > 2:
            return False
        behaviour, epochs = self.seen[fraction], self.seen[epoch].moves
        return epochs == len(self.rows) - 1 and behaviour.moves >= 3 and not behaviour.is_regular

    def behaviour_at(self, slot: int) -> Behaviour:
        texts = [row[slot] for row in self.rows]
        is_whole = "".join(map(plain_number, texts)).replace("-", "").isdigit()
        return Behaviour(list(map(to_float, texts)), is_whole=is_whole)

    def _as_printed(self, column: Column) -> list[Column]:
        """A total is a whole number that stays. Two decimals around a slash are two values."""
        if not column.name_if_paired or column.total_slot is None:
            return [column]
        total = self.behaviour_at(column.total_slot)
        has_decimals = not (total.is_whole or self.behaviour_at(column.slot).is_whole)
        return column.as_a_pair() if has_decimals and total.moves else [column]

    def _behaviour_of(self, column: Column) -> Behaviour:
        behaviour = self.behaviour_at(column.slot)
        if column.rank is None or (behaviour.is_whole and column.scale == 1):
            return behaviour
        counts = (parse_count(row[column.slot]) for row in self.rows)
        is_whole = column.scale > 1 or None not in counts
        return Behaviour([value * column.scale for value in behaviour.values], is_whole=is_whole)

    def _may_lead(self, column: Column) -> bool:
        """Counters and labels usually stand before the values."""
        return self.seen[column].is_whole and column.hint not in MEASURES
