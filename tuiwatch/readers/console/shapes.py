"""Works out what the numbers of a line mean.

A shape is the text around a line's numbers, and a slot is a number's index in the line. A log
repeats a few shapes, so each is analysed only once.
"""

import functools
import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tuiwatch.readers.console import skeleton as skeletons
from tuiwatch.readers.console.failures import may_report_failure
from tuiwatch.readers.console.lines import BAR
from tuiwatch.readers.console.skeleton import SLOT, Field
from tuiwatch.state.counters import EPOCH, FRACTION_RANK, GLOBAL_RANK, counter_rank
from tuiwatch.state.names import (
    EVALUATION_WORD,
    TRAINING_WORD,
    declared_total,
    is_evaluation,
    is_identifier,
    is_learning_rate,
    is_measure,
    is_setting,
)

BarKind = Literal["training", "evaluation", "epochs", "unlabelled", "other"]

_NOT_COUNTING = re.compile(
    r"(?i)per|skipped|nan|max|min|warmup|micro|every|best|num|total|accumulation|next|last|start"
    r"|remaining|resume|decay|save|log|logging|time|avg|average|sec|ms|global(?= batch)"
)
_NOT_TRAINING_WORK = re.compile(
    r"(?i)\b(?:load(?:ing)?\b|(?:down|up)load|generat|tokeniz|map\b|filter|writ|sav|extract|pars"
    r"|fetch|pack|cach|scan|convert|resolv|(?:pre)?process|prepar|build|read|copy|format|apply"
    r"|truncat|adding|encod|index|split|creat|compil|install)"
)
_CODE = re.compile(
    r"^\W*(?:def|if|elif|for|while|return|assert|import|from)\s.*[:(=]|^\s*(?:#|//|>>>)\s|\bself\."
    rf"|\w\(\w+=|\s#\s|^\s*{SLOT}\s*[│|]?\s+\w+ = |--\w+[ =]"
)
_STEP_UNIT = re.compile(r"(?:it|iter|step|batch|epoch)\w*/s|s/(?:it|step|batch|epoch)")
_COUNTED = re.compile(r" ?(?:batch|step|iter)", re.IGNORECASE)
_STAMPED = re.compile(r"\0-\d\d-\d\d[ T]")
_WORD = re.compile(r"[^\W\d_]{2,}")
_PLAIN_WORD = re.compile(r"(?i)train(?:ing)?|completed|finished|done|batch(?:es)?|steps?|epochs?")


class Count(NamedTuple):
    """The slots of a counter's number and of its total."""

    slot: int
    total_slot: int | None
    name: str = ""
    rank: int = 0


@dataclass(slots=True, eq=False)
class Shape:
    """What the numbers mean in every line that has the same text around them."""

    slots: dict[str, int] = field(default_factory=dict)
    """The slot of each value, by its name."""
    words: list[str] = field(default_factory=list)
    """Words that stand for numbers, such as `nan`. Their slots follow the line's real numbers."""
    evaluated: set[str] = field(default_factory=set)
    """The names that stand after a word such as `validation`."""
    counter: Count | None = None
    counter_slots: list[int] = field(default_factory=list)
    """The slots of all counters, including those not chosen as the step."""
    epoch: Count | None = None
    declared: dict[str, int] = field(default_factory=dict)
    """The slots of settings that give the run's `steps` or `epochs`."""
    bar: BarKind | None = None
    evaluating: bool = False
    """The line as a whole belongs to an evaluation."""
    has_measure: bool = False
    """Some value is a loss, an accuracy or the like."""
    looks_like_config: bool = False
    """The line looks like settings or source code."""
    prose: bool = False
    """The line has words that name no number."""
    whole_run: bool = False
    """The counter's name says that it does not start again with each epoch."""
    trailing_name: str = ""
    """A name at the end, whose value was wrapped to the next line."""
    second_copy_at: int = 0
    """The index of the text at which a second copy of the line begins."""
    has_timestamp: bool = False
    may_report_failure: bool = False


@functools.lru_cache(maxsize=4096)
def shape_of(key: str) -> Shape:
    """`key` is the line with a NUL in place of each number."""
    texts = key.split("\0")
    shape = Shape(may_report_failure=may_report_failure(key))
    if len(texts) > skeletons.MAX_SLOTS or (len(texts) == 1 and not key.endswith(("nan", "inf"))):
        shape.prose = True
        return shape
    if len(texts[0].strip()) >= 3 and texts[0] in texts[2:-1]:
        shape.second_copy_at = texts.index(texts[0], 2)
        return shape
    skeleton, shape.words = skeletons.build(texts)
    shape.has_timestamp = bool(_STAMPED.search(key, 0, 80))
    _Analysis(shape, skeleton).run()
    return shape


class _Analysis:
    def __init__(self, shape: Shape, skeleton: str) -> None:
        self.shape = shape
        # `Epoch(val) [1]` says the same as `val Epoch [1]`.
        self.skeleton = re.sub(r"(?i)\b(epoch|iter|step)\((\w+)\)", r"\2 \1", skeleton)
        self.counters: list[Count] = []
        self.labels: list[str] = []
        self.in_evaluation = False
        self.settings = 0
        self.bar_counter: Count | None = None
        self.description: str | None = None

    def run(self) -> None:
        shape = self.shape
        found = list(skeletons.fields(self.skeleton))
        for index, item in enumerate(found):
            self._take(item, found[index + 1] if index + 1 < len(found) else None, index == 0)
        ending = skeletons.trailing_text(self.skeleton)
        shape.trailing_name = "".join(re.findall(r"[\w/.@-]+:\s*\Z", ending[-200:]))
        self.labels.append(ending)
        self._choose_counter()
        shape.has_measure = any(map(is_measure, shape.slots))
        if shape.has_measure and shape.declared.get("steps") in shape.counter_slots:
            del shape.declared["steps"]  # Such as `total_timesteps`, which here is the count.
        leftover = _WORD.findall(" ".join(self.labels))
        shape.prose = any(not _PLAIN_WORD.fullmatch(word) for word in leftover)
        has_total = shape.counter is not None and shape.counter.total_slot is not None
        shape.looks_like_config = bool(_CODE.search(self.skeleton)) or (
            self.settings > 1 and not has_total
        )
        shape.looks_like_config |= not shape.counter_slots and all(
            item.sign == " = " for item in found
        )
        if self.bar_counter or BAR in self.skeleton:
            shape.bar = self._bar_kind()

    def _take(self, item: Field, following: Field | None, first: bool) -> None:
        if self._is_bar_counter(item):
            self.description = " ".join([*self.labels, item.label.partition(BAR)[0], item.name])
            self._label(item.label + " " + item.name)
            self.bar_counter = Count(item.slot, item.total_slot, "bar")
            return
        self._label(item.label)
        before_fraction = bool(following and following.total_slot and not following.name)
        lead, rank = _split_counter_name(item.name)
        if kind := declared_total(item.name):
            self.shape.declared[kind] = item.slot
        elif not item.name and re.match(r" epochs\b", item.after) and "for" in item.label.split():
            self.shape.declared["epochs"] = item.slot
        if item.name.lower() == "epochs" and item.total_slot is not None:
            rank = EPOCH
        if rank is not None:
            self._label(lead)
            self._count(item, rank)
        elif TRAINING_WORD.fullmatch(item.name) and before_fraction and not item.total_slot:
            self._count(item, EPOCH)
        elif item.total_slot is not None:
            self._take_fraction(item, following)
        elif item.name and not kind:
            self._value(item.name, item.slot, item.sign)
        elif not item.name and not self.shape.slots and self._is_index(item, first):
            self._count(item, 0)

    def _is_bar_counter(self, item: Field) -> bool:
        if self.bar_counter:
            return False
        if item.total_slot is None:  # A bar with no total.
            return bool(re.match(r"(?:it|/\?|step|batch) \[[|\ue000-\uf8ff]", item.after))
        behind = item.label.rstrip().endswith(BAR) and not item.name
        return behind or (item.after.lstrip().startswith(BAR) and not self._counter_follows_bar())

    def _counter_follows_bar(self) -> bool:
        return bool(re.search(rf"{BAR}\s*{SLOT}/(?:{SLOT}|\?)", self.skeleton))

    def _is_index(self, item: Field, first: bool) -> bool:
        """As in `[12] loss`, `12: loss` or `[1, 200] loss`."""
        if first:
            return not _WORD.search(item.label) and item.after.startswith(("]", ":", ","))
        return len(self.counters) == 1 and not self.counters[0].rank and item.after.startswith("]")

    def _take_fraction(self, item: Field, following: Field | None) -> None:
        if is_measure(item.name):
            if following and item.after.strip() == "(" and following.after.startswith("%"):
                self._value(item.name, following.slot, item.sign)
        elif _COUNTED.match(item.after) or not (item.name and item.sign and self.shape.slots):
            self._label(item.name)
            self._count(item, FRACTION_RANK)

    def _label(self, text: str) -> None:
        self.labels.append(text)
        self._update_split(text)
        if self.in_evaluation and not self.shape.slots:
            self.shape.evaluating = True

    def _update_split(self, text: str) -> None:
        evaluation = max((word.end() for word in EVALUATION_WORD.finditer(text)), default=0)
        training = max((word.end() for word in TRAINING_WORD.finditer(text)), default=0)
        if evaluation or training:
            self.in_evaluation = evaluation > training

    def _count(self, item: Field, rank: int) -> None:
        name = item.name.rpartition(" ")[2].lower() if rank != FRACTION_RANK else ""
        count = Count(item.slot, item.total_slot, name, rank)
        self.shape.counter_slots.append(item.slot)
        if rank != EPOCH:
            self.counters.append(count)
        elif self.shape.epoch is None:
            self.shape.epoch = count

    def _value(self, name: str, slot: int, sign: str) -> None:
        shape = self.shape
        self.settings += is_setting(name)
        if is_identifier(name) or (not sign and self.description is None and self._bar):
            self.labels.append("" if sign else name)
            self._update_split(name)
            if self.in_evaluation and not shape.slots:
                shape.evaluating = True
            if not is_measure(name):
                return
        if " " in name or EVALUATION_WORD.fullmatch(name):
            self._update_split(name)
        reusable = not (is_evaluation(name) or is_learning_rate(name) or TRAINING_WORD.match(name))
        if self.in_evaluation and reusable:
            if name in shape.slots and name not in shape.evaluated:
                name = f"eval/{name}"
            else:
                shape.evaluated.add(name)
        shape.slots.setdefault(name, slot)

    @property
    def _bar(self) -> bool:
        return BAR in self.skeleton

    def _choose_counter(self) -> None:
        shape, counters = self.shape, self.counters
        unnamed = [count for count in counters if not count.name]
        if self.bar_counter:
            unnamed.append(self.bar_counter)
        paired = len(unnamed) == 2 and (unnamed[0].total_slot is None) == (
            not unnamed[1].total_slot
        )
        if shape.epoch is None and (paired or (len(unnamed) == 2 and not self.bar_counter)):
            shape.epoch = unnamed[0]
            counters = [count for count in counters if count is not unnamed[0]]
        shape.counter = self.bar_counter or max(counters, key=lambda c: c.rank, default=None)
        shape.whole_run = shape.counter is not None and shape.counter.rank >= GLOBAL_RANK

    def _bar_kind(self) -> BarKind:
        shape, description = self.shape, self.description or ""
        if self.bar_counter is None or (
            _NOT_TRAINING_WORK.search(description) and not shape.has_measure
        ):
            return "other"
        if EVALUATION_WORD.search(description) and shape.evaluating:
            return "evaluation"
        if shape.epoch is None and re.search(r"(?i)\bepochs?\b", description):
            return "epochs"
        shape.whole_run = bool(re.search(r"(?i)\bsteps\b", description))
        counts = re.search(r"(?i)\b(?:steps?|iter\w*|batch\w*)\b", description) or self.counters
        if shape.epoch or counts or TRAINING_WORD.search(description):
            return "training"
        timed = re.search(r"[^\W\d]/s\b|\bs/\w", self.skeleton)
        foreign = _WORD.search(description) or (timed and not _STEP_UNIT.search(self.skeleton))
        return "other" if foreign and not shape.has_measure else "unlabelled"


def _split_counter_name(name: str) -> tuple[str, int | None]:
    """The words before a counter's own name, as in `completed step`, and its rank."""
    if (rank := counter_rank(name)) is not None:
        return "", rank
    lead, _, last = name.rpartition(" ")
    rank = counter_rank(last)
    if rank is None or last.endswith("s") or _NOT_COUNTING.fullmatch(lead.rpartition(" ")[2]):
        return "", None
    return lead, rank
