"""Reads sources into a state, for the commands that show no view of it."""

import contextlib
import gc
import time
from collections.abc import AsyncIterator, Callable

from tuiwatch.core.bus import Bus
from tuiwatch.core.events import Event
from tuiwatch.core.locks import host_name
from tuiwatch.core.settings import Thresholds
from tuiwatch.core.sources import Sources
from tuiwatch.core.tasks import background_tasks
from tuiwatch.state import State, alerts


async def read_state(sources: Sources, limits: Thresholds | None = None) -> State:
    """The state as it is now, with its alerts."""
    gc.freeze()
    gc.set_threshold(100_000)  # Millions of events come and go, and none is part of a cycle.
    state = State(host_name())

    async def fold(batch: list[Event]) -> None:
        state.apply(batch)

    await sources.read_once(fold)
    state.apply(alerts.changes(state, time.time(), limits or Thresholds()))
    return state


@contextlib.asynccontextmanager
async def following(
    sources: Sources, on_batch: Callable[[list[Event]], None]
) -> AsyncIterator[None]:
    """Pass the sources' events to `on_batch` for as long as the block lasts."""
    bus = Bus()

    async def pass_on() -> None:
        async for batch in batches:
            on_batch(batch)

    with bus.subscribe() as batches:
        async with background_tasks(lambda: sources.publish(bus, follow=True), pass_on):
            yield
