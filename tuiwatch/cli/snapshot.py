"""The state once, for the commands that print it and end."""

import functools
import gc
import time

import anyio

from tuiwatch.cli.sources import Sources
from tuiwatch.core.bus import Bus, Subscription
from tuiwatch.core.locks import host_name
from tuiwatch.core.settings import Thresholds
from tuiwatch.core.tasks import beside
from tuiwatch.state import State, alerts


async def snapshot(sources: Sources, limits: Thresholds | None = None) -> State:
    gc.freeze()
    gc.set_threshold(100_000)  # Millions of events come and go, and none is part of a cycle.
    bus, state = Bus(), State(host_name())
    with bus.subscribe() as batches:
        async with beside(functools.partial(_fold, batches, state)):
            # Runs first: that is how a device's processes come to be known as theirs.
            for stage in sorted({source.stage for source in sources.all}):
                now = Sources(*(source for source in sources.all if source.stage == stage))
                for source in now.all:
                    source.recall(state.recollection())
                await now.publish(bus, follow=False)
                await anyio.lowlevel.checkpoint()
                state.apply(batches.take())
    state.apply(alerts.changes(state, time.time(), limits or Thresholds()))
    return state


async def _fold(batches: Subscription, state: State) -> None:
    async for batch in batches:
        state.apply(batch)
