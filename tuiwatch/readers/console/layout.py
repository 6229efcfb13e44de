"""What can be told of a line from its text alone: its columns, and what their names suggest."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tuiwatch.readers.console.vocabulary import (
    EVALUATION,
    MEASURES,
    OBJECTIVES,
    SPACED_UNIT,
    Hint,
    hint_of,
)
from tuiwatch.state.names import Split, describe, is_learning_rate

Purpose = Literal["training", "evaluation", "epochs", "other"]


@dataclass(frozen=True, slots=True)
class Column:
    """The place of a number in every line of a layout."""

    slot: int
    name: str
    hint: Hint
    total_slot: int | None = None
    rank: int | None = None
    """For a counter, as `counter_rank` gives it."""
    has_sign: bool = False
    split: Split | None = None
    """What the words before it say, such as `Val:`."""
    label: str = ""
    """The line's words before it that name no number."""
    scale: int = 1
    """For a counter that is printed as `12K`."""
    unit: str = ""
    """Of a time or a size."""
    is_paired: bool = False
    """Whether it is one of two around a slash, which as whole numbers would be a fraction."""
    name_if_paired: str = ""
    """For a fraction that is taken to count: its printed name, in case it has decimals."""
    listed_after: int | None = None
    """The slot before it, if it goes on a list of numbers that have one name."""
    is_percentage: bool = False
    average_slot: int | None = None
    """Of the number in brackets behind it, which may be its running average."""

    def as_a_pair(self) -> list["Column"]:
        """The two values of `G/D: 0.5/0.9` or of `train: 0.5/0.9`, which is no fraction."""
        assert self.total_slot is not None
        name = self.name_if_paired
        has_two_names = name.count("/") == 1 and not re.fullmatch(SPACED_UNIT, name)
        first, second = map(str.strip, name.split("/") if has_two_names else (name, name))
        shown = f"{second} (2)" if second == first else second
        return [
            Column(self.slot, first, hint_of(first, ""), has_sign=True, split=self.split),
            Column(self.total_slot, shown, hint_of(second, ""), has_sign=True, split=self.split),
        ]

    @property
    def is_time_or_size(self) -> bool:
        """Any program may print these, so they are no sign of training."""
        return self.hint is Hint.BOOKKEEPING and not is_learning_rate(self.name)

    @property
    def stated_split(self) -> Split | None:
        """What its name says, or else the words before it."""
        if (own := describe(self.name).split) != "training":
            return own
        return "training" if re.search(r"(?i)train", self.name) else self.split

    @property
    def is_an_objective(self) -> bool:
        """Whether it is what training works on, a loss or a reward. Other programs score too."""
        return describe(self.name).kind in OBJECTIVES and self.stated_split not in EVALUATION


@dataclass(frozen=True, slots=True)
class Bar:
    counter: Column
    purpose: Purpose | None
    """What its description says."""
    description: str
    counts_the_whole_run: bool


class RunNumber(NamedTuple):
    """As in `Fold 2/5` or `seed 42`."""

    word: str
    slot: int


@dataclass(slots=True, eq=False)
class Layout:
    columns: list[Column] = field(default_factory=list)
    signature: str = ""
    """The same for lines that differ only in their padding or in what follows the last number."""
    family: str = ""
    """The same also for lines that differ in the words before their numbers."""
    words: list[tuple[int, str]] = field(default_factory=list)
    """Words that stand for numbers, such as `nan`, each with its slot."""
    bar: Bar | None = None
    split: Split | None = None
    """What the words before its first value say."""
    is_heading: bool = False
    """Whether it may say which split the lines below it belong to."""
    heads_settings: bool = False
    """As `Test configuration:` does."""
    title: tuple[str, ...] = ()
    """Its few words, if it may head a block of results. A number in it stands as its slot."""
    wording: tuple[str, ...] = ()
    """For a line with a measure, the words in no name. Lines of one kind may differ in them."""
    occasion: str = ""
    """For a message: `test`, `best`, `final` or `resume`, if it has that word."""
    ends_a_title: bool = False
    """Whether it counts the training, so that the lines after it are no title's."""
    odd_words: int = 0
    """How many of its words name no number, and are not those of every training log."""
    is_code: bool = False
    looks_like_settings: bool = False
    is_an_entry: bool = False
    """Whether it is one of the lines of a dict or an object that is printed over several."""
    listed_records: range = range(0)
    """The slots of a list of records that each have a counter."""
    has_a_list: bool = False
    """Whether it has a list or a numbered dict after a name that is no counter's."""
    may_precede_its_name: int | None = None
    """A slot. If its number has decimals, the line's values stand before their names."""
    is_a_row_by_split: bool = False
    opens_bar: bool = False
    """Whether it is a bar's first frame, which has no speed yet."""
    continues_bar: bool = False
    lacks_its_counter: bool = False
    """Whether it is a frame of a bar that has measures and no counter."""
    quotes_the_next_line: bool = False
    """As `Best iteration:` does, before a line that was printed long ago."""
    names_the_best: bool = False
    """Whether its first counter is worded as the time of the best value."""
    names_a_run: bool = False
    """Whether it has a word such as `fold`, `trial` or `seed`."""
    run_number: RunNumber | None = None
    lone_name: str = ""
    """A measure's name that is the whole line, so that its value may be the next."""
    trailing_name: str = ""
    """A name at the end, whose value was wrapped to the next line."""
    copies_at: list[int] = field(default_factory=list)
    """The indices of the texts at which further copies of the line begin."""
    has_quoted_names: bool = False
    """That sets a record or a table's row apart from a line that has the same names."""
    has_gradient: bool = False
    """Whether it prints a tensor that gradients flow through, as `print(loss)` does."""
    may_be_an_opening: bool = False
    """Whether it has words, and neither counts, measures nor heads an evaluation."""
    has_timestamp: bool = False
    may_report_failure: bool = False

    @property
    def has_measure(self) -> bool:
        return any(column.hint in MEASURES for column in self.columns)

    @property
    def is_on_a_bar(self) -> bool:
        return self.bar is not None or self.continues_bar

    @property
    def is_prose(self) -> bool:
        return self.odd_words > 1
