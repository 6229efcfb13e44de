"""Finds a line's layout. A log repeats a few texts around its numbers, so each is analysed once."""

import functools
import re
from collections import Counter
from collections.abc import Sequence

from tuiwatch.readers.console import skeleton as skeletons
from tuiwatch.readers.console.column_finder import MOST_LABEL_WORDS, ColumnFinder
from tuiwatch.readers.console.failures import may_report_failure
from tuiwatch.readers.console.fields import Field, fields
from tuiwatch.readers.console.layout import Bar, Column, Layout, Purpose
from tuiwatch.readers.console.lines import BAR, ROW_BY_SPLIT, WRAPPED
from tuiwatch.readers.console.names_behind import first_value_slot, with_names_moved_first
from tuiwatch.readers.console.title_words import note_title, occasion_in, title_in
from tuiwatch.readers.console.vocabulary import (
    ANNOUNCEMENT,
    BEFORE_THE_BEST_STEP,
    CODE,
    EVALUATION,
    LIBRARY_MESSAGE,
    MEASURES,
    NAMES_THE_NEXT_LINE,
    OTHER_WORK,
    PLAIN_WORD,
    QUOTES_THE_NEXT_LINE,
    WORD,
    Hint,
    split_in,
)
from tuiwatch.state.counters import EPOCH, counter_rank, is_run_label
from tuiwatch.state.names import TRAINING_WORD, is_learning_rate, is_measure, is_setting

MAX_LAYOUTS = 4096
_STEP_UNIT = re.compile(r"(?:it|iter|step|batch|epoch|episode)\w*/s|s/(?:it|step|batch|epoch|epi)")
_STAMPED = re.compile(r"\0-\d\d-\d\d[ T]")
_TAG = re.compile(r"\[[\w !]{1,40}\]|\([\w !]{1,40}\)|\|[\w !]{1,40}(?=\|)")
_NAMES_A_DURATION = re.compile(r"\b(\w+) ?[:=] ?\|")
"""In a skeleton, a bar stands where a duration or a date was."""
_ENTRY = re.compile(
    rf"""[|:\s]*+(?:["']\w+["']: {skeletons.SLOT},"""
    rf"|\{{? *{skeletons.SLOT}: \{{[^{{}}]*\}}[,}}])\s*"
)
_OPENS_A_LIST = re.compile(
    r"""\b(?P<name>\w++)["']?[:= ]++(?:(?:deque\()?\[(?:[\w.]+\()?'?\0[',)\]]|\{\0: \0[,}])"""
)
_NUMERIC_KEY = re.compile(rf"""["'](\w+)["']: {skeletons.SLOT}""")
_QUOTED_NAME = re.compile(r"""\w["']: """)
_TABLE_CELLS = re.compile(rf'": {skeletons.SLOT} \| "')
_SETTINGS = re.compile(r"(?i)config|setting|param|\barg|option")
_SAMPLING = re.compile(r"(?i)\W*sampling\b")
_NAMES_THE_DATA = re.compile(r"(?i)\w (?:train\w*|eval\w*|valid\w*|test) (?:data ?set|split)")
_IS_TRAINING = re.compile(r"\b[Ii]s_?train(?:ing)? ?[:=] ?(True|False)\b")
_LONGEST_ROW = 32
"""More numbers without names are an array that was printed."""


@functools.lru_cache(maxsize=MAX_LAYOUTS)
def layout_of(key: str, *, has_names_behind: bool = False) -> Layout:
    """`key` is the line with a NUL in place of each number."""
    texts = key.split("\0")
    layout = Layout(may_report_failure=may_report_failure(key))
    layout.continues_bar = key.startswith(WRAPPED)
    layout.is_a_row_by_split = key.endswith(ROW_BY_SPLIT)
    layout.quotes_the_next_line = bool(QUOTES_THE_NEXT_LINE.search(key[-40:]))
    if (lone := NAMES_THE_NEXT_LINE.fullmatch(key[:80])) and is_measure(lone[1]):
        layout.lone_name = lone[1]
    listed = _OPENS_A_LIST.finditer(key, 0, 2000) if BAR not in key else ()
    layout.has_a_list = any(counter_rank(found["name"]) is None for found in listed)
    layout.may_be_an_opening = bool(WORD.search(key))
    is_plain_text = len(texts) == 1 and not re.search(r"(?i)nan|inf\b", key)
    if len(texts) > skeletons.MAX_SLOTS or (is_plain_text and not split_in(key[:200])):
        if is_plain_text:
            layout.title, layout.occasion = title_in(key), occasion_in(key)
        return layout
    if copies_at := _copies_at(texts):
        layout.copies_at = copies_at
        return layout
    skeleton, layout.words = skeletons.build(texts)
    layout.is_code = bool(LIBRARY_MESSAGE.search(key, 0, 200))
    layout.has_timestamp = bool(_STAMPED.search(key, 0, 80))
    layout.has_gradient = "grad_fn=<" in key
    if BAR in key:
        layout.opens_bar = "<?, ?" in key
        skeleton = skeletons.without_glued_settings(skeletons.without_cut_number(skeleton))
    skeleton = skeleton.replace(" epoch(s)", " epochs")
    # `Epoch(val) [1]` says the same as `val Epoch [1]`.
    skeleton = re.sub(r"(?i)\b(epoch|iter|step)\((\w+)\)", r"\2 \1", skeleton)
    if has_names_behind:
        skeleton = with_names_moved_first(skeleton)
    else:
        layout.may_precede_its_name = first_value_slot(skeleton)
    _fill_in(layout, _without_tags(_IS_TRAINING.sub(_as_a_split, skeleton)))
    return layout


def layout_of_parts(parts: Sequence[str]) -> Layout:
    """For a line as `split_at_numbers` gives it."""
    return layout_of("\0".join(parts[::2]))


def _listed_records(skeleton: str) -> range:
    """The slots of a list of three or more records with a counter, as `[{"epoch": 1, ...`."""
    start = skeleton.find("[{")
    listed = skeleton[start:].partition("}]")[0] if start >= 0 else ""
    keys = Counter(_NUMERIC_KEY.findall(listed))
    if not any(count >= 3 and counter_rank(key) is not None for key, count in keys.items()):
        return range(0)
    first, *_, last = map(skeletons.slot_of, skeletons.SLOTS.findall(listed))
    return range(first, last + 1)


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


def _as_a_split(flag: re.Match[str]) -> str:
    return "train |" if flag[1] == "True" else "eval |"


def _without_tags(skeleton: str) -> str:
    """A tag such as `[new best]` on a line of several measures does not make it an announcement."""
    if sum(map(is_measure, skeletons.SLOTS.split(skeleton[:2000]))) < 2:
        return skeleton
    return _TAG.sub(lambda tag: " " if ANNOUNCEMENT.search(tag[0]) else tag[0], skeleton)


def _fill_in(layout: Layout, skeleton: str) -> None:
    found, ending = fields(skeleton)
    finder = ColumnFinder(skeleton)
    finder.read_fields(found)
    words_before_ending = list(finder.words)
    finder.read_words(ending)
    columns = layout.columns = finder.columns
    layout.split = finder.leading_split
    layout.trailing_name = "".join(re.findall(r"[\w/.@-]+:\s*\Z", ending[-200:]))
    # A remark after the measures, such as `saved as the best`, does not make another kind.
    has_stated_measure = any(c.hint is Hint.MEASURE and c.has_sign for c in columns)
    words = words_before_ending if has_stated_measure else finder.words
    names = _NAMES_A_DURATION.findall(skeleton, 0, 2000)
    if len(finder.fraction_names) == 2:  # An epoch and its batch, in any language.
        names += finder.fraction_names
    layout.odd_words = sum(not (PLAIN_WORD.fullmatch(word) or word in names) for word in words)
    layout.is_code |= bool(CODE.search(skeleton[:2000])) and BAR not in skeleton
    layout.is_code |= sum(not column.name for column in columns) > _LONGEST_ROW
    layout.is_heading = (
        layout.split is not None
        and len(finder.words) <= MOST_LABEL_WORDS
        and not re.search(r"\w=\S", skeleton)
        and not (layout.is_code or finder.is_announcing or OTHER_WORK.search(skeleton))
    )
    layout.heads_settings = layout.is_heading and bool(_SETTINGS.search(skeleton, 0, 300))
    layout.is_an_entry = bool(_ENTRY.fullmatch(skeleton[:2000]))
    layout.has_quoted_names = bool(_QUOTED_NAME.search(skeleton, 0, 200))
    layout.listed_records = _listed_records(skeleton)
    layout.names_the_best = _names_the_best(columns, skeleton)
    layout.names_a_run = is_run_label(skeleton[:300])
    layout.run_number = finder.run_number
    layout.looks_like_settings = not finder.bar_counter and _looks_like_settings(
        columns, found, skeleton
    )
    if finder.bar_counter:
        layout.bar = _bar(layout, finder.bar_counter, finder.bar_description, skeleton)
    elif BAR in skeleton and all(c.hint is not Hint.MEASURE for c in columns):
        layout.columns, layout.is_heading = [], False
    elif BAR in skeleton:
        layout.lacks_its_counter = all(c.hint is not Hint.COUNTER for c in columns)
    counts = layout.bar or any(column.hint is Hint.COUNTER for column in columns)
    if counts or layout.has_measure or (layout.is_heading and layout.split in EVALUATION):
        layout.may_be_an_opening = False
    note_title(layout, skeleton)
    if layout.columns or layout.bar or layout.is_heading:
        layout.family = _family(layout)
        layout.signature = f"{layout.family} {[c.label for c in layout.columns] or finder.words}"


def _names_the_best(columns: list[Column], skeleton: str) -> bool:
    counter = next((column for column in columns if column.rank is not None), None)
    opening = skeleton.partition(chr(skeletons.FIRST_SLOT + counter.slot))[0] if counter else ""
    return BAR not in skeleton and bool(BEFORE_THE_BEST_STEP.search(opening[-120:]))


def _family(layout: Layout) -> str:
    flags = layout.bar, layout.split, layout.is_code, layout.is_prose, layout.is_heading
    columns = [
        (
            c.slot,
            c.total_slot,
            c.name,
            c.hint.value,
            c.rank,
            c.split,
            c.scale,
            c.unit,
            c.name_if_paired,
        )
        for c in layout.columns
    ]
    form = layout.continues_bar, layout.opens_bar, layout.has_gradient, layout.has_quoted_names
    return repr((columns, flags, form))


def _looks_like_settings(columns: list[Column], found: list[Field], skeleton: str) -> bool:
    counters = [column for column in columns if column.hint is Hint.COUNTER]
    if any(counter.total_slot is not None for counter in counters):
        return False
    measures = sum(column.hint is Hint.MEASURE for column in columns)
    is_assignment = not counters and bool(found) and all(f.sign == " = " for f in found)
    is_entry = len(found) == 1 and bool(re.match(r"[|\s]+\S.*[,)]\s*\Z", skeleton))
    settings = sum(is_setting(column.name) for column in columns)
    return (
        settings > max(measures, 1)
        or is_assignment
        or is_entry
        or _is_a_box_of_settings(columns, skeleton)
    )


def _is_a_box_of_settings(columns: list[Column], skeleton: str) -> bool:
    """For a table's record. Its `epoch` may be their number, and its `iou` a threshold."""
    if not _TABLE_CELLS.search(skeleton, 0, 300):
        return False
    measures = (column for column in columns if column.hint in MEASURES)
    is_a_result = any(c.is_an_objective or c.stated_split in EVALUATION for c in measures)
    return not is_a_result and any(is_setting(c.name) or is_learning_rate(c.name) for c in columns)


def _bar(layout: Layout, counter: Column, description: str, skeleton: str) -> Bar:
    purpose, words = _purpose(layout, description, skeleton), " ".join(WORD.findall(description))
    return Bar(counter, purpose, words, bool(re.search(r"(?i)\bsteps\b", description)))


def _purpose(layout: Layout, description: str, skeleton: str) -> Purpose | None:
    columns, has_measure = layout.columns, layout.has_measure
    has_counter = any(column.hint is Hint.COUNTER for column in columns)
    opening = description if has_counter else skeleton.partition(BAR)[0] or description
    timed = re.search(r"[^\W\d]/s\b|\bs/\w", skeleton)
    has_foreign_unit = bool(timed) and not _STEP_UNIT.search(skeleton)
    prepares_data = has_foreign_unit and not has_counter and _NAMES_THE_DATA.search(description)
    draws_samples = _SAMPLING.match(description) and not has_counter
    if (prepares_data or draws_samples or OTHER_WORK.search(opening)) and not has_measure:
        return "other"
    if split_in(description) in EVALUATION:
        return "evaluation"
    has_epoch = any(column.rank == EPOCH for column in columns)
    if not has_epoch and re.search(r"(?i)\bepochs?\b", description):
        return "epochs"
    counts = re.search(r"(?i)\b(?:steps?|iter\w*|batch\w*|episodes?)\b", description)
    if counts or TRAINING_WORD.search(description) or any(c.rank for c in columns):
        return "training"
    foreign = WORD.search(description) or has_foreign_unit
    may_measure = has_measure or any(c.hint is Hint.UNKNOWN and c.has_sign for c in columns)
    return "other" if foreign and not may_measure else None
