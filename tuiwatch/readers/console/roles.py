"""What each column of a kind of line is, going by its history: a counter, a label or a value."""

import itertools
import re
from collections.abc import Iterator, Sequence
from string import digits

from tuiwatch.readers.behaviour import MOST_GROUPS, Behaviour
from tuiwatch.readers.console.context import Context
from tuiwatch.readers.console.layout import Column, Layout
from tuiwatch.readers.console.reading import Curve, parse_count, to_float
from tuiwatch.readers.console.recurrence import Recurrence
from tuiwatch.readers.console.skeleton import FIRST_SLOT, SLOTS, plain_number, slot_of
from tuiwatch.readers.console.vocabulary import (
    EVALUATION,
    HEALTH_COUNT,
    LISTED_THING,
    MEASURES,
    PROGRESS,
    TOTALS,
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
from tuiwatch.state.names import Split, describe, is_learning_rate

_ROWS_FOR_A_SETTING = 8
_RISES_WITHOUT_WORDS = 10
_SHARE_ROUNDING = 0.006
_BEFORE_A_WINDOW = re.compile(r"(?i)\b(?:last|past|previous) \Z")


class Roles:
    def __init__(
        self, layout: Layout, rows: Sequence[list[str]], recurrence: Recurrence, context: Context
    ) -> None:
        self.layout, self.rows, self.recurrence, self.context = layout, rows, recurrence, context
        has_better = layout.has_measure or context.has_known_words
        left_out = (Hint.ASIDE, Hint.ANNOUNCED, Hint.ELEMENT) if has_better else (Hint.ASIDE,)
        self.columns = [column for column in layout.columns if column.hint not in left_out]
        if len(rows) == 1:  # Printed once, such a list is a history.
            self.columns = [c for c in self.columns if c.slot not in layout.listed_records]
        self.seen = {column: _behaviour_of(rows, column) for column in self.columns}
        self._has_measure = layout.has_measure
        self._leading = set(itertools.takewhile(self._may_lead, self.columns))
        self._named_by = {slot_of(s): c for c in self.columns for s in SLOTS.findall(c.name)}
        self.step, self.epoch, self._groups, self.step_wraps = self._counters()
        self.counters = [counter for counter in (self.step, self.epoch) if counter]
        taken = {*self.counters, *self._groups}
        self.values = list(self._values([c for c in self.columns if c not in taken]))
        """The columns that are curves, if the line is one of training."""

    @property
    def has_named_counter(self) -> bool:
        """Whether its words, or a fraction, say that it counts."""
        return any(counter.rank is not None for counter in self.counters)

    @property
    def has_groups(self) -> bool:
        return bool(self._groups)

    @property
    def counter_rises(self) -> int:
        return max((self.seen[counter].rises for counter in self.counters), default=0)

    @property
    def is_a_lone_number(self) -> bool:
        columns = self.layout.columns
        return len(columns) == 1 and not (columns[0].name or columns[0].label)

    @property
    def is_a_row_of_numbers(self) -> bool:
        """Whether it has no word at all, and a step that has kept time for a while."""
        if self.layout.bar or any(column.name or column.label for column in self.layout.columns):
            return False
        is_steady = self.step is not None and self.seen[self.step].is_regular
        return is_steady and self.counter_rises >= _RISES_WITHOUT_WORDS

    def is_known(self, column: Column) -> bool:
        """Whether another kind of line has a curve of this name."""
        return self.context.names.get(column.name) not in (None, self.layout.signature)

    def curves(self) -> Iterator[Curve]:
        labels = (f"{group.name} {chr(FIRST_SLOT + group.slot)}/" for group in self._groups)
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
            means = _behaviour(self.rows, column.average_slot).values
            if 2 * sum(low <= mean <= high for mean in means) >= len(means):  # It is no spread.
                yield curve._replace(slot=column.average_slot)

    def _with_lasting_numbers(self, name: str) -> str:
        for slot in SLOTS.findall(name):
            # `acc 2 0.93` has one value if the 2 is a label, and `acc 0.91 0.93` has two.
            if any(counter.slot == slot_of(slot) for counter in self.counters):
                name = name.replace(slot, "").rstrip(" @")
            elif any(c.slot == slot_of(slot) and not self._is_label(c) for c in self.columns):
                name = name.replace(slot, "(2)")
            elif self._varies_too_much(name, slot):
                name = name.replace(slot, "…")
        return name

    def _varies_too_much(self, name: str, slot: str) -> bool:
        """For a number in a name. A window, as in `last 20 episodes`, grows until it is full."""
        number = _behaviour(self.rows, slot_of(slot))
        is_a_window = _BEFORE_A_WINDOW.search(name.partition(slot)[0])
        is_filling = number.rises > 0 and not number.is_cycling
        return len(set(number.values)) > MOST_GROUPS or bool(is_a_window and is_filling)

    def _may_lead(self, column: Column) -> bool:
        """Counters and labels usually stand before the values."""
        return self.seen[column].is_whole and column.hint not in MEASURES

    def _counters(self) -> tuple[Column | None, Column | None, list[Column], bool | None]:
        candidates = dict(itertools.islice(self._candidates(), MAX_CANDIDATES))
        choice = choose_counters(list(candidates))
        step, epoch = (candidates[c] if c else None for c in (choice.step, choice.epoch))
        if bar := self.layout.bar:
            return bar.counter, epoch if epoch and epoch.rank else None, [], None
        if step and (LISTED_THING.fullmatch(step.name) or self._is_a_score(step, epoch)):
            step = None
        if step and (self._is_a_tally(step) or self._is_an_epochs_remark(step, epoch)):
            step = None
        if step and epoch and self.context.has_bar and self._is_an_amount_so_far(step, epoch):
            step = None
        if step and epoch is None and step.name in self.context.epoch_names:
            step, epoch = None, step
        return step, epoch, [candidates[group] for group in choice.groups], choice.step_wraps

    def _candidates(self) -> Iterator[tuple[Candidate, Column]]:
        for column in self.columns:
            behaviour, rank = self.seen[column], column.rank
            if column.hint is Hint.TOTAL_STEPS and behaviour.rises:  # Such as `total_timesteps`.
                rank = counter_rank(column.name) or counter_rank("steps")
            elif column.hint is Hint.TOTAL_EPOCHS and self._counts_finished_epochs(column):
                rank = EPOCH
            if rank == 0 and self._numbers_classes(behaviour):
                yield Candidate(behaviour, None, is_leading=True), column
            elif rank is not None or self._may_count_unannounced(column):
                has_total, is_leading = self._has_steady_total(column), column in self._leading
                yield Candidate(behaviour, rank, has_total, is_leading), column

    def _counts_finished_epochs(self, column: Column) -> bool:
        """As in `loss after 3 epochs`, unless that number stands still, as a setting does."""
        behaviour = self.seen[column]
        is_steady = behaviour.is_regular and 4 * behaviour.moves >= 3 * (len(self.rows) - 1)
        return is_steady and self._has_measure and not column.has_sign

    def _numbers_classes(self, index: Behaviour) -> bool:
        """As in `2: acc 0.9`, in a block for each epoch, where other lines have the loss."""
        has_objective = any(map(is_an_objective, self.columns))
        return index.is_cycling and self.context.has_training_loss and not has_objective

    def _may_count_unannounced(self, column: Column) -> bool:
        behaviour = self.seen[column]
        if column.slot in self._named_by and column.hint in MEASURES:  # As in `loss[300] = 0.5`.
            return behaviour.is_regular and len(set(behaviour.values)) > MOST_GROUPS
        if column.hint is Hint.SETTING:
            return behaviour.is_whole and behaviour.is_cycling  # It may label groups.
        if behaviour.is_regular and not any(other.name for other in self.columns):
            return True  # In a row of bare numbers, the step may stand anywhere.
        return (
            column.hint in (Hint.UNKNOWN, Hint.BOOKKEEPING, Hint.IDENTIFIER)
            and behaviour.is_whole
            and behaviour.moves > 0
            and (column in self._leading or self._has_measure or has_counter_word(column.name))
            and not is_run_label(column.name)
        )

    def _is_a_score(self, fraction: Column, epoch: Column | None) -> bool:
        """As in `Epoch 3: 9129 / 10000`, which is printed once an epoch and moves unevenly."""
        if epoch is None or fraction.name or fraction.total_slot is None or len(self.columns) > 2:
            return False
        behaviour, epochs = self.seen[fraction], self.seen[epoch].moves
        return epochs == len(self.rows) - 1 and behaviour.moves >= 3 and not behaviour.is_regular

    def _is_an_epochs_remark(self, fraction: Column, epoch: Column | None) -> bool:
        """As in `epoch 3 loss 0.5 patience 2/10`: it follows the results, once in each epoch."""
        if epoch is None or fraction.rank != FRACTION_RANK or fraction in self._leading:
            return False
        rows, behaviour = len(self.rows), self.seen[fraction]
        return 0 < self.seen[epoch].moves == rows - 1 and behaviour.rises < rows - 1

    def _is_an_amount_so_far(self, column: Column, epoch: Column) -> bool:
        """As in `loss 0.5, tokens 1040, epoch 0.4`, under a bar that counts the steps."""
        may_count = column.rank is not None or has_counter_word(column.name)
        return not (may_count or column in self._leading or self.seen[epoch].is_whole)

    def _is_a_tally(self, fraction: Column) -> bool:
        """As in `790/1000 correct (79%)`, where a named value works the fraction out."""
        if fraction.name or fraction.total_slot is None or self.seen[fraction].is_regular:
            return False
        counts, totals = (
            self.seen[fraction].values,
            _behaviour(self.rows, fraction.total_slot).values,
        )
        shares = [count / (total or 1) for count, total in zip(counts, totals, strict=True)]
        named = (c for c in self.columns if c.name and c.hint in (*MEASURES, Hint.UNKNOWN))
        # Any small value is close to the share of an epoch's first batch.
        return max(shares) > 2 * _SHARE_ROUNDING and any(
            all(
                abs(value / scale - share) < _SHARE_ROUNDING
                for value, share in zip(values, shares, strict=True)
            )
            for values in (self.seen[column].values for column in named)
            for scale in (1, 100)
        )

    def _has_steady_total(self, column: Column) -> bool:
        slot = column.total_slot
        return slot is not None and _behaviour(self.rows, slot).moves <= 1 + len(self.rows) // 8

    def _values(self, columns: Sequence[Column]) -> Iterator[Column]:
        if self._is_a_history:
            return
        may_lack_a_name = set(self._unnamed_values(columns))
        for column in columns:
            behaviour = self.seen[column]
            if self._is_label(column) or behaviour.is_timestamp:
                continue
            is_eligible = column.name or (column in may_lack_a_name and not behaviour.is_regular)
            if self._is_a_score(column, self.epoch) or (is_eligible and self._is_curve(column)):
                yield column

    @property
    def _is_a_history(self) -> bool:
        """As in `{'loss': [0.9, 0.5, 0.4]}`, printed once after other lines have had that curve."""
        if len(self.rows) > 1 or self.counters:
            return False
        triples = zip(self.columns, self.columns[1:], self.columns[2:], strict=False)
        return any(
            self.is_known(first) and (b.listed_after, c.listed_after) == (first.slot, b.slot)
            for first, b, c in triples
        )

    def _unnamed_values(self, columns: Sequence[Column]) -> Sequence[Column]:
        """Where names are known, only a value between the step and the named ones may lack one."""
        if any(column.hint in MEASURES for column in columns):
            return columns[:1] if self.step and self._is_averaged(*columns[:2]) else ()
        if not self.context.has_known_words or self.is_a_lone_number or self.is_a_row_of_numbers:
            return columns
        return columns[:1] if self.has_named_counter and any(c.name for c in columns) else ()

    def _is_averaged(self, column: Column, average: Column | None = None) -> bool:
        """Whether the measure after it follows it closely, as in `7: 0.52, 0.61 avg loss`."""
        if average is None or average.hint not in MEASURES or self.seen[column].is_whole:
            return False
        pairs = list(zip(self.seen[column].values, self.seen[average].values, strict=True))
        close = sum(abs(value - mean) <= abs(mean) / 2 for value, mean in pairs)
        return len(pairs) >= 3 and 4 * close >= 3 * len(pairs)

    def _is_label(self, column: Column) -> bool:
        """Whether it is a whole number, of few values, that stands between a name and its value."""
        if (named := self._named_by.get(column.slot)) is None or self.seen[named].is_whole:
            return False
        behaviour = self.seen[column]
        return behaviour.is_whole and len(set(behaviour.values)) <= MOST_GROUPS

    def _is_curve(self, column: Column) -> bool:
        behaviour = self.seen[column]
        if column.hint is Hint.COUNTER:  # Its name may mislead, as an episode's `steps` does.
            is_measured = not behaviour.is_whole and behaviour.falls > 0
            may_mislead = bool(column.name) and column.rank != EPOCH and not self.layout.is_prose
            return may_mislead and (behaviour.is_erratic or is_measured)
        if column.hint is Hint.IDENTIFIER or (column.is_paired and behaviour.is_whole):
            return False
        if behaviour.is_whole and self._is_a_size(column):
            return False
        if self._is_progress(column) or self.context.is_a_piece_of_a_name(column.name):
            return False
        if column.hint is Hint.ANNOUNCED:
            return not behaviour.is_whole
        if column.hint in MEASURES or is_learning_rate(column.name):
            return True
        if self.layout.is_on_a_bar:  # Its frames are too many and too alike to wait for.
            if behaviour.is_whole and self._may_be_other_work:
                return False
            may_be_setting = column.hint in (*TOTALS, Hint.SETTING) and not self.is_known(column)
            return bool(column.name and column.has_sign and (behaviour.moves or not may_be_setting))
        if not behaviour.moves:
            return self._is_shown_while_constant(column)
        # As in `client 17 loss 0.5`. A running total, such as the frames seen, is a curve.
        is_before_step = self.step is not None and column.slot < self.step.slot
        if is_before_step and column in self._leading and behaviour.counts_by_ones:
            return False  # An epoch, in a word that is not known.
        stands_as_label = column in self._leading and not column.has_sign
        may_label = stands_as_label and (self._has_measure or is_before_step)
        is_total = not behaviour.falls and behaviour.moves > max(len(self.rows) / 4, 2)
        return is_total or not may_label

    def _is_progress(self, column: Column) -> bool:
        """Whether it is the share of the work that is done."""
        is_a_share = column.is_percentage or bool(PROGRESS.search(column.name))
        may_measure = column.hint in MEASURES or (
            column.has_sign and not PROGRESS.search(column.name)
        )
        behaviour = self.seen[column]
        is_a_download = self.is_a_lone_number and behaviour.values[0] == 0 and not behaviour.falls
        return is_a_share and not may_measure and (behaviour.is_ramp or is_a_download)

    @property
    def _may_be_other_work(self) -> bool:
        """Whether it is a bar whose words neither name a measure nor say that it trains."""
        bar = self.layout.bar
        return bar is not None and bar.purpose is None and not self._has_measure

    def _is_a_size(self, column: Column) -> bool:
        """For whole numbers: a count after a score, as in `f1 0.89 1158`, or an input's size."""
        if column.listed_after is not None:
            return not _behaviour(self.rows, column.listed_after).is_whole
        return column.name.lower().endswith("size") and self.seen[column].falls >= 2

    def _is_shown_while_constant(self, column: Column) -> bool:
        has_decimals = not self.seen[column].is_whole
        if column.hint is Hint.BOOKKEEPING and has_decimals:
            return True
        if column.hint is not Hint.SETTING and HEALTH_COUNT.search(column.name):
            return True
        is_likely = (has_decimals and column.hint is Hint.UNKNOWN) or self.is_known(column)
        return is_likely and len(self.rows) < _ROWS_FOR_A_SETTING


def split_of(column: Column) -> Split | None:
    """What its name says, or else the words before it."""
    if (own := describe(column.name).split) != "training":
        return own
    return "training" if re.search(r"(?i)train", column.name) else column.split


def is_an_objective(column: Column) -> bool:
    """Whether it is what training works on, a loss or a reward. Other programs have scores too."""
    kind = describe(column.name).kind
    return kind in ("loss", "named_loss", "reward") and split_of(column) not in EVALUATION


def _borrowed_words(column: Column, first: Column) -> str:
    """What the line's first name says of it too, as in `EMA top1 .. top5` and `psnr .. best`."""
    if column is first:
        return ""
    if column.name.lower() == "best":
        return first.name
    words, _, last = first.name.rpartition(" ")
    return words if last.rstrip(digits) == column.name.rstrip(digits) != column.name else ""


def _behaviour_of(rows: Sequence[list[str]], column: Column) -> Behaviour:
    behaviour = _behaviour(rows, column.slot)
    if column.rank is None or (behaviour.is_whole and column.scale == 1):
        return behaviour
    is_whole = column.scale > 1 or all(parse_count(row[column.slot]) is not None for row in rows)
    return Behaviour([value * column.scale for value in behaviour.values], is_whole=is_whole)


def _behaviour(rows: Sequence[list[str]], slot: int) -> Behaviour:
    texts = [row[slot] for row in rows]
    is_whole = "".join(map(plain_number, texts)).replace("-", "").isdigit()
    return Behaviour(list(map(to_float, texts)), is_whole=is_whole)
