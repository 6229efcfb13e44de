"""Keeps a link up for ever."""

from collections.abc import Awaitable, Callable

import anyio

from tuiwatch.core.backoff import backoff
from tuiwatch.remote.ssh import LinkError

STEADY_S = 1.0
"""After a connection that lasted so long, the back-off starts again."""


async def keep_connected(
    attempt: Callable[[Callable[[], None]], Awaitable[None]], on_drop: Callable[[str], None]
) -> None:
    """Repeat `attempt` until it returns. It calls its argument once it is through to the host.

    `on_drop` hears each new reason, and may raise to give up.
    """
    waits, told = backoff(), None
    connected_at: float | None = None

    def connected() -> None:
        nonlocal connected_at, told
        connected_at, told = anyio.current_time(), None

    while True:
        try:
            return await attempt(connected)
        except LinkError as error:
            if error.message != told:
                on_drop(told := error.message)
        if connected_at is not None and anyio.current_time() - connected_at > STEADY_S:
            waits = backoff()
        connected_at = None
        await anyio.sleep(next(waits))
