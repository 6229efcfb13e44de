"""A reading says what each number of a kind of line is taken for. A record applies it to a line."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, SupportsIndex

from tuiwatch.readers.console.layout import Bar, Column
from tuiwatch.readers.console.print_period import PrintPeriod
from tuiwatch.readers.console.skeleton import plain_number
from tuiwatch.readers.console.vocabulary import OBJECTIVES
from tuiwatch.state.names import Split, describe

_MAX_DIGITS = 18
_ROUNDED_COUNT = re.compile(r"[1-9](?:\.\d{1,3})?e\+0[3-9]")

Cadence = Literal["step", "summary", "epoch", ""]
"""The finest thing that a line counts. A `summary` has a step, but comes once in each epoch."""


class Curve(NamedTuple):
    slot: int
    name: str
    """Numbers that are part of it, such as a group's, stand as their slots."""
    split: Split | None = None
    label: str = ""
    unit: str = ""


@dataclass(frozen=True, slots=True)
class Reading:
    curves: tuple[Curve, ...] = ()
    step: Column | None = None
    epoch: Column | None = None
    step_wraps: bool | None = None
    """Whether the step starts again with each epoch, if that has shown."""
    period: PrintPeriod | None = None
    """If its lines come every so many steps of the whole run, whatever the epoch."""
    other_counters: tuple[Column, ...] = ()
    """Its named counters that are neither the step nor the epoch."""
    is_in_a_loop: bool = False
    """Whether its counter starts again in each turn of an outer loop, and so is not the step."""
    name_slots: tuple[int, ...] = ()
    """The slots that are part of the curves' names."""
    totals: tuple[Column, ...] = ()
    epoch_length: Column | None = None
    """A number that may be the steps in an epoch."""
    averages: "Reading | None" = None
    """Takes the running averages in place of the values, as the 1.3 of `loss 1.2 (1.3)`."""
    bar: Bar | None = None
    opens_bar: bool = False
    continues_bar: bool = False
    cadence: Cadence = ""
    split: Split | None = None
    """The split of the line as a whole, if it names one."""
    is_once_an_epoch: bool = False
    is_heading: bool = False
    is_remark: bool = False
    """Whether it is a message that mentions a counter, as `Synced the weights at step 9` is."""
    may_be_an_amount: bool = False
    """Whether its counter has an unknown name and rises by more than one, as in `Buffer: 3000`."""
    is_an_entry: bool = False
    """Whether it is one entry of a printed object, as `"epoch": 3,` is."""
    may_point_back: bool = False
    """Whether its counter may say when the best value was, as in `best acc 0.9 at epoch 3`."""
    recurs: bool = False
    """For a heading: whether it came back, unlike a message at start-up."""
    counts_own_batches: bool | None = None
    """For an evaluation: whether its counter is its own, and not the training step."""
    may_number_its_results: bool = False
    """Whether its counter goes up by one with each line, and no loss or reward is beside it."""
    lists_results: bool = False
    """Whether each line is a result of its own, such as another model's, and no curve's point."""
    may_be_settings: bool = False
    """Whether it has no measure and no counter, so that it may only describe each attempt."""
    is_the_users: bool = False
    """Whether a `--pattern` gave it, so that its names stay as they are."""
    identity: object = field(default_factory=object, compare=False)
    """Stands for the reading as a key. A number could clash with one from a cached reader."""
    watched: tuple[int, ...] = field(default=(), compare=False)
    """The slots that have never changed, and would be judged otherwise if they did."""
    value_kinds: frozenset[str] = field(init=False, compare=False)
    """What its curves' names say that they are, such as `loss` or `score`."""

    def __post_init__(self) -> None:
        kinds = frozenset(describe(curve.name).kind for curve in self.curves)
        object.__setattr__(self, "value_kinds", kinds)

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        """`NOTHING` is pickled by its name, so that it is still itself when it is loaded."""
        return "NOTHING" if self is NOTHING else object.__reduce_ex__(self, protocol)

    @property
    def has_objective(self) -> bool:
        """Whether it has a loss or a reward."""
        return not self.value_kinds.isdisjoint(OBJECTIVES)

    @property
    def has_only_bookkeeping(self) -> bool:
        return self.value_kinds == {"bookkeeping"}

    def values_in(self, numbers: list[str]) -> list[float]:
        try:
            return [float(numbers[curve[0]]) for curve in self.curves]
        except ValueError:
            return [to_float(numbers[curve.slot]) for curve in self.curves]

    def is_surprised_by(self, before: list[str], numbers: list[str]) -> bool:
        for slot in self.watched:  # noqa: SIM110 (this is the hot path)
            if numbers[slot] != before[slot]:
                return True
        return False


NOTHING = Reading()


class Record:
    """A line's values, counter and epoch."""

    __slots__ = (
        "count",
        "epoch",
        "epochs",
        "follows_its_like",
        "is_first",
        "kind",
        "line",
        "numbers",
        "occasion",
        "reading",
        "size",
        "step",
        "time",
        "values",
        "words",
    )

    def __init__(
        self, reading: Reading, numbers: list[str], time: float | None, line: int, kind: Hashable
    ) -> None:
        self.reading, self.numbers, self.time, self.line = reading, numbers, time, line
        self.kind = kind
        self.values = reading.values_in(numbers)
        self.is_first = False
        """Whether no line of its kind came before it."""
        self.follows_its_like = False
        self.words: tuple[str, ...] = ()
        """Those of the title that it stands under, and its own."""
        self.occasion = ""
        self.step: int | None = None
        """The run's step, once its values have been published."""
        self.count: int | None = None
        self.size: int | None = None
        self.epoch: int | float | None = None
        self.epochs: int | None = None
        if reading.step:
            self.count, self.size = self._counted(reading.step)
        if reading.epoch:
            self.epoch, self.epochs = self._counted(reading.epoch)
            text = numbers[reading.epoch.slot]
            if self.epoch is None and text.replace(".", "", 1).isdigit() and len(text) < 30:
                self.epoch = float(text)

    @property
    def subject(self) -> tuple[str, bool]:
        """The same for the lines that carry one curve, whatever else they say."""
        reading = self.reading
        return reading.curves[0].name if reading.curves else "", self.count is None

    def forget_counters(self) -> None:
        self.count = self.size = self.epoch = self.epochs = None

    def _counted(self, column: Column) -> tuple[int | None, int | None]:
        if column.scale > 1:
            scaled = to_float(self.numbers[column.slot]) * column.scale
            return round(scaled) if 0 <= scaled < 10**_MAX_DIGITS else None, None
        number = parse_count(self.numbers[column.slot])
        if column.total_slot is None or number is None:
            return number, None
        if not self.numbers[column.total_slot][0].isdigit():  # `-1` and `inf` stand for no limit.
            return number, None
        total = parse_whole_number(self.numbers[column.total_slot])
        return (None, None) if total is None else (number, total if total >= number else None)


def to_float(text: str) -> float:
    return float(plain_number(text))


def parse_count(text: str) -> int | None:
    """A logger that keeps three digits prints step 1,510 as `1.51e+03`."""
    if text.isdigit() and len(text) <= _MAX_DIGITS:  # This is the hot path.
        return int(text)
    return round(float(text)) if _ROUNDED_COUNT.fullmatch(text) else parse_whole_number(text)


def parse_whole_number(text: str) -> int | None:
    if not text.isdigit():
        text = plain_number(text)
    return int(text) if text.isdigit() and len(text) <= _MAX_DIGITS else None
