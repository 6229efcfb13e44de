"""What shows only once lines are placed in time, and changes how earlier lines should be read."""

from collections.abc import Hashable
from enum import IntEnum, auto
from typing import Any

_MAX_FACTS = 50_000


class Topic(IntEnum):
    HAS_STEPS = auto()
    """The run prints steps, so that its epochs do not stand in for them."""
    VALUES_HAVE_STEPS = auto()
    VALUES_HAVE_EPOCHS = auto()
    HAS_BAR_OF_EPOCHS = auto()
    BAR_PURPOSE = auto()
    """Of a bar: what it counts."""
    BEGINS_LATE = auto()
    """Of a bar's total: the epochs before its first frame had no bar."""
    CLOSES_LATE = auto()
    """Of a bar's total: each pass is drawn a last time after the next has begun."""
    IS_A_LATE_DUMP = auto()
    """Of a reading without values: it first came when the run was past its counter."""
    IS_A_SHORT_PASS = auto()
    """Of a kind, or of bars, and a total: that total is an evaluation's."""
    IS_A_RECAP = auto()
    """Of a reading with values: whether its lines have all had those of an earlier kind's."""
    BEGINS_ATTEMPT = auto()
    """Of a line's number: it seemed only late, but its kind went on counting from there."""
    GOES_BACK_TO_TRAIN = auto()
    """Of a kind: one of its lines went back, and the training went on from there."""
    LAUNCH_START = auto()
    """Of a line's number: a launch begins there, with this many epochs and steps behind it."""
    IS_A_BASELINE = auto()
    """Of a line's number: it has a new launch's first values, from before its first step."""
    FOLLOWS_A_BANNER = auto()
    """Of a kind: whether the job's opening stands before every one of its lines."""
    STANDS_STILL = auto()
    """Of a kind: its counters may repeat within one launch."""
    COUNTS_EACH_EPOCH = auto()
    """Of a counter's total: it is an epoch's length, though the output began in a later epoch."""
    COUNTS_THE_EPOCHS = auto()
    """Of a reading whose counter has no name: whether that has always been the run's epoch."""
    ONLY_EPOCHS = auto()
    """Of some lines: they go through their epochs while the steps stand still."""
    STRAY_COUNTER = auto()
    """Of a reading: its counter is rare, and the training counts nothing but epochs."""
    COMES_AGAIN = auto()
    """Of a kind that first named a step after some epochs without one."""
    EPOCH_IS_AHEAD = auto()
    """Of a reading without values: it counts epochs from 1, and the training's lines from 0."""
    BEGINS_AT_EPOCH_ONE = auto()
    """The first steps are in epoch 1, though a line before them names epoch 0."""
    EPOCH_IS_BEHIND = auto()
    """Of a reading with values: it counts epochs from 0, and the training's steps from 1."""
    PRECEDES_COUNTER = auto()
    """Of a kind: whether it was printed `once` or `often` before the first counter."""
    STEP_FOLLOWS = auto()
    """Of a kind with an epoch and no step: whether a line with the step has come after each."""
    REPEATS = auto()
    """Of a line's series: why it has several lines at one step."""
    DOUBLES_ITS_LINES = auto()
    """The output has a kind of line that always comes twice in a row."""
    IS_NOT_DOUBLED = auto()
    """Of a kind: one of its lines came alone, or an odd number of times."""
    RESTATES = auto()
    """Of two kinds: whether the names that they share have always had the same values."""
    RANK_COUNT = auto()
    """Of a line's series: how many ranks print it."""
    SHARES_STEPS = auto()
    """Of a line's series: its lines meet at a step now and then, as parallel episodes do."""
    LAG = auto()
    """Of a line's series: by how many steps its lines begin before their counter."""
    STRAY_HEADING = auto()
    """Of a line's number: the heading above it is not its own, since training goes on from it."""
    ONCE_AN_ATTEMPT = auto()
    """Of a kind without measures: whether it is printed once for each attempt, as settings are."""
    APART = auto()
    """Of a name and a site: that site needs a series of its own."""
    TITLES = auto()
    """Of a line's series: the titles that it comes under at each step, each with its own words."""
    REPEATS_ANYWAY = auto()
    """Of a line's series: it comes again at its step, whether or not a message stands before it."""
    NUMBERS_ITS_RESULTS = auto()
    """Of a kind: whether its counter only says which of its results each line is."""
    ALSO_IN_TRAINING = auto()
    """Of a name that an evaluation printed first."""
    HAS_RESULT = auto()
    """Of an evaluation's measure: a result such as `val_loss` comes after its batches."""
    NEEDED_AVERAGES = auto()
    """Of an evaluation's running averages: a reading of those that its printed result lacks."""
    COMMON_WORDS = auto()
    """Of a name: the words that all its sites have, and that so tell none apart."""


_FOUNDING = (
    Topic.STRAY_COUNTER,
    Topic.NUMBERS_ITS_RESULTS,
    Topic.COUNTS_THE_EPOCHS,
    Topic.GOES_BACK_TO_TRAIN,
    Topic.DOUBLES_ITS_LINES,
    Topic.IS_NOT_DOUBLED,
)
"""They say what the steps and the lines are. News of them puts all other facts in doubt."""


class Findings:
    """Facts, each about a subject. They outlive one reading of the output, and inform the next."""

    def __init__(self) -> None:
        self.is_news = False
        """Whether a fact was added since the caller last cleared this."""
        self.can_correct_lines = True
        """Whether the lines so far will be read again in the light of new facts."""
        self._facts: dict[tuple[Topic, Hashable], Any] = {}
        self._is_overturned = False

    def begin_reading(self) -> None:
        """Call it before the lines are read again."""
        if self._is_overturned:
            self._facts = {key: fact for key, fact in self._facts.items() if key[0] in _FOUNDING}
        self.is_news = self._is_overturned = False

    def get(self, topic: Topic, subject: Hashable = None) -> Any:
        return self._facts.get((topic, subject))

    def all_of(self, topic: Topic) -> dict[Hashable, Any]:
        return {subject: fact for (its, subject), fact in self._facts.items() if its is topic}

    def add(
        self, topic: Topic, subject: Hashable = None, fact: Any = True, *, is_news: bool = True
    ) -> None:
        """Without `is_news`, it is known to change nothing that was read so far."""
        if self.get(topic, subject) != fact and len(self._facts) < _MAX_FACTS:
            self._facts[topic, subject] = fact
            self.is_news |= is_news
            self._is_overturned |= is_news and topic in _FOUNDING
