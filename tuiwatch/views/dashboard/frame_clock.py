"""Decides when a frame is drawn: once a second, and sooner for news."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Sequence

from tuiwatch.core import events
from tuiwatch.core.events.blocks import MetricBlock
from tuiwatch.state import State

FRAME_S = 1.0
AFTER_SAMPLES_S = 0.15
"""Devices are read on the second, so a frame just after that has them all."""
SOON_S = 0.02
EAGER_FOR_S = 1.5
"""For this long after the start, every batch of events gets a frame."""
BUSY_FACTOR = 8
"""While events keep asking for frames, each is followed by a pause this many times as long."""
_LEAST_BUSY_FACTOR = 3

ROUTINE = {
    events.Metric,
    MetricBlock,
    events.Progress,
    events.DevicesSampled,
    events.HostSampled,
    events.Loading,
}
"""The events that come all the time, and are never announced."""
_URGENT = {
    events.RunStarted,
    events.RunRemoved,
    events.RunAnnotated,
    events.RunSummarised,
    events.JobStatus,
    events.AlertRaised,
    events.TrialStatus,
    events.Loading,
}


def pause_after(frame_s: float) -> float:
    """A frame of many thousands of runs is slow, and must leave most of the time for reading."""
    usual_s = min(BUSY_FACTOR * frame_s, FRAME_S / 4)
    return max(SOON_S, usual_s, _LEAST_BUSY_FACTOR * frame_s)


class FrameClock:
    def __init__(self, state: State) -> None:
        self._state = state
        self._is_wanted = asyncio.Event()
        self._created_at = time.monotonic()
        self._drawn_at = 0.0
        self._loading: set[str] = set()
        """The runs that were still being read at the last look."""
        self._caught_up: set[str] = set()
        """The running runs that were once read to their end. A busy one is so at every poll."""

    def draw_soon(self) -> None:
        self._is_wanted.set()

    def note_drawn(self) -> None:
        """The screen has just been drawn, perhaps for a key."""
        self._drawn_at = time.monotonic()

    def note_batch(self, batch: Sequence[events.Event]) -> None:
        """Ask for a frame if these events, which the state already has, should not wait."""
        kinds = set(map(type, batch))
        loaded = {event.run for event in batch if type(event) is events.Loading}
        self._loading |= loaded
        if kinds <= ROUTINE and loaded:
            if self.is_loading() or loaded <= self._caught_up:
                return  # The clock's frames show its progress, and more would slow it down.
            self._caught_up |= {run for run in loaded if self._state.run(run).status == "running"}
        if kinds & _URGENT or time.monotonic() - self._created_at < EAGER_FOR_S:
            self.draw_soon()

    def is_loading(self) -> bool:
        """Whether any run is still being read."""
        runs = self._state.runs
        self._loading = {run for run in self._loading if run in runs and runs[run].loading}
        return bool(self._loading)

    async def draw_and_wait(self, draw: Callable[[], None], on_tick: Callable[[], None]) -> None:
        """Draw, and return when the next frame is due. Keys may put that off, but not `on_tick`."""
        self._is_wanted.clear()
        began = time.monotonic()
        draw()
        await asyncio.sleep(pause_after(time.monotonic() - began))
        delay = FRAME_S - (time.monotonic() - AFTER_SAMPLES_S) % FRAME_S
        delay = min(delay, FRAME_S / 2) if self.is_loading() else delay
        while delay > 0 and not self._is_wanted.is_set():
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(delay):
                    await self._is_wanted.wait()
            on_tick()
            # If a key has just drawn the screen, a frame now would only hold up the next key.
            delay = self._drawn_at + FRAME_S / 2 - time.monotonic()
