"""A column of dates, in whichever one form fits all of it."""

import contextlib
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from tuiwatch.bench.bars.series import BarsError
from tuiwatch.readers.dialect import parse_number

_DAYS: tuple[str, ...] = (
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y-%m-%d",
    "%Y%m%d",
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%d-%b-%y",
)
_DAYS += ("%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%d.%m.%Y", "%d.%m.%y")
_EITHER_ORDER = [
    (f"%m{mark}%d{mark}{year}", f"%d{mark}%m{mark}{year}") for mark in "/-" for year in ("%Y", "%y")
]
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", " %H%M%S")
_SPREADSHEET_DAYS = range(20_000, 80_000)
_SPREADSHEET_EPOCH_DAYS = 25_569

Reading = Callable[[str], float]


def looks_like_time(text: str) -> bool:
    return bool(re.search(r"\d", text)) and len(re.findall(r"[^\W\d]", text)) <= 12


def parse_times(stamps: Sequence[str], lines: Sequence[int]) -> list[float]:
    """Seconds since the epoch; a time with no zone is UTC. `lines` are for the messages."""
    if not stamps:
        return []
    readings = [_iso, _number, *map(_formatted, _DAYS)]
    failed_at = 0
    for candidates in (
        *([reading] for reading in readings),
        *(map(_formatted, p) for p in _EITHER_ORDER),
    ):
        attempts = [_read_all(reading, stamps) for reading in candidates]
        whole = [times for times in attempts if len(times) == len(stamps)]
        if len(whole) == 2 and whole[0] != whole[1]:
            raise BarsError(
                f"is ambiguous: in {stamps[0]!r} on line {lines[0]}, either the day or the month "
                "may come first. Save the dates as 2024-01-31"
            )
        if whole:
            return whole[0]
        failed_at = max(failed_at, *map(len, attempts))
    raise BarsError(f"has {stamps[failed_at][:40]!r} on line {lines[failed_at]}, which is no date")


def _read_all(reading: Reading, stamps: Sequence[str]) -> list[float]:
    """As many as it can read, from the first."""
    times: list[float] = []
    with contextlib.suppress(ValueError, OverflowError):
        times.extend(map(reading, stamps))
    return times


def _seconds(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _iso(text: str) -> float:
    if text.isdecimal() and len(text) != 8:
        raise ValueError(text)
    return _seconds(datetime.fromisoformat(text.removesuffix(" UTC")))


def _number(text: str) -> float:
    """Seconds, or a thousandth part of them, and so on; or a spreadsheet's count of days."""
    number = parse_number(text) or parse_number(text, ",") or 0
    if _SPREADSHEET_DAYS.start <= number < _SPREADSHEET_DAYS.stop:
        return (number - _SPREADSHEET_EPOCH_DAYS) * 86400
    for scale in 1, 1e3, 1e6, 1e9:
        if 1e8 <= number / scale < 1e10:
            return number / scale
    raise ValueError(text)


def _formatted(day: str) -> Reading:
    clocks = list(_CLOCKS)

    def read(text: str) -> float:
        for clock in clocks:
            try:
                moment = datetime.strptime(text, day + clock)
            except ValueError:
                continue
            clocks.insert(0, clocks.pop(clocks.index(clock)))  # The next is probably the same.
            return _seconds(moment)
        raise ValueError(text)

    return read
