"""Durations, sizes and times, as people type and read them."""

import math
import re
import time

_SECONDS = {"ms": 0.001, "s": 1.0, "m": 60.0, "h": 3600.0, "d": 86400.0}
_NUMBER = r"(?:\d+\.?\d*|\.\d+)"
_PART = re.compile(rf"({_NUMBER})\s*(ms|[smhd])\s*")
_BYTES = {"k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}
_SIZE = re.compile(rf"({_NUMBER})\s*([kmgt])i?b?")
_YEAR_10000 = 253_402_300_800

UNKNOWN = "-"


def parse_duration(text: str) -> float:
    """Seconds in `90s`, `30m`, `1h30m` or a bare number of seconds. Raises ValueError."""
    cleaned = text.strip().lower()
    if re.fullmatch(_NUMBER, cleaned):
        return float(cleaned)
    if not cleaned or _PART.sub("", cleaned):
        raise ValueError(f"{text!r} is not a duration such as 90s, 30m or 6h")
    return sum(float(number) * _SECONDS[unit] for number, unit in _PART.findall(cleaned))


def parse_gpu_memory(text: str) -> int:
    """Bytes in `10G`, `10GB`, `10GiB` or `512M`, all in powers of 1024. Raises ValueError."""
    found = _SIZE.fullmatch(text.strip().lower())
    size_bytes = float(found[1]) * _BYTES[found[2]] if found else 0
    if not _BYTES["m"] <= size_bytes < 2**63:
        raise ValueError(f"{text!r} is not a size of at least 1M with its unit, such as 10G")
    return int(size_bytes)


def format_gpu_memory(size_bytes: int) -> str:
    """`512M`, `10G` or `79.64G`, rounded down so that a job may ask for the size that is shown."""
    if size_bytes < _BYTES["g"]:
        return f"{size_bytes // _BYTES['m']}M"
    # Parsing drops a fraction of a byte, which must not turn 1.1G into 1.09G.
    whole, hundredths = divmod((size_bytes + 1) * 100 // _BYTES["g"], 100)
    return f"{whole}.{hundredths:02}".rstrip("0").rstrip(".") + "G"


def format_duration(seconds: float) -> str:
    """`45s`, `1m00s`, `1h12m`."""
    if not math.isfinite(seconds):
        return UNKNOWN
    minutes, rest = divmod(max(int(seconds), 0), 60)
    if minutes == 0:
        return f"{rest}s"
    if minutes < 60:
        return f"{minutes}m{rest:02}s"
    return f"{minutes // 60}h{minutes % 60:02}m"


def format_coarsely(seconds: float) -> str:
    """`12m`, `1h12m`: without seconds, so that the screen does not change every second."""
    return format_duration(seconds) if seconds >= 3600 else f"{int(seconds // 60)}m"


def format_hours(hours: float) -> str:
    """`2.22 h`; under an hour, `12m30s`."""
    if hours < 1:
        return format_duration(round(hours * 3600))
    return f"{hours:,.2f} h" if hours < 100 else f"{hours:,.0f} h"


def format_usd(usd: float) -> str:
    return "under $0.01" if 0 < usd < 0.005 else f"${usd:,.2f}"


def format_size(size_bytes: int) -> str:
    """A size in decimal units, rounded down: `999.9 MB`, `1.2 GB`."""
    unit, scale = ("GB", 10**9) if size_bytes >= 10**9 else ("MB", 10**6)
    whole, tenths = divmod(int(size_bytes) * 10 // scale, 10)
    return f"{whole}.{tenths} {unit}"


def format_utc(moment: float) -> str:
    """ISO 8601, to the second."""
    if not 0 <= moment < _YEAR_10000:
        return UNKNOWN
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))


def format_local(moment: float | None, now: float | None = None) -> str:
    """`2027-01-05 12:04:31` in local time; without the date if it is that of `now`."""
    if moment is None or not 0 <= moment < _YEAR_10000:
        return UNKNOWN
    text = time.strftime("%F %T", time.localtime(moment))
    return text if now is None else text.removeprefix(time.strftime("%F ", time.localtime(now)))


def format_memory(used_bytes: int | None, total_bytes: int | None) -> str | None:
    """`61/80G`, in GiB as drivers count them; None if neither is known."""
    if used_bytes is None and total_bytes is None:
        return None
    decimals = 1 if (total_bytes or used_bytes or 0) < 9.5 * 2**30 else 0
    parts = ("-" if n is None else f"{n / 2**30:.{decimals}f}" for n in (used_bytes, total_bytes))
    return "/".join(parts) + "G"
