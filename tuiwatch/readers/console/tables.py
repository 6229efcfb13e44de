"""Tables in console output, rewritten as lines of `name: value`."""

import copy
import functools
import re

from tuiwatch.readers.console.lines import BAR, BORDERS, ROW_BY_SPLIT
from tuiwatch.readers.console.numbers import shape_of
from tuiwatch.readers.console.vocabulary import MOST_LISTED, WORD, is_a_split
from tuiwatch.state.counters import EPOCH, alphanumeric, counter_rank
from tuiwatch.state.names import TRAINING_WORD, is_measure

_BORDER = re.compile(f"[{BORDERS}]")
NUMERIC = re.compile(r"(?i)[-+]?(?:\d[\d,]*\.?\d*(?:e[-+]?\d+)?(?:/\d+)?[a-z%]{0,3}|nan|inf)")
_NUMBER = r"-?(?:\d[\d.e+-]*+|nan|inf)"
_LIST = re.compile(rf"\[ *{_NUMBER}(?:[, ]+{_NUMBER})* *\]")
_DECIMALS = re.compile(r"-?\d+\.0*[1-9]\d*")
_COUNT = re.compile(r"[2-9]|\d\d+")
_NAME = re.compile(r"[^\W\d](?:[\w/@()%.\- ]|(?<=\d):)*|#")
_SIGNED_NAME = re.compile(r"[^\W\d][\w/@()%.\- \[\]^+±]*|[%\[][\w%\] ]*")
_SPREAD = re.compile(r"\+/?-|±")
_AMOUNT = r" ?\d[\d.e+-]*%?"
_SPREAD_VALUE = rf"(?:{_SPREAD.pattern}){_AMOUNT}"
_INTERVAL = rf"\[{_NUMBER}, ?{_NUMBER}\]"
_CHANGE = rf"[-+▲▼↑↓]{_AMOUNT}"
_NOTE_IN_A_CELL = re.compile(
    rf"(?<=[\d%]) ?(?:{_SPREAD_VALUE}|\((?:{_SPREAD_VALUE}|{_CHANGE})\)|{_INTERVAL}|[▲▼↑↓](?!\S))"
)
"""A value's spread, its change, or an arrow for its trend."""
LOOSE_PERCENT = re.compile(r"(?<=\d) %")
_SET = re.compile(r"(?i)[ _]?(?:set|data|split)\Z")
_FIRST_COUNTERS = {"gen": "generation", "ngen": "generation", "niter": "iter", "nit": "iter"}
"""Elsewhere than at the head of a table, these may be a generator's loss or a setting."""
_UP_TO_THE_LEVEL = re.compile(
    r".{0,100}?\b(?:INFO|DEBUG)\b(?::[\w.]+:| *[-|] [\w.:<>]+ -|(?:[^\[\]]{0,60}\])?:?(?: -| \|)?)"
)
_UP_TO_THE_TIME = re.compile(
    r"\[?[-\d/.]*[ T]?\d\d:\d\d:[\d.,]+(?:Z| [AP]M)?(?:[^\[\]]{0,60}\])?(?: ?:| -| \|)?"
)
_HEADS_ITEMS = re.compile(
    r"(?i)(?:class|category|label|data ?set|task|model|method)(?:e?s)?(?: name)?"
)
_ALL_ITEMS = re.compile(r"(?i)\b(?:all|mean|avg|average|total|overall|global|summary)\b")
_AVERAGE_PRECISION = re.compile(r"AP\d*")
_COMMENT = re.compile(r"# *(\w+)")
_MAX_SHAPES = 256


class Columns:
    """A table with a header row. Other lines may come between its rows."""

    def __init__(self) -> None:
        self.names: tuple[str, ...] = ()
        self._counted = self._has_prefix = self._lists_classes = False
        self._spans: list[range] = []
        """Where each name stands, in a header that is padded with spaces."""
        self._awaits_result = False
        self._lines_below = 0
        self._items = 0
        """How many rows of classes, models or the like have come below the header."""
        self._overtaken: Columns | None = None
        """An evaluation's table whose row had not come when the next header did."""
        self._other_shapes: set[bytes] = set()
        """Of lines that were no rows. A header may stay in force through a whole training."""

    def learn(self, line: str) -> str | None:
        """Take `line`, or its bar's description, as the header if it is one.

        A bar that a header describes is an evaluation's. Returns a line that says so.
        """
        start = prefix_length(line)
        description, bar = _split_at_bar(line[start:])
        if not (names := _header(description)):
            return None
        if (
            self._lines_below == 1
            and not (bar or self._awaits_result)
            and _are_units(names, self.names)
        ):
            return None
        self._overtaken, self._lists_classes, self._lines_below = None, False, 0
        # A bar and a header may go to different streams, and so arrive out of order.
        if self._awaits_result and not bar:
            self._overtaken = copy.copy(self)
        self.names, self._has_prefix, self._awaits_result = names, start > 0, bool(bar)
        spans = [range(*found.span()) for found in re.finditer(r"\S+(?: \S+)*", description)]
        self._spans = spans if len(spans) == len(names) and "\t" not in description else []
        self._counted = any(counter_rank(name) is not None for name in names)
        self._other_shapes, self._items = set(), 0
        return f"evaluation{bar}" if bar else None

    def rewrite(self, line: str) -> str | None:
        """`line` with its column's name before each number, or None if it is not a row."""
        self._lines_below += 1
        if row := self._as_row(line):
            self._awaits_result, self._overtaken = False, None
        elif self._overtaken and (row := self._overtaken.rewrite(line)):
            self._overtaken = None
        elif self._items and WORD.search(line, prefix_length(line)):
            self.names = ()  # Nothing but rules stands between the rows of items.
        return row

    @property
    def is_at_its_header(self) -> bool:
        return bool(self.names) and not self._lines_below

    def may_be_a_row(self, line: str) -> bool:
        if not self.names:
            return False
        return self._overtaken is not None or shape_of(line) not in self._other_shapes

    def _as_row(self, line: str) -> str | None:
        if (shape := shape_of(line)) in self._other_shapes:
            return None
        prefix = line[: prefix_length(line)] if self._has_prefix else ""
        row, bar = _split_at_bar(line[len(prefix) :])
        row = _NOTE_IN_A_CELL.sub(lambda note: " " * len(note[0]), LOOSE_PERCENT.sub("% ", row))
        data_set, cells = self._cells_in(row)
        numeric = [bool(NUMERIC.fullmatch(cell) or _LIST.fullmatch(cell)) for cell in cells]
        if len(cells) != len(self.names) or 2 * sum(numeric) <= sum(map(bool, cells)):
            if len(self._other_shapes) < _MAX_SHAPES:
                self._other_shapes.add(shape)
            return None
        if _cannot_count(self.names[0], cells[0]):
            return None  # A row of another table that is as wide, since it lacks the counter.
        if self._counted and numeric[0] and is_a_split(cells[1]) and is_measure(self.names[1]):
            # It is an evaluation's line among the rows, and shares only their counter.
            return f'{prefix} "{self.names[0]}": {cells[0]} | {" ".join(cells[1:])}'
        named = [
            f'"{name}": {cell}'
            for name, cell, is_number in zip(self.names, cells, numeric, strict=True)
            # In a single row, a whole number is a count or a size, but a score may be 0 or 1.
            if is_number and (self._counted or not _COUNT.fullmatch(cell) or is_measure(name))
        ]
        if data_set and not self._items:
            has_column = any(map(_data_set_in, cells))
            named = [data_set, *named] if has_column else [data_set, *named, ROW_BY_SPLIT]
        elif not (self._counted or bar or all(numeric)):
            named = ["evaluation", *self._under_its_label(cells[0], named)]
        return f"{prefix} {' | '.join(named)}{bar}"

    def _under_its_label(self, label: str, named: list[str]) -> list[str]:
        """The label keeps the rows of several classes or models apart. One for `all` needs none."""
        is_an_item = _NAME.fullmatch(label) and not _ALL_ITEMS.search(label)
        if not (is_an_item and _HEADS_ITEMS.fullmatch(self.names[0])):
            self.names = ()  # The rows that follow are of classes or tasks, not of later steps.
            return named
        self._items += 1
        if self._items > 1 and TRAINING_WORD.fullmatch(label):  # The vehicle, among other classes.
            label = f"{label}s"
        return [label, *named] if self._items <= MOST_LISTED else []

    def _cells_in(self, row: str) -> tuple[str, list[str]]:
        """The data set that it names, if any, and its cells."""
        if _BORDER.search(row):
            *cells, last = cells_of(row)
            cells = self._without_remark([*cells, *re.split(r" {2,}| (?=\W)", last)])
        else:
            cells = self._without_remark(row.split())
        if len(cells) != len(self.names):
            cells = cells_of(row)
        if (
            len(cells) == len(self.names) - 1
            and row.rstrip().endswith(tuple(BORDERS))
            and row.lstrip()[0] not in BORDERS
        ):
            cells.append("")  # The table has no frame, so its last cell is blank.
        data_set = next(filter(None, map(_data_set_in, cells[:3])), "")
        words = tuple(word for name in self.names for word in name.split())
        if len(cells) == len(words) and NUMERIC.fullmatch(cells[-1]) and is_measure(words[-1]):
            self.names, self._spans = words, []  # Long names leave only one space between them.
            self._other_shapes = set()
        if len(cells) == len(self.names) + 1:  # The header has no name for the rows' labels.
            self._lists_classes |= not _data_set_in(cells[0])
            cells = cells if self._lists_classes else cells[1:]
        if self._counted and self._spans and not _is_full_row(cells, len(self.names)):
            cells = self._cells_by_place(row) or cells
        return data_set, cells

    def _without_remark(self, words: list[str]) -> list[str]:
        """A full row may go on with a mark or some words, such as `<- best`."""
        cells, remark = words[: len(self.names)], "".join(words[len(self.names) :])
        if not (self._counted and remark) or re.search(r"\d", remark):
            return words
        return cells if all(map(NUMERIC.fullmatch, cells)) else words

    def _cells_by_place(self, row: str) -> list[str]:
        """The cells of a row with blanks or a mark at its end, each under the name it overlaps."""
        cells = [""] * len(self.names)
        for word in re.finditer(r"\S+", row[:2000]):
            spans = enumerate(self._spans)
            under = [at for at, s in spans if s.start < word.end() and word.start() < s.stop]
            if len(under) == 1 and not cells[under[0]]:
                cells[under[0]] = word[0]
            elif word[0].strip("*+!"):
                return []
        return cells if NUMERIC.fullmatch(cells[0]) else []


def _data_set_in(cell: str) -> str:
    """The words of a cell such as `val`, `validset` or `test_news`. Empty for any other."""
    if not cell[:1].isalpha():
        return ""
    split, _, name = _SET.sub("", cell).partition("_")
    return f"{split} {name}".strip() if is_a_split(split) else ""


def prefix_length(line: str) -> int:
    has_level = "INFO" in line or "DEBUG" in line  # The search for it is slow.
    prefix = (has_level and _UP_TO_THE_LEVEL.match(line)) or _UP_TO_THE_TIME.match(line)
    return prefix.end() if prefix else 0


def _cannot_count(name: str, cell: str) -> bool:
    """Whether `name` is a counter's, and `cell` is a word, or a fraction where no epoch is."""
    rank = counter_rank(name)
    has_decimals = rank != EPOCH and _DECIMALS.fullmatch(cell)
    return rank is not None and bool(has_decimals or _NAME.fullmatch(cell))


def _is_full_row(cells: list[str], width: int) -> bool:
    return len(cells) == width and not cells[-1].endswith(("*", "+", "!"))


def _split_at_bar(line: str) -> tuple[str, str]:
    description, bar, rest = line.partition(BAR)
    return (description.rstrip(": "), f" {bar}{rest}") if bar else (line, "")


def cells_of(row: str) -> list[str]:
    row = row.strip().strip(BORDERS)
    cells = _BORDER.split(row) if _BORDER.search(row) else re.split(r"\s{2,}|\t", row.strip())
    return [cell.strip() for cell in cells]


@functools.lru_cache(maxsize=256)
def _header(row: str) -> tuple[str, ...]:
    row = row.removesuffix("  \\")  # So pandas marks a table that goes on further down.
    if (comment := _COMMENT.match(row)) and counter_rank(comment[1]) is not None:
        row = row[comment.start(1) :]
    if is_in_columns := "  " in row or "\t" in row or bool(_BORDER.search(row)):
        names = cells_of(row)
    else:
        names = row.split()
        lists_scores = len(names) > 2 and all(map(_is_a_score, names))
        if not lists_scores and counter_rank(row.partition(" ")[0]) is None:
            return ()
    names[0] = _FIRST_COUNTERS.get(alphanumeric(names[0]), names[0])
    are_names = all(map(_NAME.fullmatch, names)) or (is_in_columns and _has_signed_names(names))
    if len(names) < 2 or not are_names:
        return ()
    if not any(_is_a_score(name) or counter_rank(name) is not None for name in names):
        return ()
    return tuple(
        _unbracketed(f"{names[at - 1]} {name}" if _SPREAD.fullmatch(name) else name)
        for at, name in enumerate(names)
    )


def _is_a_score(name: str) -> bool:
    return is_measure(name) or _AVERAGE_PRECISION.fullmatch(name) is not None


def _are_units(names: tuple[str, ...], above: tuple[str, ...]) -> bool:
    """As `iter nats sec` are under `step loss time`."""
    has_lost_its_measures = any(map(is_measure, above)) and not any(map(is_measure, names))
    return len(names) == len(above) and has_lost_its_measures


def _has_signed_names(names: list[str]) -> bool:
    """Names such as `%acc`, `time [s]` and `+-` are taken only after a counter's."""
    return counter_rank(names[0]) is not None and all(
        _NAME.fullmatch(name) or _SIGNED_NAME.fullmatch(name) or _SPREAD.fullmatch(name)
        for name in names
    )


def _unbracketed(name: str) -> str:
    """Brackets may span columns, as in `Box(P  R  mAP50)`."""
    if name.count("(") != name.count(")"):
        return name.replace("(", "/").replace(")", "")
    return "step" if name == "#" else name
