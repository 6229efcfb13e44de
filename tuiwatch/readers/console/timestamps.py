"""Dates a line by its log prefix."""

import re
from datetime import datetime

_STAMP = re.compile(
    r"\d\d\d\d-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:[.,]\d{1,6})?(?:Z|[-+]\d\d:\d\d)?", re.ASCII
)


def printed_time(line: str) -> float | None:
    """The time in a log prefix, which is local unless it says otherwise."""
    stamp = _STAMP.search(line, 0, 120)
    try:
        return datetime.fromisoformat(stamp[0]).timestamp() if stamp else None
    except (ValueError, OverflowError, OSError):
        return None
