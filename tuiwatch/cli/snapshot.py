"""Reads the state once, for the commands that print it and end."""

import gc
import time

from tuiwatch.core.events import Event
from tuiwatch.core.locks import host_name
from tuiwatch.core.settings import Thresholds
from tuiwatch.core.sources import Sources
from tuiwatch.state import State, alerts


async def snapshot(sources: Sources, limits: Thresholds | None = None) -> State:
    gc.freeze()
    gc.set_threshold(100_000)  # Millions of events come and go, and none is part of a cycle.
    state = State(host_name())

    async def fold(batch: list[Event]) -> None:
        state.apply(batch)

    await sources.read_once(fold)
    state.apply(alerts.changes(state, time.time(), limits or Thresholds()))
    return state
