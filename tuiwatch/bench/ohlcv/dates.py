"""A column of dates and times, as seconds since the epoch. An ambiguous column is refused."""

import contextlib
import functools
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from dateutil import parser

from tuiwatch.bench.ohlcv.series import OhlcvError
from tuiwatch.readers.dialect import parse_number

_DAY_AND_CLOCK = re.compile(
    r"(?i)([^:]+?)(?: +(\d\d?:\d\d?(?::\d\d?(?:\.\d+)?)?(?: ?[AP]M)?|\d{6}))?"
)
_DAY_FIELD = re.compile(r"\d+|[^\W\d]+")
_YEAR_LAST = re.compile(r"(?<!\d)(?P<first>\d\d?)(?P<separator>[-/. ])\d\d?[-/. ]\d+")
_NO_DATE = datetime(1, 1, 1)
_SPREADSHEET_DAYS = range(20_000, 80_000)
_SPREADSHEET_EPOCH_DAYS = 25_569


class _FixedCentury(parser.parserinfo):
    """Two-digit years run from 1969 to 2068. By default they would move with today's date."""

    def convertyear(self, year: int, century_specified: bool = False) -> int:
        if year >= 100 or century_specified:
            return year
        return year + (1900 if year >= 69 else 2000)


_PARSER = parser.parser(_FixedCentury())


def looks_like_time(text: str) -> bool:
    return bool(re.search(r"\d", text)) and len(re.findall(r"[^\W\d]", text)) <= 12


def parse_times(stamps: Sequence[str], line_numbers: Sequence[int]) -> list[float]:
    """Seconds since the epoch. A time with no zone is UTC. Raises OhlcvError, naming the line."""
    most_parsed = 0
    for parse in _parse_iso, _parse_numeric:
        if len(times := _parse_until_error(parse, stamps)) == len(stamps):
            return times
        most_parsed = max(most_parsed, len(times))
    attempts = [
        _parse_until_error(functools.partial(_parse_written, day_first=day_first), stamps)
        for day_first in (False, True)
    ]
    complete = [times for times in attempts if len(times) == len(stamps)]
    if not complete:
        bad = max(most_parsed, *map(len, attempts))
        raise OhlcvError(
            f"has {stamps[bad][:40]!r} on line {line_numbers[bad]}, which is not a date"
        )
    if complete[0] != complete[-1]:
        raise OhlcvError(
            f"is ambiguous: in {stamps[0]!r} on line {line_numbers[0]}, either the day or the "
            "month may come first. Save the dates as 2024-01-31"
        )
    return complete[0]


def _parse_until_error(parse: Callable[[str], float], stamps: Sequence[str]) -> list[float]:
    times: list[float] = []
    with contextlib.suppress(ValueError, ArithmeticError):
        times.extend(map(parse, stamps))
    return times


def _parse_iso(text: str) -> float:
    if text.isdecimal() and len(text) != 8:
        raise ValueError(text)
    moment = datetime.fromisoformat(text.removesuffix(" UTC"))
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _parse_numeric(text: str) -> float:
    """Unix time in seconds, ms, µs or ns, or a spreadsheet's count of days."""
    number = parse_number(text) or parse_number(text, ",") or 0
    if _SPREADSHEET_DAYS.start <= number < _SPREADSHEET_DAYS.stop:
        return (number - _SPREADSHEET_EPOCH_DAYS) * 86400
    for scale in 1, 1e3, 1e6, 1e9:
        if 1e8 <= number / scale < 1e10:
            return number / scale
    raise ValueError(text)


def _parse_written(text: str, *, day_first: bool) -> float:
    """A date as people write it. dateutil is slow, so days and clock times are cached apart."""
    if not (parts := _DAY_AND_CLOCK.fullmatch(text)):
        raise ValueError(text)
    return _parse_day(parts[1], day_first) + (_parse_clock(parts[2]) if parts[2] else 0)


@functools.lru_cache(maxsize=32_768)
def _parse_day(text: str, day_first: bool) -> float:
    """Refuses what dateutil would guess: a missing field, or a swapped day and month."""
    year_last = _YEAR_LAST.search(text)
    if len(_DAY_FIELD.findall(text)) < 3 and not re.fullmatch(r"\d{8}", text):
        raise ValueError(text)
    if year_last and year_last["separator"] == "." and not day_first:
        raise ValueError(text)  # Nobody who writes dots puts the month first.
    day = _PARSER.parse(text, _NO_DATE, ignoretz=True, dayfirst=day_first and bool(year_last))
    first_field = day.day if day_first else day.month
    if day.year == _NO_DATE.year or (year_last and int(year_last["first"]) != first_field):
        raise ValueError(text)
    return day.replace(tzinfo=UTC).timestamp()


@functools.lru_cache(maxsize=86_400)
def _parse_clock(text: str) -> float:
    return _PARSER.parse(f"1970-01-01 {text}").replace(tzinfo=UTC).timestamp()
