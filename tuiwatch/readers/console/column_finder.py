"""Goes through a line's fields, and makes a column of each: a counter, a value or an aside."""

import functools
import re
from dataclasses import replace

from tuiwatch.readers.console import skeleton as skeletons
from tuiwatch.readers.console.column_groups import (
    drop_idle_announced_counters,
    keep_twins_apart,
    mark_arrays,
    pair_unnamed_counters,
)
from tuiwatch.readers.console.fields import Field
from tuiwatch.readers.console.layout import Column, RunNumber
from tuiwatch.readers.console.lines import BAR
from tuiwatch.readers.console.skeleton import FIRST_SLOT, SLOT
from tuiwatch.readers.console.vocabulary import (
    ANNOUNCEMENT,
    CHANGE,
    LABEL_WORD,
    MEASURES,
    MOST_LISTED,
    PHYSICAL_UNIT,
    RUN_NUMBER,
    TAG,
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
    is_measure,
)

_NOT_COUNTING = re.compile(
    r"(?i)per|skipped|nan|max|min|warmup|micro|every|best|num|total|accumulation|next|last"
    r"|remaining|resume|decay|save|log|logging|time|avg|average|sec|ms|loss|acc|this|each"
)
_MEASURE_PHRASE = re.compile(r"(?:[^\W\d][\w@-]* ?)+")
_PHRASE_END = re.compile(r"(?i) (?:at|after|by|on|of|for|in|over)\b.*")
_GOES_ON_A_PHRASE = re.compile(r"\b(?:on|over|for) (?:the )?\Z")
"""As in `the accuracy of the model on the | whole test set: 0.9`."""
_BEST_IS_SAVED = re.compile(r"(?i)\W*+(?:the )?best [a-z]+ with .{0,80}\b(?:is|was) saved")
"""An announcement that shows itself only after its numbers."""
_HEADS_MEASURES = re.compile(r"(?i)(?:loss(?:es)?\s*:\s*|\w['\"]?\s*(?:[:=]\s*)?\{)['\"]?\Z")
_TAG_BEHIND = re.compile(rf"{TAG} *[,;|/\t]")
_NUMBER_WORD = re.compile(r"(?i) (?:num|number|no|nr)\Z")
_CORRECT = re.compile(r"(?i)\bcorrect(?:/total)?\Z")
_TIMED = re.compile(r"(?:it|/\?|step|batch) \[[|\ue000-\uf8ff]")
MOST_LABEL_WORDS = 6
_SCALES = {"k": 1000, "K": 1000, "M": 1_000_000}


class ColumnFinder:
    def __init__(self, skeleton: str) -> None:
        self.skeleton = skeleton
        self.columns: list[Column] = []
        self.words: list[str] = []
        """The words that name no number."""
        self.fraction_names: list[str] = []
        """Those of the fractions that count, which are among the words."""
        self.leading_split: Split | None = None
        """What the words before the first value say."""
        self.is_announcing = bool(_BEST_IS_SAVED.match(skeleton))
        self.bar_counter: Column | None = None
        self.bar_description = ""
        self.run_number: RunNumber | None = None
        self._split: Split | None = None
        self._has_value = False
        self._unclaimed = ""
        """A measure's name that no number has taken, as in `Loss at step 3: 0.5`."""
        self._lists_measures = False
        """Whether a measure's name heads the values, as in `Losses: G: 0.5, D: 0.3`."""
        self._list_name, self._listed = "", 0
        self._title = ""
        """A name before a bare number, as `Train net output` is before `#0`."""
        self._has_counter_after_bar = bool(re.search(rf"{BAR}\s*{SLOT}/(?:{SLOT}|\?|--)", skeleton))

    def read_fields(self, found: list[Field]) -> None:
        for before, item, after in zip([None, *found], found, [*found[1:], None], strict=False):
            self._take(before, item, after)
        self.run_number = self._find_run_number()
        drop_idle_announced_counters(self.columns)
        pair_unnamed_counters(self.columns, self.run_number, has_bar=self.bar_counter is not None)
        mark_arrays(self.columns, self.skeleton)
        if keep_twins_apart(self.columns):
            self.leading_split = None

    def _take(self, before: Field | None, item: Field, after: Field | None) -> None:
        if self._is_bar_counter(item):
            self.bar_description = " ".join([*self.words, item.label.partition(BAR)[0], item.name])
            self.read_words(f"{item.label} {item.name}")
            self.bar_counter = Column(item.slot, "bar", Hint.COUNTER, item.total_slot)
            return
        if before and "|" in item.label and self._announces(before.name):
            self.is_announcing = False  # It was one cell of a row, as `| loading time 0.3 |` is.
        self.read_words(item.label)
        lead, rank = _split_counter_name(item)
        announces = self._announces(item.name)
        self.is_announcing |= announces and not item.sign
        is_before_fraction = after is not None and after.total_slot is not None and not after.name
        if self.is_announcing or announces or item.is_part_of_a_word:
            self._take_aside(item, rank)
        elif item.name.lower() == "epochs" and item.total_slot is not None:
            self._add_counter(item, EPOCH)
        elif rank is not None:
            self.read_words(lead)
            self._add_counter(item, rank)
        elif TRAINING_WORD.fullmatch(item.name) and is_before_fraction and not item.total_slot:
            self._add_counter(item, EPOCH)
        elif item.total_slot is not None:
            self._take_fraction(before, item, after)
        elif item.name:
            self._take_named(item)
        else:
            self._take_unnamed(before, item, after)

    def _find_run_number(self) -> RunNumber | None:
        found = RUN_NUMBER.search(self.skeleton, 0, 300)
        run = RunNumber(found[1].lower(), skeletons.slot_of(found[2])) if found else None
        return run if run and any(column.slot == run.slot for column in self.columns) else None

    @functools.cached_property
    def _change(self) -> re.Match[str] | None:
        return CHANGE.search(self.skeleton, 0, 300)

    def _take_aside(self, item: Field, rank: int | None) -> None:
        change = self._change
        is_new_value = change is not None and change["value"] == chr(FIRST_SLOT + item.slot)
        name = change["name"] if change and is_new_value else item.name
        is_stated = is_new_value or not (change or item.is_part_of_a_word or item.total_slot)
        if is_stated and hint_of(name, item.unit) in MEASURES:
            # It has no label, since one curve may be announced in several wordings.
            self.columns.append(Column(item.slot, name, Hint.ANNOUNCED, split=self._split))
        elif rank is not None and item.total_slot is None and not item.is_part_of_a_word:
            self.columns.append(Column(item.slot, _counter_word(item), Hint.ANNOUNCED, rank=rank))
        else:
            self._add(item, item.name, Hint.ASIDE)

    def _take_named(self, item: Field) -> None:
        name, hint = item.name, hint_of(item.name, item.unit)
        is_one_phrase = not item.label.strip() or _GOES_ON_A_PHRASE.search(item.label)
        if self._unclaimed and item.sign and hint is not Hint.MEASURE and is_one_phrase:
            self._split = split_in(name) or self._split
            name, hint = self._unclaimed, hint_of(self._unclaimed, item.unit)
        self._lists_measures |= bool(self._unclaimed and _HEADS_MEASURES.search(item.label))
        if self._lists_measures and item.sign and hint is Hint.UNKNOWN:
            hint = Hint.MEASURE
        is_description = BAR in self.skeleton and not (self.bar_counter or item.sign)
        if hint is Hint.IDENTIFIER or (is_description and hint is not Hint.MEASURE):
            self.read_words("" if item.sign else name)
            self._add(item, name, Hint.IDENTIFIER)
            return
        if item.unit in _SCALES and "mem" not in name.lower():
            hint = Hint.ASIDE  # After 999K comes 1M.
        if " " in name or EVALUATION_WORD.fullmatch(name):
            self._split = split_in(name) or self._split
        self._split = _split_behind(item) or self._split
        self._add_value(item, name, hint)

    def _take_unnamed(self, before: Field | None, item: Field, after: Field | None) -> None:
        joint = before.after[before.taken :].strip() if before else None
        if before and before.total_slot is not None and self._list_name and joint in ("=", "("):
            self._add_value(item, self._list_name, hint_of(self._list_name, item.unit))
        elif self._unclaimed and item.sign:
            self._add_value(item, self._unclaimed, hint_of(self._unclaimed, item.unit))
        elif self._list_name and (split := _split_behind(item)) and split != self._split:
            self._split = split
            self._add_value(item, self._list_name, hint_of(self._list_name, item.unit))
        elif re.match(r" epochs\b", item.after) and "for" in item.label.split():
            self._add(item, "", Hint.TOTAL_EPOCHS)
        elif self._is_index(before, item):
            self._add_counter(item, 0)
        elif before and self._listed == 1 and self._list_name and _is_indexed(before):
            hint = hint_of(before.name, item.unit)
            self._add(item, f"{before.name} {chr(FIRST_SLOT + before.slot)}", hint)
            self._list_name = ""
        elif self._list_name and joint in (",", "") and self._goes_on_list(item):
            self._listed += 1
            name = f"{self._list_name} ({self._listed})"
            if before and joint == "" and self._listed == 2 and is_measure(before.name):
                name = f"{before.name} {chr(FIRST_SLOT + before.slot)}"  # Perhaps as `acc 2 0.93`.
            self._add(item, name, Hint.UNKNOWN)
            columns = self.columns
            columns[-1] = replace(columns[-1], listed_after=columns[-2].slot)
        else:
            if self._list_name and self._listed == MOST_LISTED and joint in (",", ""):
                listed = self.columns[-self._listed :]  # So long a list is an array.
                self.columns[-self._listed :] = [replace(c, hint=Hint.ASIDE) for c in listed]
            if self._list_name and joint == "(" and item.after.lstrip("%").startswith(")"):
                self.columns[-1] = replace(self.columns[-1], average_slot=item.slot)
            self._list_name = ""
            is_aside = (
                self._has_value or self.bar_counter or hint_of("x", item.unit) != Hint.UNKNOWN
            )
            self._add(item, "", Hint.ASIDE if is_aside else Hint.UNKNOWN)

    def _goes_on_list(self, item: Field) -> bool:
        return self._listed < MOST_LISTED and item.unit in ("", "%")

    def _take_fraction(self, before: Field | None, item: Field, after: Field | None) -> None:
        name = item.name if is_measure(item.name) else self._unclaimed if item.sign else ""
        joint = item.after.strip()
        is_worked_out = after and (joint == "=" or (joint == "(" and after.unit == "%"))
        if name and is_worked_out:
            self._add(item, name, Hint.ASIDE)
            self._list_name = name
        elif name and not re.match(r" ?(?:batch|step|iter)", item.after, re.IGNORECASE):
            self._add_value(item, name, hint_of(name, ""))
            self._add_paired(item.total_slot, f"{name} (2)")
        elif _CORRECT.search(item.name) and (self._has_value or (after and after.name)):
            self.read_words(_CORRECT.sub("", item.name))
            self._add(item, item.name, Hint.ASIDE)
        elif "/" in item.unit or (before and _is_tallied_by(before, item)):
            self._add(item, item.name, Hint.ASIDE)
        elif item.name and item.sign and self._has_value:
            self._add_paired(item.slot, item.name)
            self._add_paired(item.total_slot, f"{item.name} (2)")
        else:
            self.read_words(item.name)
            self.fraction_names.append(item.name)
            self._add_counter(item, FRACTION_RANK)
            if item.sign and not PHYSICAL_UNIT.fullmatch(item.unit):
                self.columns[-1] = replace(self.columns[-1], name_if_paired=item.name)

    def _add_paired(self, slot: int | None, name: str) -> None:
        assert slot is not None
        column = Column(slot, name, Hint.UNKNOWN, has_sign=True, split=self._split, is_paired=True)
        self.columns.append(column)

    def _is_bar_counter(self, item: Field) -> bool:
        if self.bar_counter:
            return False
        if item.total_slot is None:  # A bar with no total.
            says_so = BAR in self.skeleton and item.after.startswith(("/Unknown", "/--"))
            return says_so or bool(_TIMED.match(item.after))
        behind = item.label.rstrip().endswith(BAR) and not item.name
        is_timed = item.after.startswith(" [|")
        ends_frame = BAR in self.skeleton and self.skeleton.rstrip()[-1] == chr(
            FIRST_SLOT + item.total_slot
        )
        is_placed = (
            item.after.lstrip().startswith(BAR) or is_timed or (ends_frame and not item.name)
        )
        return behind or (is_placed and not self._has_counter_after_bar)

    def _is_index(self, before: Field | None, item: Field) -> bool:
        """As in `[12] loss`, `12: loss` or `[1, 200] loss`."""
        if self.bar_counter:
            return False
        if before is None:
            return not WORD.search(item.label) and item.after.startswith(("]", ":"))
        first = self.columns[0]
        is_pair = len(self.columns) == 1 and not first.name and item.after.startswith("]")
        if is_pair and before.after.startswith(","):
            self.columns[0] = Column(first.slot, "", Hint.COUNTER, rank=0)
        return is_pair and self.columns[0].rank == 0

    def read_words(self, text: str) -> None:
        self.words += LABEL_WORD.findall(text[:2000])
        self._split = split_in(text) or self._split
        self.is_announcing |= self._announces(text)
        if not self._has_value:
            self.leading_split = self._split
        phrases = (_PHRASE_END.sub("", found).strip() for found in _MEASURE_PHRASE.findall(text))
        named = [phrase for phrase in phrases if is_measure(phrase) and phrase.count(" ") < 4]
        self._unclaimed = named[-1] if named else self._unclaimed

    def _announces(self, text: str) -> bool:
        is_structured = BAR in self.skeleton or "{" in self.skeleton
        return not is_structured and bool(ANNOUNCEMENT.search(text))

    def _add_counter(self, item: Field, rank: int) -> None:
        self._add(item, "" if rank == FRACTION_RANK else _counter_word(item), Hint.COUNTER, rank)
        self._list_name = ""

    def _add_value(self, item: Field, name: str, hint: Hint) -> None:
        self._add(item, name, hint)
        self._has_value |= bool(item.sign) or hint is not Hint.UNKNOWN
        self._unclaimed = ""
        is_listable = hint in (*MEASURES, Hint.UNKNOWN)
        self._list_name, self._listed = name if is_listable else "", 1

    def _add(self, item: Field, name: str, hint: Hint, rank: int | None = None) -> None:
        label = " ".join([*self.words[-MOST_LABEL_WORDS:], self._title]).strip()
        if hint is Hint.UNKNOWN and not (item.sign or self._title):
            self._title = name
        scale = _SCALES.get(item.unit, 1) if hint is Hint.COUNTER else 1
        unit = item.unit if PHYSICAL_UNIT.fullmatch(item.unit) else ""
        has_sign, total = bool(item.sign), item.total_slot
        column = Column(
            item.slot, name, hint, total, rank, has_sign, self._split, label, scale, unit
        )
        self.columns.append(replace(column, is_percentage=item.unit == "%"))


def _counter_word(item: Field) -> str:
    return _NUMBER_WORD.sub("", item.name).rpartition(" ")[2].lower()


def _is_tallied_by(score: Field, fraction: Field) -> bool:
    """As in `acc: 58% (580/1000)`."""
    return is_measure(score.name) and not fraction.name and score.after.replace(" ", "") == "%("


def _is_indexed(item: Field) -> bool:
    """As in `loss[3] = 0.5` and `Recall @ 10: 0.5`, where the first number is not the value."""
    sign = "[:=]" if is_measure(item.name) else "="
    return not item.sign and bool(re.fullmatch(rf"[\])]? *{sign} *", item.after))


def _split_behind(item: Field) -> Split | None:
    """As in `loss: 0.5 (valid), `. With no stop after it, such a word may be the next value's."""
    tag = _TAG_BEHIND.match(item.after)
    return split_in(tag[1]) if tag else None


def _split_counter_name(item: Field) -> tuple[str, int | None]:
    """The words before a counter's own name, as in `completed step`, and its rank."""
    if item.name.endswith((")", "]")) and " " in item.name:
        return "", None  # As in `mean reward (last 10 ep)`.
    if item.unit in ("ms", "s") and item.sign:  # As in `Step: 54ms`.
        return "", None
    if (rank := counter_rank(item.name)) is not None:
        return "", rank
    lead, _, last = item.name.partition("_")
    if split_in(lead) and (counter_rank(last) or 0) >= GLOBAL_RANK:
        return lead, counter_rank(last)
    lead, _, last = _NUMBER_WORD.sub("", item.name).rpartition(" ")
    rank = counter_rank(last)
    is_quantity = _NOT_COUNTING.fullmatch(lead.rpartition(" ")[2]) and not is_measure(lead)
    if rank is None or last.endswith("s") or is_quantity or (is_measure(lead) and item.sign):
        return "", None
    return lead, rank
