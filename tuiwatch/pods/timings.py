"""The intervals and timeouts of a pod's lifecycle."""

import os

import msgspec

TIMINGS_VARIABLE = "TUIWATCH_POD_PACE"
"""Overrides fields of `Timings` with a JSON object, so that tests need not wait for minutes."""


class Timings(msgspec.Struct, frozen=True, kw_only=True):
    """Intervals and timeouts, in seconds.

    The API allows about 60 calls a minute, shared by all of a user's pods. The field names are
    stored in `work.json`, and are the keys of TIMINGS_VARIABLE.
    """

    tick_s: float = 0.5
    """The interval between checks of the clock and of local files, here and in the watchdog."""
    poll_s: float = 5.0
    """The longest interval between calls while waiting for a pod to start or be deleted."""
    check_s: float = 30.0
    """The interval between checks of the pod and of the local disk while the job runs."""
    backoff_s: float = 1.0
    """The first wait after a failed API call. It doubles with each further failure."""
    search_s: tuple[float, ...] = (5.0, 15.0)
    """The wait before each search for a pod whose create request got no clear answer."""
    late_s: float = 600.0
    """How long after a create request its pod might still appear."""
    miss_s: float = 10.0
    """The wait after the API answers "no such pod", before asking again to be sure."""
    confirm_s: float = 60.0
    """How long a deletion may go unconfirmed before the user is told."""
    key_check_s: float = 180.0
    """How long the watchdog has to show that the pod's own API key works."""
    fetch_s: float = 300.0
    """The interval between fetches of results while the job runs."""
    wrap_up_s: float = 180.0
    """How long before the deadline the job is stopped, to leave time to fetch its results.

    It is capped at a tenth of the pod's lifetime.
    """
    linger_s: float = 600.0
    """How long processes that a finished job left running may go on (`--linger`)."""
    idle_s: float = 1800.0
    """How long the watchdog keeps a pod that has neither a job nor a connected client."""
    release_s: float = 10.0
    """How long after the client releases the pod the watchdog deletes it, if it is still there."""
    watchdog_retry_s: float = 10.0
    """The interval between the watchdog's attempts to check its key or delete the pod."""


def load_timings() -> Timings:
    return msgspec.json.decode(os.environ.get(TIMINGS_VARIABLE) or "{}", type=Timings)
