"""The app: it folds the bus into the state, draws on a clock, and moves between the screens."""

import asyncio
import contextlib
import gc
import importlib
import os
import sys
import time
from collections.abc import Sequence
from typing import Any, ClassVar

from textual import work
from textual.binding import Binding, BindingType
from textual.filter import LineFilter, NoColor
from textual.screen import Screen

from tuiwatch.core import events
from tuiwatch.core.bus import Bus
from tuiwatch.core.events.blocks import MetricBlock
from tuiwatch.core.locks import host_name
from tuiwatch.core.settings import Settings
from tuiwatch.core.text import plural
from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.state import State
from tuiwatch.views.actions import Actions, RunManager
from tuiwatch.views.dashboard.announcer import Announcer
from tuiwatch.views.dashboard.context import Context
from tuiwatch.views.dashboard.keys import key
from tuiwatch.views.dashboard.memo import revision_of
from tuiwatch.views.dashboard.navigation import Navigator
from tuiwatch.views.dashboard.screens.overview import OverviewScreen
from tuiwatch.views.dashboard.textual_internals import TerminalApp
from tuiwatch.views.dashboard.theme import DARK, LIGHT, AsciiFilter

FRAME_S = 1.0
AFTER_SAMPLES_S = 0.15
"""Devices are read on the second, so a frame just after that has them all."""
SOON_S = 0.02
IDLE_AFTER_S = 0.5
EAGER_FOR_S = 1.5
"""At first, every batch is worth a frame."""
BUSY_FACTOR = 8
"""While events keep asking for frames, drawing gets one part of the time to this many."""

_IDLE_GC_THRESHOLDS = 5000, 1, 1
"""Each line that Textual has painted is a cycle, and they would pile up to several MiB."""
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
_ROUTINE = {
    events.Metric,
    MetricBlock,
    events.Progress,
    events.DevicesSampled,
    events.HostSampled,
    events.Loading,
}
_KEY_NAMES = {"enter": "enter", "escape": "esc", "backspace": "backspace", "delete": "del"}


def _palette_providers() -> type[Any]:
    from tuiwatch.views.dashboard.palette import DashboardCommands  # Not for the first frame.

    return DashboardCommands


class Dashboard(TerminalApp):
    """Shows the events on `bus` from now on: `await Dashboard(bus).run_async()`.

    `actions` lets it stop jobs and read their output, and `manager` edit and rerun runs. It starts
    with the run `selected`, and asks `leaving` before it quits, if that is given. Events are
    folded into `state`.
    """

    TITLE = "tuiwatch"
    CSS_PATH = "dashboard.tcss"
    COMMANDS: ClassVar = {_palette_providers}
    BINDINGS: ClassVar[list[BindingType]] = [
        key("ctrl+z", "suspend_process", "Suspend. fg comes back"),
        key("ctrl+c", "copy_or_leave", "Copy the selected text; without any, leave"),
        key("ctrl+q", "leave", ""),
    ]

    clock = staticmethod(time.time)
    """What ages are measured against."""

    def __init__(
        self,
        bus: Bus,
        *,
        actions: Actions | None = None,
        settings: Settings | None = None,
        selected: str | None = None,
        leaving: str | None = None,
        state: State | None = None,
        manager: RunManager | None = None,
    ) -> None:
        settings = settings or Settings()
        has_colour = not os.environ.get("NO_COLOR")  # First, since Textual takes the variable away.
        has_unicode = "utf" in (getattr(sys.__stderr__, "encoding", None) or "utf-8").lower()
        super().__init__()
        self.state = state or State(host_name())
        self.no_color = not has_colour
        self.animation_level = "none"
        self._line_filters: list[LineFilter] = [] if has_colour else [NoColor()]
        if settings.ascii or not has_unicode:
            self._line_filters.append(AsciiFilter())
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = (LIGHT if settings.theme == "light" else DARK).name
        self._batches = bus.subscribe()
        self._leaving = leaving
        self._loading: set[str] = set()
        """The runs that were still being read at the last look."""
        self._caught_up: set[str] = set()
        """The running runs that were once read to their end. A busy one is so at every poll."""
        self._frame_is_wanted = asyncio.Event()
        self._shared = Context(self, self.state, actions, manager, self._frame_is_wanted.set)
        self._announcer = Announcer(self, self._shared, settings)
        self._overview = OverviewScreen(self._shared, selected)
        self.navigator = Navigator(self, self._shared, self._overview)
        self._created_at = time.monotonic()

    @property
    def text(self) -> str:
        """The screen as it is painted, without its styles."""
        return "\n".join(strip.text.rstrip() for strip in self.frame())

    def draw(self) -> None:
        """Make a frame now."""
        self._shared.now = self.clock()
        self.navigator.draw()

    def get_default_screen(self) -> Screen[Any]:
        self._shared.now = self._shared.opened_at = self.clock()
        self._apply_batch(self._batches.take())
        return self._overview

    def get_line_filters(self) -> Sequence[LineFilter]:
        return self._line_filters

    def get_theme_variable_defaults(self) -> dict[str, str]:
        return {"frame": "#808080", "muted": "#808080"}

    def get_key_display(self, binding: Binding) -> str:
        return _KEY_NAMES.get(binding.key) or super().get_key_display(binding)

    def on_mount(self) -> None:
        self.app_resume_signal.subscribe(self, lambda _: self.refresh(layout=True))
        self.theme_changed_signal.subscribe(self, lambda _: self.draw())
        self._listen()
        self._keep_drawing()
        self._prepare_for_keys()

    def on_unmount(self) -> None:
        self._batches.close()

    def on_text_selected(self) -> None:
        self._copy_selection()

    def action_copy_or_leave(self) -> None:
        if self._copy_selection():
            self.screen.clear_selection()
        else:
            self.action_leave()

    def action_leave(self) -> None:
        has_live_job = any(run.supervised and not run.finished for run in self.state.runs.values())
        if self._leaving and has_live_job:
            self.navigator.confirm(self._leaving, self.exit)
        else:
            self.exit()

    def action_toggle_theme(self) -> None:
        self.theme = (LIGHT if self.current_theme.dark else DARK).name

    def _copy_selection(self) -> bool:
        if text := self.screen.get_selected_text():
            self.copy_to_clipboard(text)
            self._shared.say(f"Copied {plural(text.count(chr(10)) + 1, 'line')}.")
        return bool(text)

    @work
    async def _listen(self) -> None:
        async for batch in self._batches:
            self._apply_batch(batch)

    def _apply_batch(self, batch: list[events.Event]) -> None:
        self.state.apply(batch)
        kinds = set(map(type, batch))
        loaded = {event.run for event in batch if type(event) is events.Loading}
        self._loading |= loaded
        if kinds - _ROUTINE:
            self._announcer.announce([event for event in batch if type(event) not in _ROUTINE])
        if kinds <= _ROUTINE and loaded:
            if self._is_loading() or loaded <= self._caught_up:
                return  # The clock's frames show its progress, and more would slow it down.
            self._caught_up |= {run for run in loaded if self.state.run(run).status == "running"}
        if kinds & _URGENT or time.monotonic() - self._created_at < EAGER_FOR_S:
            self._frame_is_wanted.set()

    @work
    async def _keep_drawing(self) -> None:
        while not (self.terminal and self.terminal.is_gone()):
            self._frame_is_wanted.clear()
            began = time.monotonic()
            self.draw()
            await asyncio.sleep(
                max(SOON_S, min(BUSY_FACTOR * (time.monotonic() - began), FRAME_S / 4))
            )
            delay = FRAME_S - (time.monotonic() - AFTER_SAMPLES_S) % FRAME_S
            delay = min(delay, FRAME_S / 2) if self._is_loading() else delay
            while delay > 0 and not self._frame_is_wanted.is_set():
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(delay):
                        await self._frame_is_wanted.wait()
                self._shared.now = self.clock()
                # If a key has just drawn the screen, a frame now would only hold up the next key.
                delay = self._shared.drawn_at + FRAME_S / 2 - time.monotonic()
        self.exit()

    @work
    async def _prepare_for_keys(self) -> None:
        """Do the slow part of opening each screen while the user reads the first."""
        await asyncio.sleep(IDLE_AFTER_S)
        if self.terminal:
            await in_daemon_thread(lambda: importlib.import_module("numpy"))
            await self.navigator.preload()
            gc.freeze()  # Widgets are many objects, and a collection would scan them during a key.
            await self._until_runs_are_read()
            gc.freeze()
            gc.set_threshold(*_IDLE_GC_THRESHOLDS)
            await self.navigator.rehearse()
            gc.freeze()

    async def _until_runs_are_read(self) -> None:
        """Older runs and long ones come after the first frames. Live news is not waited for."""
        before = None
        while True:
            runs = self.state.runs.values()
            past = revision_of(r for r in runs if not (r.status == "running" or r.is_being_written))
            if past == before and not self._is_loading():
                return
            before = past
            await asyncio.sleep(IDLE_AFTER_S)

    def _is_loading(self) -> bool:
        runs = self.state.runs
        self._loading = {run for run in self._loading if run in runs and runs[run].loading}
        return bool(self._loading)
