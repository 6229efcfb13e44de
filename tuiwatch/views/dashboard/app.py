"""The app: it folds the bus into the state, draws on a clock, and moves between the screens."""

import functools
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
from tuiwatch.core.locks import host_name
from tuiwatch.core.settings import Settings
from tuiwatch.core.text import plural
from tuiwatch.state import State
from tuiwatch.views.actions import Actions, RunManager
from tuiwatch.views.dashboard.announcer import Announcer
from tuiwatch.views.dashboard.context import Context
from tuiwatch.views.dashboard.frame_clock import ROUTINE
from tuiwatch.views.dashboard.keys import key
from tuiwatch.views.dashboard.navigation import Navigator
from tuiwatch.views.dashboard.screens.overview import OverviewScreen
from tuiwatch.views.dashboard.textual_internals import TerminalApp
from tuiwatch.views.dashboard.theme import DARK, LIGHT, AsciiFilter
from tuiwatch.views.dashboard.warm_up import warm_up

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
        self._shared = Context(self, self.state, actions, manager)
        self._announcer = Announcer(self, self._shared, settings)
        self._overview = OverviewScreen(self._shared, selected)
        self.navigator = Navigator(self, self._shared, self._overview)

    @property
    def text(self) -> str:
        """The screen as it is painted, without its styles."""
        return "\n".join(strip.text.rstrip() for strip in self.frame())

    def draw(self) -> None:
        """Make a frame now."""
        self._update_time()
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
        if self.terminal:
            self._shared.start(functools.partial(warm_up, self._shared, self.navigator))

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

    def _update_time(self) -> None:
        self._shared.now = self.clock()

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
        if not ROUTINE.issuperset(map(type, batch)):
            self._announcer.announce([event for event in batch if type(event) not in ROUTINE])
        self._shared.frames.note_batch(batch)

    @work
    async def _keep_drawing(self) -> None:
        while not (self.terminal and self.terminal.is_gone()):
            await self._shared.frames.draw_and_wait(self.draw, self._update_time)
        self.exit()
