"""Delimited tables as spreadsheets save them: where the header is, and how numbers are spelled."""

import csv
import functools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

DecimalMark = Literal[".", ","]

_DELIMITERS = ",\t;|"
_DECLARED = re.compile(r'"?sep=(.)"?', re.IGNORECASE)  # Excel's first line.
_GROUP = "[ '’\u00a0\u202f\u2009{}]"
_BODY = r"[-+]?(?:\d{{1,3}}(?:{group}\d{{3}})+|\d*)(?:{mark}\d*)?(?:[eE][-+]?\d+)?"
_NUMBER = {
    ".": re.compile(_BODY.format(group=_GROUP.format(","), mark=r"\.")),
    ",": re.compile(_BODY.format(group=_GROUP.format("."), mark=",")),
}
_PLAIN = {
    ".": str.maketrans("", "", " '’\u00a0\u202f\u2009,"),
    ",": str.maketrans(",", ".", " '’\u00a0\u202f\u2009."),
}
_AS_ASCII = {ord("−"): "-", **{0xFEE0 + code: chr(code) for code in range(0x21, 0x7F)}}
_SCIENTIFIC = re.compile(r"[-+]?\d\.\d+[eE][-+]?\d+")
_LEADING_ZERO_GROUP = re.compile(r"[-+]?0\d*[.,]")
_WRAPPED = re.compile(r"""(?:[\w.]*(?:[tT]ensor|float\d*)\(|="|')([^,()"']+)(?:,.*\)|\)|")?""")
_NOT_FINITE = frozenset({"nan", "inf", "infinity"})
_MISSING = frozenset({"", "-", "--", "–", "—", "na", "n/a", "#n/a", "<na>", "null", "none", r"\n"})


class AmbiguousNumberError(ValueError):
    """A cell such as `1,234`, and nothing in the table to say what its comma means."""

    def __init__(self, cell: str) -> None:
        super().__init__(f"{cell!r} could have a decimal comma or a thousands comma")
        self.cell = cell


@dataclass(frozen=True, slots=True)
class Layout:
    delimiter: str
    header_line: int
    """The header's index among the lines: titles, comments and empty rows come before it.

    For a table without a header, it is the index of the line before the first row.
    """
    names: tuple[str, ...]
    """The header's cells, without padding."""


def split_row(line: str, delimiter: str) -> list[str]:
    """The cells of one record, unquoted and without padding."""
    if '"' in line:
        try:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            return [cell.strip() for cell in cells]
        except csv.Error:
            pass  # Such as a cell past the module's size limit, which cannot be a number anyway.
    return [cell.strip() for cell in line.split(delimiter)]


def find_layout(lines: Sequence[str]) -> Layout | None:
    """The delimiter and header of the table in a file's first lines, or None if there is none."""
    declared = _DECLARED.fullmatch(lines[0].strip()) if lines else None
    best: tuple[tuple[int, float, int], Layout] | None = None
    for delimiter in declared[1] if declared else _DELIMITERS:
        if not any(delimiter in line for line in lines):
            continue
        rows = [split_row(line, delimiter) for line in lines]
        header = _header_index(rows)
        if header is None:
            continue
        names = rows[header]
        body = [row for row in rows[header + 1 :] if any(row)]
        fitting = sum(len(row) == len(names) for row in body) / max(len(body), 1)
        score = (bool(body), fitting, len(names))
        if best is None or score > best[0]:
            best = score, Layout(delimiter, header, tuple(names))
    return best[1] if best else None


def bare_layout(lines: Sequence[str]) -> Layout | None:
    """The layout of a table of nothing but numbers, whose columns are named by their places."""
    for index, line in enumerate(lines):
        for delimiter in reversed(_DELIMITERS):  # The comma is last, as it may be a decimal one.
            cells = split_row(line, delimiter)
            width = _filled_width(cells)
            if width > 1 and all(map(_is_number, cells[:width])):
                names = tuple(f"column {at + 1}" for at in range(width))
                return Layout(delimiter, index - 1, names)
    return None


def _header_index(rows: Sequence[list[str]]) -> int | None:
    """The index of the fullest row of words before the data, which rules out titles and units."""
    widths = Counter(_filled_width(row) for row in rows if _is_data(row))
    width = widths.most_common(1)[0][0] if widths else 2
    if len(rows) > 1 and len(rows[0]) == len(rows[1]) > 1 and all(map(_is_number, rows[1])):
        width = min(width, len(rows[0]))  # A later header may have more columns.
    header, most_names = None, 2
    for index, row in enumerate(rows):
        names = sum(bool(cell) and not _is_number(cell) for cell in row)
        if _is_data(row) and _filled_width(row) >= min(width, 3):
            if header is not None:
                break
        elif len(row) >= width and names >= most_names and not any(map(_is_number, row)):
            is_units_row = header is not None and names == most_names and len(set(row)) < len(row)
            if not is_units_row:
                header, most_names = index, names
    return header


def _filled_width(row: list[str]) -> int:
    return max((index + 1 for index, cell in enumerate(row) if cell), default=0)


def _is_data(row: list[str]) -> bool:
    return _filled_width(row) > 1 and any(map(_is_number, row))


@functools.lru_cache(maxsize=512)  # The search for a header asks about each cell several times.
def _is_number(cell: str) -> bool:
    return parse_number(cell, ".") is not None or parse_number(cell, ",") is not None


def may_reveal_decimal_mark(cell: str) -> bool:
    """Whether the cell could show which mark its table uses for decimals."""
    return ("," in cell or "." in cell) and not _SCIENTIFIC.fullmatch(cell)


def decimal_mark(cells: Iterable[str], delimiter: str) -> DecimalMark:
    """Which mark the cells use for decimals. Raises AmbiguousNumberError if they do not say."""
    votes: Counter[DecimalMark] = Counter()
    ambiguous: dict[str, str] = {}
    for cell in cells:
        if may_reveal_decimal_mark(cell):
            point, comma = parse_number(cell, "."), parse_number(cell, ",")
            if point is not None and comma is not None:
                ambiguous.setdefault("," if "," in cell else ".", cell)
            elif point is not None or comma is not None:
                votes["." if comma is None else ","] += 1
    if votes:
        return votes.most_common(1)[0][0]
    if "," not in ambiguous:
        return "."
    if delimiter == ";" and "." not in ambiguous:  # Spreadsheets use semicolons to free the comma.
        return ","
    raise AmbiguousNumberError(ambiguous[","])


def is_missing(cell: str) -> bool:
    """Whether the cell is empty, or holds a placeholder such as `N/A`."""
    return cell.lower() in _MISSING


def parse_number(cell: str, mark: DecimalMark = ".") -> float | None:
    """The number in a cell, or None. Takes thousands marks, `%`, `nan` and `tensor(0.5)`."""
    if wrapped := _WRAPPED.fullmatch(cell):
        cell = wrapped[1]
    cell = cell.strip().translate(_AS_ASCII).removesuffix("%").rstrip()
    if _SCIENTIFIC.fullmatch(cell):  # A spreadsheet leaves these as the program wrote them.
        return float(cell)
    if cell.lstrip("+-").lower() not in _NOT_FINITE:
        if not _NUMBER[mark].fullmatch(cell):
            return None
        if (zero := _LEADING_ZERO_GROUP.match(cell)) and zero[0][-1] != mark:
            return None
    try:
        return float(cell.translate(_PLAIN[mark]))
    except ValueError:
        return None
