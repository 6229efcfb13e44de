"""How long each part of a pod's life waits."""

import os

import msgspec

VARIABLE = "TUIWATCH_POD_PACE"
"""Holds a JSON object of other values, so that tests need not wait for minutes."""


class Pace(msgspec.Struct, frozen=True, kw_only=True):
    """All in seconds. The API allows about 60 calls a minute, shared by all of a user's pods."""

    tick_s: float = 0.5
    """Between looks at the clock and at local files, here and in the watchdog."""
    poll_s: float = 5.0
    """The longest gap between calls while waiting for a pod to come or go."""
    check_s: float = 30.0
    """Between calls while the job runs."""
    backoff_s: float = 1.0
    """The first wait after a failed call. It doubles."""
    search_s: tuple[float, ...] = (5.0, 15.0)
    """The waits before each look for a pod whose creation had no clear answer."""
    late_s: float = 600.0
    """How long such a pod might still turn up."""
    miss_s: float = 10.0
    """Between the misses that show a pod to be gone."""
    confirm_s: float = 60.0
    """How long a deletion may go unconfirmed before the user is told."""
    key_check_s: float = 180.0
    fetch_s: float = 300.0
    wrap_up_s: float = 180.0
    """How long before its limit a job is stopped for its results; at most a tenth of its life."""
    linger_s: float = 600.0
    """How long what a finished job left running may go on."""
    idle_s: float = 1800.0
    """How long the watchdog waits, with no client, for a job."""
    release_s: float = 10.0
    """How long the watchdog leaves a deletion to the client."""
    watchdog_retry_s: float = 10.0


def current_pace() -> Pace:
    return msgspec.json.decode(os.environ.get(VARIABLE) or "{}", type=Pace)
