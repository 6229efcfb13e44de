"""Reconnects a link whenever it drops, with back-off."""

from collections.abc import Awaitable, Callable

import anyio

from tuiwatch.core.backoff import backoff
from tuiwatch.remote.ssh import LinkError

STEADY_S = 1.0
"""After a connection that lasted this long, the back-off starts again."""


async def keep_connected(
    attempt: Callable[[Callable[[], None]], Awaitable[None]], on_drop: Callable[[str], None]
) -> None:
    """Repeat `attempt` until it returns. It must call its argument once it has connected.

    `on_drop` gets each new reason for a failure, and may raise to give up.
    """
    waits, last_problem = backoff(), None
    connected_at: float | None = None

    def connected() -> None:
        nonlocal connected_at, last_problem
        connected_at, last_problem = anyio.current_time(), None

    while True:
        try:
            return await attempt(connected)
        except LinkError as error:
            if error.message != last_problem:
                on_drop(last_problem := error.message)
        if connected_at is not None and anyio.current_time() - connected_at > STEADY_S:
            waits = backoff()
        connected_at = None
        await anyio.sleep(next(waits))
