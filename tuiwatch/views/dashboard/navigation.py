"""Moves between the screens. Each is made once and kept, since mounting one is slow."""

import asyncio
import importlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tuiwatch.views.dashboard.context import Context
from tuiwatch.views.dashboard.screens.base import DashboardScreen
from tuiwatch.views.dashboard.screens.chart_actions import ChartActions
from tuiwatch.views.dashboard.textual_internals import TerminalApp

_SCREENS = {
    "run": "run.RunScreen",
    "help": "help.HelpScreen",
    "compare": "compare.CompareScreen",
    "devices": "devices.DevicesScreen",
    "alerts": "alerts.AlertsScreen",
    "trial": "run.RunScreen",
    "diff": "diff.DiffScreen",
    "why": "why.WhyScreen",
}
"""Where each lives in `screens`. They are imported on first use, which keeps the start quick."""
_PAUSE_S = 0.03


class Navigator:
    def __init__(self, app: TerminalApp, context: Context, overview: DashboardScreen) -> None:
        self._app, self._context = app, context
        self._screens = {"overview": overview}
        self._last_with_charts = overview

    @property
    def current(self) -> DashboardScreen:
        """The topmost screen that is not a dialog."""
        return next(s for s in reversed(self._app.screen_stack) if isinstance(s, DashboardScreen))

    def screen(self, name: str) -> DashboardScreen:
        if name not in self._screens:
            module, kind = _SCREENS[name].split(".")
            screens = importlib.import_module(f"{__package__}.screens.{module}")
            self._screens[name] = getattr(screens, kind)(self._context)
            self._app.install_screen(self._screens[name], name)
        return self._screens[name]

    async def show(self, name: str, *arguments: Any) -> None:
        """Go to the screen, back if it is already open. `arguments` are for its `prepare`."""
        screen, app = self.screen(name), self._app
        if not screen.is_mounted:
            await app.preload(screen)
        screen.prepare(*arguments)
        self._arrive_at(screen)
        if screen not in app.screen_stack:
            app.push_screen(screen)
        while app.screen is not screen:
            app.pop_screen()

    async def toggle(self, name: str, *arguments: Any) -> None:
        if self.current is self._screens.get(name):
            self.back()
        else:
            await self.show(name, *arguments)

    def back(self) -> None:
        if len(self._app.screen_stack) > 1:
            self._app.pop_screen()
            self._arrive_at(self.current)

    def confirm(self, question: str, then: Callable[[], object]) -> None:
        from tuiwatch.views.dashboard.screens.dialogs import Confirmation

        def on_answer(yes: str | None) -> None:
            if yes:
                then()

        if not isinstance(self._app.screen, Confirmation):
            self._app.push_screen(Confirmation(question), on_answer)

    def draw(self) -> None:
        stack = self._app.screen_stack
        orphaned = (s for s in stack if isinstance(s, DashboardScreen) and s.has_lost_its_run)
        if screen := next(orphaned, None):
            while screen in self._app.screen_stack:
                self._app.pop_screen()
            self._context.say("That run has been removed.")
        if stack:
            self.current.draw()

    async def preload(self) -> None:
        """Mount the screens that are likely to be opened. Each takes a MiB or two."""
        runs = self._context.state.runs.values()
        names = ["run", "help", "devices", "alerts"]
        names += ["compare"] if len(runs) > 1 else []
        names += ["trial"] if any(run.parent for run in runs) else []
        for name in names:
            await asyncio.sleep(_PAUSE_S)
            await self._app.preload(self.screen(name))

    async def draw_ahead(self) -> None:
        """Draw and paint each hidden screen once. Keys get their turn between the steps."""
        for screen in list(self._screens.values()):
            if await self._is_hidden_after_a_pause(screen):
                screen.draw_ahead(self.current)
            if await self._is_hidden_after_a_pause(screen):
                self._app.paint_unseen(screen)

    async def _is_hidden_after_a_pause(self, screen: DashboardScreen) -> bool:
        await asyncio.sleep(_PAUSE_S)
        return screen not in self._app.screen_stack

    def _arrive_at(self, screen: DashboardScreen) -> None:
        """A zoom and a cursor are about one screen's curves, and would hide most of another's."""
        if isinstance(screen, ChartActions) and screen is not self._last_with_charts:
            self._last_with_charts = screen
            self._context.options = replace(self._context.options, zoom=0, cursor=None)
        screen.draw()
