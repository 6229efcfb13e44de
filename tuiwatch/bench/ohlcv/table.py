"""Bars from CSV, as data vendors and spreadsheets save it."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from tuiwatch.bench.ohlcv.dates import looks_like_time, parse_times
from tuiwatch.bench.ohlcv.series import COLUMNS, OhlcvBuilder, OhlcvError
from tuiwatch.core.text import one_line
from tuiwatch.readers import dialect

HEAD_LINES = 100
SAMPLE_ROWS = 5000

_NAMES = {  # The headers that each column may have, in order of preference.
    "open": ("open", "openprice", "opening", "o"),
    "high": ("high", "highprice", "h"),
    "low": ("low", "lowprice", "l"),
    "close": ("close", "closeprice", "closelast", "closing", "c", "last", "adjclose", "price"),
    "volume": ("volume", "tickvol", "tickvolume", "vol", "volumeto", "v"),
    "symbol": ("symbol", "ticker", "sym", "name", "instrumentid"),
    "date": ("tsevent", "datetime", "date", "timestamp", "opentime", "time", "day", "t"),
    "clock": ("time",),
}
_PRICES = COLUMNS[:4]
_CURRENCY = re.compile(r"[$€£¥₹]|\b(?:USD|EUR|GBP|CHF|JPY)\b")
_MULTIPLES = {"K": 1e3, "M": 1e6, "B": 1e9}


@dataclass(frozen=True, slots=True)
class _Header:
    line: int
    delimiter: str
    cells: list[str]
    columns: dict[str, int]


def read_table(text: str) -> OhlcvBuilder:
    lines = text.split("\n")
    header = _find_header(lines[:HEAD_LINES])
    sample = [cells for _, cells in islice(_body(lines, header), SAMPLE_ROWS)]
    columns = header.columns | _time_columns(header, sample)
    mark = _decimal_mark(header, sample)
    rows, stamps, line_numbers = OhlcvBuilder(), list[str](), list[int]()
    for line, cells in _body(lines, header):
        named = {name: cells[column] for name, column in columns.items()}
        stamp = f"{named.get('date', '')} {named.get('clock', '')}".strip()
        if "date" in columns and not looks_like_time(stamp):
            continue  # Units, a ticker, or a total.
        ohlcv = tuple(_number(named.get(name, ""), mark, name, line) for name in COLUMNS)
        rows.add(named.get("symbol") or None, ohlcv)
        stamps.append(stamp)
        line_numbers.append(line)
    if "date" in columns:
        rows.times.extend(parse_times(stamps, line_numbers))
    return rows


def _find_header(lines: list[str]) -> _Header:
    headers = [
        _Header(index, delimiter, cells, _columns(cells))
        for index, line in enumerate(lines)
        for delimiter in ",;\t| "
        if len(cells := dialect.split_row(line, delimiter)) > 1
    ]
    if header := next((h for h in headers if h.columns.keys() >= set(_PRICES)), None):
        return header
    if not any(map(str.strip, lines)):
        raise OhlcvError("is empty")
    needed = "columns named open, high, low and close"
    if layout := dialect.find_layout(lines):
        found = one_line(", ".join(layout.names))[:200]
        raise OhlcvError(f"does not hold OHLCV bars: it needs {needed}, and has {found}")
    raise OhlcvError(f"is neither DBN nor a CSV with a header. It needs {needed}")


def _columns(cells: list[str]) -> dict[str, int]:
    """Matches `Open`, `<OPEN>`, `1. open`, `Open (USD)` and `AAPL.Open` alike."""
    keys = [re.sub(r"^\w+\.(?=[a-z]{3})|\(.*\)|\[.*\]|[^a-z]", "", cell.lower()) for cell in cells]
    found = {name: [keys.index(n) for n in names if n in keys] for name, names in _NAMES.items()}
    if found["clock"][:1] == found["date"][:1]:  # There is only the one column.
        found["clock"] = []
    return {name: places[0] for name, places in found.items() if places}


def _time_columns(header: _Header, sample: list[list[str]]) -> dict[str, int]:
    """The first column as the date, if it holds dates without a known header, as pandas writes."""
    firsts = [cells[0] for cells in sample]
    dated = sum(looks_like_time(cell) and dialect.parse_number(cell) is None for cell in firsts)
    return {"date": 0} if "date" not in header.columns and dated > len(firsts) / 2 else {}


def _body(lines: list[str], header: _Header) -> Iterator[tuple[int, list[str]]]:
    """Each row with its line's number, except blanks, comments and repeats of the header."""
    width = len(header.cells)
    for number, line in enumerate(islice(lines, header.line + 1, None), header.line + 2):
        cells = dialect.split_row(line, header.delimiter)
        if any(cells[width:]):
            raise OhlcvError(f"has {len(cells)} cells on line {number}, but {width} in its header")
        if sum(map(bool, cells)) > 1 and cells != header.cells and not line.startswith("#"):
            yield number, cells + [""] * (width - len(cells))


def _decimal_mark(header: _Header, sample: list[list[str]]) -> dialect.DecimalMark:
    prices = (row[header.columns[name]] for row in sample for name in _PRICES)
    try:
        return dialect.decimal_mark(
            (_CURRENCY.sub("", p).strip() for p in prices), header.delimiter
        )
    except dialect.AmbiguousNumberError as error:
        raise OhlcvError(f"is ambiguous: {error}. Save it without thousands marks") from None


def _number(cell: str, mark: dialect.DecimalMark, name: str, line: int) -> float:
    if mark == ".":
        try:
            return float(cell)
        except ValueError:
            pass  # It may still be a number with a currency sign or thousands marks.
    if dialect.is_missing(cell):
        return 0.0 if name == "volume" else math.nan
    multiple = _MULTIPLES.get(cell[-1].upper())
    number = dialect.parse_number(_CURRENCY.sub("", cell[:-1] if multiple else cell).strip(), mark)
    if number is None:
        raise OhlcvError(f"has {cell[:40]!r} as the {name} on line {line}, which is not a number")
    return number * (multiple or 1)
