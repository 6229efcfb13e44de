"""What can be told of a line from its text alone: its columns, and what their names suggest.

A log repeats a few texts around its numbers, so each is analysed only once.
"""

import functools
import re
from dataclasses import dataclass, field, replace
from typing import Literal

from tuiwatch.readers.console import skeleton as skeletons
from tuiwatch.readers.console.failures import may_report_failure
from tuiwatch.readers.console.fields import Field, fields
from tuiwatch.readers.console.lines import BAR, WRAPPED
from tuiwatch.readers.console.skeleton import FIRST_SLOT, SLOT
from tuiwatch.readers.console.wording import (
    ANNOUNCEMENT,
    CHANGE,
    CODE,
    EVALUATION,
    LABEL_WORD,
    LIBRARY_MESSAGE,
    MEASURES,
    NAMES_THE_NEXT_LINE,
    OTHER_WORK,
    PHYSICAL_UNIT,
    PLAIN_WORD,
    QUOTES_THE_NEXT_LINE,
    WORD,
    Hint,
    hint_of,
    split_in,
)
from tuiwatch.state.counters import EPOCH, FRACTION_RANK, GLOBAL_RANK, counter_rank
from tuiwatch.state.names import (
    EVALUATION_WORD,
    TRAINING_WORD,
    Split,
    is_learning_rate,
    is_measure,
    is_setting,
)

MAX_LAYOUTS = 4096
Purpose = Literal["training", "evaluation", "epochs", "other"]

_NOT_COUNTING = re.compile(
    r"(?i)per|skipped|nan|max|min|warmup|micro|every|best|num|total|accumulation|next|last"
    r"|remaining|resume|decay|save|log|logging|time|avg|average|sec|ms|loss|acc|this|each"
)
_STEP_UNIT = re.compile(r"(?:it|iter|step|batch|epoch|episode)\w*/s|s/(?:it|step|batch|epoch|epi)")
_STAMPED = re.compile(r"\0-\d\d-\d\d[ T]")
_MEASURE_PHRASE = re.compile(r"(?:[^\W\d][\w-]* ?)+")
_PHRASE_END = re.compile(r"(?i) (?:at|after|on|of|for|in|over)\b.*")
_OPENS_A_LIST = re.compile(r"(?i)loss(?:es)?\s*(?::\s*\{?|\{)['\"]?\Z")
_TAG = re.compile(r"\[[\w !]{1,40}\]|\([\w !]{1,40}\)|\|[\w !]{1,40}(?=\|)")
_OPENS_AN_ARRAY = re.compile(
    rf"(?P<opening>(?:\[\s*){{1,8}}){SLOT}\.?(?:(?:,\s*|\s+){SLOT}\.?)+\s*(?P<closing>,?\s*\Z|\])"
)
_NAMES_A_DURATION = re.compile(r"\b(\w+) ?[:=] ?\|")
"""In a skeleton, a bar stands where a duration or a date was."""
_MOST_HEADING_WORDS = 6
_MOST_LISTED = 12
_LONGEST_ROW = 32
"""More numbers without names are an array that was printed."""
_SCALES = {"k": 1000, "K": 1000, "M": 1_000_000}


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
    listed_after: int | None = None
    """The slot before it, if it goes on a list of numbers that have one name."""
    is_percentage: bool = False

    @property
    def is_time_or_size(self) -> bool:
        """Any program may print these, so they are no sign of training."""
        return self.hint is Hint.BOOKKEEPING and not is_learning_rate(self.name)


@dataclass(frozen=True, slots=True)
class Bar:
    counter: Column
    purpose: Purpose | None
    """What its description says."""
    description: str
    counts_the_whole_run: bool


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
    odd_words: int = 0
    """How many of its words name no number, and are not those of every training log."""
    is_code: bool = False
    looks_like_settings: bool = False
    continues_bar: bool = False
    lacks_its_counter: bool = False
    """Whether it is a frame of a bar that has measures and no counter."""
    quotes_the_next_line: bool = False
    """As `Best iteration:` does, before a line that was printed long ago."""
    lone_name: str = ""
    """A measure's name that is the whole line, so that its value may be the next."""
    trailing_name: str = ""
    """A name at the end, whose value was wrapped to the next line."""
    copies_at: list[int] = field(default_factory=list)
    """The indices of the texts at which further copies of the line begin."""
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


@functools.lru_cache(maxsize=MAX_LAYOUTS)
def layout_of(key: str) -> Layout:
    """`key` is the line with a NUL in place of each number."""
    texts = key.split("\0")
    layout = Layout(may_report_failure=may_report_failure(key))
    layout.continues_bar = key.startswith(WRAPPED)
    layout.quotes_the_next_line = bool(QUOTES_THE_NEXT_LINE.search(key[-40:]))
    if (lone := NAMES_THE_NEXT_LINE.fullmatch(key[:80])) and is_measure(lone[1]):
        layout.lone_name = lone[1]
    is_plain_text = len(texts) == 1 and not re.search(r"(?i)nan|inf\b", key)
    if len(texts) > skeletons.MAX_SLOTS or (is_plain_text and not split_in(key[:200])):
        return layout
    if copies_at := _copies_at(texts):
        layout.copies_at = copies_at
        return layout
    skeleton, layout.words = skeletons.build(texts)
    layout.is_code = bool(LIBRARY_MESSAGE.search(key, 0, 200))
    layout.has_timestamp = bool(_STAMPED.search(key, 0, 80))
    if BAR in key:
        skeleton = skeletons.without_glued_settings(skeletons.without_cut_number(skeleton))
    _Analysis(layout, skeleton).run()
    return layout


def _copies_at(texts: list[str]) -> list[int]:
    """Where a line begins again, because the program printed no newline."""
    opening = texts[0].strip()
    if len(opening) >= 3 and texts[0] in texts[2:-1] and WORD.search(opening):
        return [at for at in range(2, len(texts) - 1) if texts[at] == texts[0]]
    if len(texts) < 5 or not is_measure(texts[1]):
        return []
    # An opening that says less counts if only punctuation is before it, and the same name follows.
    return [
        at
        for at in range(2, len(texts) - 2)
        if texts[at + 1] == texts[1]
        and (text := texts[at].rstrip()).endswith(opening)
        and not WORD.search(text.removesuffix(opening))
    ]


class _Analysis:
    def __init__(self, layout: Layout, skeleton: str) -> None:
        self.layout = layout
        # `Epoch(val) [1]` says the same as `val Epoch [1]`.
        self.skeleton = re.sub(r"(?i)\b(epoch|iter|step)\((\w+)\)", r"\2 \1", skeleton)
        self.skeleton = _without_tags(self.skeleton)
        self.words: list[str] = []
        self.split: Split | None = None
        self.has_value = self.is_announcing = False
        self.unclaimed = ""
        """A measure's name that no number has taken, as in `Loss at step 3: 0.5`."""
        self.lists_measures = False
        """Whether a measure's name heads the values, as in `Losses: G: 0.5, D: 0.3`."""
        self.list_name, self.listed = "", 0
        self.bar_counter: Column | None = None
        self.description = self.title = ""
        """The title is a name before a bare number, as `Train net output` is before `#0`."""
        self.has_counter_after_bar = bool(re.search(rf"{BAR}\s*{SLOT}/(?:{SLOT}|\?)", skeleton))

    def run(self) -> None:
        layout = self.layout
        found, ending = fields(self.skeleton)
        for before, item, after in zip([None, *found], found, [*found[1:], None], strict=False):
            self._take(before, item, after)
        self._pair_unnamed_counters()
        self._mark_arrays()
        layout.trailing_name = "".join(re.findall(r"[\w/.@-]+:\s*\Z", ending[-200:]))
        words_before_ending = list(self.words)
        self._label(ending)
        # A remark after the measures, such as `saved as the best`, does not make another kind.
        has_stated_measure = any(c.hint is Hint.MEASURE and c.has_sign for c in layout.columns)
        words = words_before_ending if has_stated_measure else self.words
        timed = _NAMES_A_DURATION.findall(self.skeleton, 0, 2000)
        layout.odd_words = sum(not (PLAIN_WORD.fullmatch(word) or word in timed) for word in words)
        layout.is_code |= bool(CODE.search(self.skeleton[:2000])) and BAR not in self.skeleton
        layout.is_code |= sum(not column.name for column in layout.columns) > _LONGEST_ROW
        layout.looks_like_settings = self._looks_like_settings(found)
        layout.is_heading = (
            layout.split is not None
            and len(self.words) <= _MOST_HEADING_WORDS
            and not re.search(r"\w=\S", self.skeleton)
            and not (layout.is_code or self.is_announcing or OTHER_WORK.search(self.skeleton))
        )
        if self.bar_counter:
            layout.bar = self._bar(self.bar_counter)
        elif BAR in self.skeleton and all(c.hint is not Hint.MEASURE for c in layout.columns):
            layout.columns, layout.is_heading = [], False
        elif BAR in self.skeleton:
            layout.lacks_its_counter = all(c.hint is not Hint.COUNTER for c in layout.columns)
        if layout.columns or layout.bar or layout.is_heading:
            flags = layout.bar, layout.split, layout.is_code, layout.is_prose, layout.is_heading
            columns = [
                (c.slot, c.total_slot, c.name, c.hint.value, c.rank, c.split, c.scale, c.unit)
                for c in layout.columns
            ]
            layout.family = repr((columns, flags, layout.continues_bar))
            labels = [column.label for column in layout.columns] or self.words
            layout.signature = f"{layout.family} {labels}"

    def _take(self, before: Field | None, item: Field, after: Field | None) -> None:
        if self._is_bar_counter(item):
            self.description = " ".join([*self.words, item.label.partition(BAR)[0], item.name])
            self._label(f"{item.label} {item.name}")
            self.bar_counter = Column(item.slot, "bar", Hint.COUNTER, item.total_slot)
            return
        if before and "|" in item.label and self._announces(before.name):
            self.is_announcing = False  # It was one cell of a row, as `| loading time 0.3 |` is.
        self._label(item.label)
        lead, rank = _split_counter_name(item)
        announces = self._announces(item.name)
        self.is_announcing |= announces and not item.sign
        is_before_fraction = after is not None and after.total_slot is not None and not after.name
        if self.is_announcing or announces or item.is_part_of_a_word:
            self._take_aside(item)
        elif item.name.lower() == "epochs" and item.total_slot is not None:
            self._add_counter(item, EPOCH)
        elif rank is not None:
            self._label(lead)
            self._add_counter(item, rank)
        elif TRAINING_WORD.fullmatch(item.name) and is_before_fraction and not item.total_slot:
            self._add_counter(item, EPOCH)
        elif item.total_slot is not None:
            self._take_fraction(before, item, after)
        elif item.name:
            self._take_named(item)
        else:
            self._take_unnamed(before, item, after)

    @functools.cached_property
    def _change(self) -> re.Match[str] | None:
        return CHANGE.search(self.skeleton, 0, 300)

    def _take_aside(self, item: Field) -> None:
        change = self._change
        is_new_value = change is not None and change["value"] == chr(FIRST_SLOT + item.slot)
        name = change["name"] if change and is_new_value else item.name
        is_stated = is_new_value or not (change or item.is_part_of_a_word or item.total_slot)
        if is_stated and hint_of(name, item.unit) in MEASURES:
            # It has no label, since one curve may be announced in several wordings.
            self.layout.columns.append(Column(item.slot, name, Hint.ANNOUNCED, split=self.split))
        else:
            self._add(item, item.name, Hint.ASIDE)

    def _take_named(self, item: Field) -> None:
        name, hint = item.name, hint_of(item.name, item.unit)
        if self.unclaimed and item.sign and hint is not Hint.MEASURE and not item.label.strip():
            name, hint = self.unclaimed, hint_of(self.unclaimed, item.unit)
        self.lists_measures |= bool(self.unclaimed and _OPENS_A_LIST.search(item.label))
        if self.lists_measures and item.sign and hint is Hint.UNKNOWN:
            hint = Hint.MEASURE
        is_description = BAR in self.skeleton and not (self.bar_counter or item.sign)
        if hint is Hint.IDENTIFIER or (is_description and hint is not Hint.MEASURE):
            self._label("" if item.sign else name)
            self._add(item, name, Hint.IDENTIFIER)
            return
        if item.unit in _SCALES and "mem" not in name.lower():
            hint = Hint.ASIDE  # After 999K comes 1M.
        if " " in name or EVALUATION_WORD.fullmatch(name):
            self.split = split_in(name) or self.split
        self._add_value(item, name, hint)

    def _take_unnamed(self, before: Field | None, item: Field, after: Field | None) -> None:
        joint = before.after[before.taken :].strip() if before else None
        if before and before.total_slot is not None and self.list_name and joint in ("=", "("):
            self._add_value(item, self.list_name, hint_of(self.list_name, item.unit))
        elif self.unclaimed and item.sign:
            self._add_value(item, self.unclaimed, hint_of(self.unclaimed, item.unit))
        elif re.match(r" epochs\b", item.after) and "for" in item.label.split():
            self._add(item, "", Hint.TOTAL_EPOCHS)
        elif self._is_index(before, item):
            self._add_counter(item, 0)
        elif before and self.listed == 1 and self.list_name and _is_indexed(before):
            hint = hint_of(before.name, item.unit)
            self._add(item, f"{before.name} {chr(FIRST_SLOT + before.slot)}", hint)
            self.list_name = ""
        elif self.list_name and joint in (",", "") and self._goes_on_list(item):
            self.listed += 1
            name = f"{self.list_name} ({self.listed})"
            if before and joint == "" and self.listed == 2 and is_measure(before.name):
                name = f"{before.name} {chr(FIRST_SLOT + before.slot)}"  # Perhaps as `acc 2 0.93`.
            self._add(item, name, Hint.UNKNOWN)
            columns = self.layout.columns
            columns[-1] = replace(columns[-1], listed_after=columns[-2].slot)
        else:
            if self.list_name and self.listed == _MOST_LISTED and joint in (",", ""):
                listed = self.layout.columns[-self.listed :]  # So long a list is an array.
                self.layout.columns[-self.listed :] = [replace(c, hint=Hint.ASIDE) for c in listed]
            self.list_name = ""
            is_aside = self.has_value or self.bar_counter or hint_of("x", item.unit) != Hint.UNKNOWN
            self._add(item, "", Hint.ASIDE if is_aside else Hint.UNKNOWN)

    def _goes_on_list(self, item: Field) -> bool:
        return self.listed < _MOST_LISTED and item.unit in ("", "%")

    def _take_fraction(self, before: Field | None, item: Field, after: Field | None) -> None:
        name = item.name if is_measure(item.name) else self.unclaimed if item.sign else ""
        joint = item.after.strip()
        is_worked_out = after and (joint == "=" or (joint == "(" and after.unit == "%"))
        if name and is_worked_out:
            self._add(item, name, Hint.ASIDE)
            self.list_name = name
        elif name and not re.match(r" ?(?:batch|step|iter)", item.after, re.IGNORECASE):
            self._add_value(item, name, hint_of(name, ""))
            self._add_paired(item.total_slot, f"{name} (2)")
        elif "/" in item.unit or (before and _is_tallied_by(before, item)):
            self._add(item, item.name, Hint.ASIDE)
        elif item.name and item.sign and self.has_value:
            self._add_paired(item.slot, item.name)
            self._add_paired(item.total_slot, f"{item.name} (2)")
        else:
            self._label(item.name)
            self._add_counter(item, FRACTION_RANK)

    def _add_paired(self, slot: int | None, name: str) -> None:
        assert slot is not None
        column = Column(slot, name, Hint.UNKNOWN, has_sign=True, split=self.split, is_paired=True)
        self.layout.columns.append(column)

    def _is_bar_counter(self, item: Field) -> bool:
        if self.bar_counter:
            return False
        if item.total_slot is None:  # A bar with no total.
            return bool(re.match(r"(?:it|/\?|step|batch) \[[|\ue000-\uf8ff]", item.after))
        behind = item.label.rstrip().endswith(BAR) and not item.name
        is_timed = item.after.startswith(" [|")
        ends_frame = BAR in self.skeleton and self.skeleton.rstrip()[-1] == chr(
            FIRST_SLOT + item.total_slot
        )
        is_placed = (
            item.after.lstrip().startswith(BAR) or is_timed or (ends_frame and not item.name)
        )
        return behind or (is_placed and not self.has_counter_after_bar)

    def _is_index(self, before: Field | None, item: Field) -> bool:
        """As in `[12] loss`, `12: loss` or `[1, 200] loss`."""
        if self.bar_counter:
            return False
        if before is None:
            return not WORD.search(item.label) and item.after.startswith(("]", ":"))
        first = self.layout.columns[0]
        is_pair = len(self.layout.columns) == 1 and not first.name and item.after.startswith("]")
        if is_pair and before.after.startswith(","):
            self.layout.columns[0] = Column(first.slot, "", Hint.COUNTER, rank=0)
        return is_pair and self.layout.columns[0].rank == 0

    def _label(self, text: str) -> None:
        self.words += LABEL_WORD.findall(text[:2000])
        self.split = split_in(text) or self.split
        self.is_announcing |= self._announces(text)
        if not self.has_value:
            self.layout.split = self.split
        phrases = (_PHRASE_END.sub("", found).strip() for found in _MEASURE_PHRASE.findall(text))
        named = [phrase for phrase in phrases if is_measure(phrase) and phrase.count(" ") < 4]
        self.unclaimed = named[-1] if named else self.unclaimed

    def _announces(self, text: str) -> bool:
        is_structured = BAR in self.skeleton or "{" in self.skeleton
        return not is_structured and bool(ANNOUNCEMENT.search(text))

    def _add_counter(self, item: Field, rank: int) -> None:
        name = item.name.rpartition(" ")[2].lower() if rank != FRACTION_RANK else ""
        self._add(item, name, Hint.COUNTER, rank)
        self.list_name = ""

    def _add_value(self, item: Field, name: str, hint: Hint) -> None:
        self._add(item, name, hint)
        self.has_value |= bool(item.sign) or hint is not Hint.UNKNOWN
        self.unclaimed = ""
        is_listable = hint in (*MEASURES, Hint.UNKNOWN)
        self.list_name, self.listed = name if is_listable else "", 1

    def _add(self, item: Field, name: str, hint: Hint, rank: int | None = None) -> None:
        label = " ".join([*self.words[-_MOST_HEADING_WORDS:], self.title]).strip()
        if hint is Hint.UNKNOWN and not (item.sign or self.title):
            self.title = name
        scale = _SCALES.get(item.unit, 1) if hint is Hint.COUNTER else 1
        unit = item.unit if PHYSICAL_UNIT.fullmatch(item.unit) else ""
        has_sign, total = bool(item.sign), item.total_slot
        column = Column(
            item.slot, name, hint, total, rank, has_sign, self.split, label, scale, unit
        )
        self.layout.columns.append(replace(column, is_percentage=item.unit == "%"))

    def _mark_arrays(self) -> None:
        """Numbers in square brackets are data, unless a measure's name heads a whole flat list."""
        columns = self.layout.columns
        for array in _OPENS_AN_ARRAY.finditer(self.skeleton, 0, 2000):
            slots = set(map(skeletons.slot_of, skeletons.SLOTS.findall(array[0])))
            inside = [at for at, column in enumerate(columns) if column.slot in slots]
            if not (inside and (first := columns[inside[0]]).name) or first.hint is Hint.COUNTER:
                continue
            is_whole_list = array["closing"] == "]" and array["opening"].count("[") == 1
            # A rate or a momentum is listed for each group of parameters.
            is_per_group = array["closing"] == "]" and first.hint is Hint.BOOKKEEPING
            if not (is_per_group or (is_whole_list and first.hint in MEASURES)):
                for at in inside:
                    is_doubtful = is_whole_list and columns[at].hint is Hint.UNKNOWN
                    hint = Hint.ELEMENT if is_doubtful else Hint.ASIDE
                    columns[at] = replace(columns[at], hint=hint)

    def _pair_unnamed_counters(self) -> None:
        """Of `[3/10][40/500]`, or of `3/10` before a bar, the first is the epoch."""
        columns = self.layout.columns
        unnamed = [c for c in columns if c.hint is Hint.COUNTER and not c.name]
        is_pair = len(unnamed) == 2 or (len(unnamed) == 1 and self.bar_counter is not None)
        if is_pair and all(column.rank != EPOCH for column in columns):
            first = unnamed[0]
            if self.bar_counter is None or first.total_slot is not None:
                epoch = Column(first.slot, "", Hint.COUNTER, first.total_slot, EPOCH)
                columns[columns.index(first)] = epoch

    def _looks_like_settings(self, found: list[Field]) -> bool:
        columns = self.layout.columns
        counters = [column for column in columns if column.hint is Hint.COUNTER]
        if any(counter.total_slot is not None for counter in counters) or self.bar_counter:
            return False
        measures = sum(column.hint is Hint.MEASURE for column in columns)
        is_assignment = not counters and bool(found) and all(f.sign == " = " for f in found)
        is_entry = len(found) == 1 and bool(re.match(r"[|\s]+\S.*[,)]\s*\Z", self.skeleton))
        settings = sum(is_setting(column.name) for column in columns)
        return settings > max(measures, 1) or is_assignment or is_entry

    def _bar(self, counter: Column) -> Bar:
        text = self.description
        words = " ".join(WORD.findall(text))
        return Bar(counter, self._purpose(text), words, bool(re.search(r"(?i)\bsteps\b", text)))

    def _purpose(self, description: str) -> Purpose | None:
        columns, has_measure = self.layout.columns, self.layout.has_measure
        has_counter = any(column.hint is Hint.COUNTER for column in columns)
        opening = description if has_counter else self.skeleton.partition(BAR)[0] or description
        if OTHER_WORK.search(opening) and not has_measure:
            return "other"
        if split_in(description) in EVALUATION:
            return "evaluation"
        has_epoch = any(column.rank == EPOCH for column in columns)
        if not has_epoch and re.search(r"(?i)\bepochs?\b", description):
            return "epochs"
        counts = re.search(r"(?i)\b(?:steps?|iter\w*|batch\w*|episodes?)\b", description)
        if counts or TRAINING_WORD.search(description) or any(c.rank for c in columns):
            return "training"
        timed = re.search(r"[^\W\d]/s\b|\bs/\w", self.skeleton)
        foreign = WORD.search(description) or (timed and not _STEP_UNIT.search(self.skeleton))
        may_measure = has_measure or any(c.hint is Hint.UNKNOWN and c.has_sign for c in columns)
        return "other" if foreign and not may_measure else None


def _without_tags(skeleton: str) -> str:
    """A tag such as `[new best]` on a line of several measures does not make it an announcement."""
    if sum(map(is_measure, skeletons.SLOTS.split(skeleton[:2000]))) < 2:
        return skeleton
    return _TAG.sub(lambda tag: " " if ANNOUNCEMENT.search(tag[0]) else tag[0], skeleton)


def _is_tallied_by(score: Field, fraction: Field) -> bool:
    """As in `acc: 58% (580/1000)`."""
    return is_measure(score.name) and not fraction.name and score.after.replace(" ", "") == "%("


def _is_indexed(item: Field) -> bool:
    """As in `loss[3] = 0.5` and `Recall @ 10: 0.5`, where the first number is not the value."""
    sign = "[:=]" if is_measure(item.name) else "="
    return not item.sign and bool(re.fullmatch(rf"[\])]? *{sign} *", item.after))


def _split_counter_name(item: Field) -> tuple[str, int | None]:
    """The words before a counter's own name, as in `completed step`, and its rank."""
    if item.unit in ("ms", "s") and item.sign:  # As in `Step: 54ms`.
        return "", None
    if (rank := counter_rank(item.name)) is not None:
        return "", rank
    lead, _, last = item.name.partition("_")
    if split_in(lead) and (counter_rank(last) or 0) >= GLOBAL_RANK:
        return lead, counter_rank(last)
    lead, _, last = item.name.rpartition(" ")
    rank = counter_rank(last)
    is_quantity = _NOT_COUNTING.fullmatch(lead.rpartition(" ")[2]) and not is_measure(lead)
    if rank is None or last.endswith("s") or is_quantity or (is_measure(lead) and item.sign):
        return "", None
    return lead, rank
