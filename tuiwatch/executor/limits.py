"""The executor's time limits and other bounds."""

from tuiwatch.core.units import format_duration

DEFAULT_TIMEOUT_S = 30 * 60.0
"""One trial's time limit, and the least that loading a model is allowed."""
SHUTDOWN_GRACE_S = 60.0
START_LIMIT_S = 120.0
"""How long a worker has to answer its first request."""
DEFAULT_LINGER_S = 120.0
"""How long a trial's children have to finish after it."""
CLEAR_LIMIT_S = 5.0
"""How long a worker has to answer after a trial's grace period, before it is replaced."""
MAX_CRASHES = 8
"""How many crashes in a row make a slot give up.

One trial causes at most two, so a few bad settings do not end a sweep.
"""
MAX_WORKERS = 1024


def format_limit(seconds: float) -> str:
    return f"{seconds:g}s" if seconds < 60 else format_duration(seconds)
