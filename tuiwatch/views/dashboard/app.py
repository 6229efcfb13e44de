"""The app: it folds the bus into the state, draws on a clock, and hands keys to the page."""

import functools
import math
import os
import sys
import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

from rich.text import Text
from textual import events as ui
from textual.app import App, ComposeResult
from textual.timer import Timer

from tuiwatch.core import events
from tuiwatch.core.bus import Bus
from tuiwatch.core.faults import report
from tuiwatch.core.locks import host_name
from tuiwatch.core.settings import Settings
from tuiwatch.core.units import format_local
from tuiwatch.state import State, alerts
from tuiwatch.views.actions import Actions
from tuiwatch.views.dashboard.canvas import Canvas
from tuiwatch.views.dashboard.context import BackgroundTask, Context, Entry, Question
from tuiwatch.views.dashboard.footer import footer
from tuiwatch.views.dashboard.keys import Key, key
from tuiwatch.views.dashboard.pages.alerts import AlertsPage
from tuiwatch.views.dashboard.pages.base import Page
from tuiwatch.views.dashboard.pages.devices import DevicesPage
from tuiwatch.views.dashboard.pages.help import HelpPage
from tuiwatch.views.dashboard.pages.home import HomePage
from tuiwatch.views.dashboard.panels import panel
from tuiwatch.views.dashboard.parts.charts import preload_charts
from tuiwatch.views.dashboard.terminal import Terminal, desktop_notification
from tuiwatch.views.dashboard.text import padded
from tuiwatch.views.dashboard.theme import Theme
from tuiwatch.views.log.event_formatter import EventFormatter

FRAME_S = 1.0
AFTER_SAMPLES_S = 0.15
"""Devices are read on the second, so a frame just after that has them all."""
SOON_S = 0.02
IDLE_AFTER_S = 0.5
EAGER_FOR_S = 1.5
"""At first, every batch is worth a frame."""

_URGENT = {
    events.RunStarted,
    events.JobStatus,
    events.AlertRaised,
    events.TrialStatus,
    events.Loading,
}
_ROUTINE = {
    events.Metric,
    events.Progress,
    events.DevicesSampled,
    events.HostSampled,
    events.Loading,
}
_TONES = {"warn": "warn", "error": "bad"}


class Dashboard(App[None], inherit_bindings=False):
    """Shows the events on `bus` from now on: `await Dashboard(bus).run_async()`.

    `actions` lets it stop jobs and read their output. It starts with the run `selected`, and
    asks `leaving` before it quits, if that is given. Events are folded into `state`.
    """

    ENABLE_COMMAND_PALETTE = False
    TITLE = "tuiwatch"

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
    ) -> None:
        colour = not os.environ.get("NO_COLOR")  # First, since Textual takes the variable away.
        super().__init__(driver_class=Terminal)
        self.state = state or State(host_name())
        self._settings = settings or Settings()
        unicode = "utf" in (getattr(sys.__stderr__, "encoding", None) or "utf-8").lower()
        self._look = Theme(
            self._settings.theme == "light", colour, self._settings.ascii or not unicode
        )
        self._batches = bus.subscribe()
        self._formatter = EventFormatter(self.state, interval_s=0)
        self._leaving = leaving
        self._opened_at, self._last_log_line_at = time.time(), 0.0
        self._is_due = False
        self._canvas = Canvas(self.draw, self._look)
        self._shared = Context(self.state, actions, self._start, self._draw_soon)
        self._shared.pages.append(HomePage(self._shared, selected))

    def compose(self) -> ComposeResult:
        yield self._canvas

    def on_mount(self) -> None:
        self._apply_batch(self._batches.take())
        self._start(self._listen, None)
        self._tick()
        self.set_timer(IDLE_AFTER_S, threading.Thread(target=preload_charts).start)

    def _handle_exception(self, error: Exception) -> None:
        """Textual has no public way to hear of a crash, and its own report shows every local."""
        crash = report(getattr(error, "error", error))  # A worker's comes wrapped.
        super()._handle_exception(error)
        if self._terminal():
            self._exit_renderables[:] = [Text(f"tuiwatch: {crash}")]

    def on_unmount(self) -> None:
        self._batches.close()

    def set_timer(self, *arguments: Any, **options: Any) -> Timer:
        """Textual drops a timer that is overdue as it starts, and that would stop the clock."""
        timer = super().set_timer(*arguments, **options)
        timer._skip = False
        return timer

    def draw(self) -> None:
        """Make a frame now."""
        (width, height), shared = self._canvas.size, self._shared
        self._is_due = False
        if width and height and self.is_running:
            shared.now = self.clock()
            shared.close_pages_of_removed_runs()
            draw = functools.partial(shared.pages[-1].lines, width, max(height - 2, 3))
            page = padded(panel("This screen", draw, width), height - 2)
            lines = [*page, shared.message, footer(shared.prompt, self._keys(), width)][-height:]
            self._canvas.show(lines, self._look, self._write if self._terminal() else None)

    @property
    def text(self) -> str:
        """The last frame, without its styles."""
        return "\n".join("".join(text for text, _ in row).rstrip() for row in self._canvas.rows)

    def on_key(self, event: ui.Key) -> None:
        event.stop()
        typed = event.character if event.is_printable and event.character else ""
        self._press(event.key if typed in ("", " ") else typed, typed)
        self.draw()

    def on_paste(self, event: ui.Paste) -> None:
        if isinstance(self._shared.prompt, Entry):
            self._press("", event.text.partition("\n")[0][:200])
            self.draw()

    def on_click(self, event: ui.Click) -> None:
        if event.screen_y < self.size.height - 2 and self._shared.prompt is None:
            self._shared.pages[-1].click(event.screen_x, event.screen_y, double=event.chain > 1)
            self.draw()

    def on_mouse_scroll_down(self) -> None:
        self._scroll_with("down")

    def on_mouse_scroll_up(self) -> None:
        self._scroll_with("up")

    def _scroll_with(self, name: str) -> None:
        if self._shared.prompt is None:
            self._press(name, "")
            self._draw_soon()

    def _press(self, name: str, typed: str) -> None:
        shared, prompt = self._shared, self._shared.prompt
        if isinstance(prompt, Entry) and name != "ctrl+c":
            edits = {"backspace": prompt.text[:-1], "escape": "", "ctrl+u": ""}
            if (text := edits.get(name, prompt.text + typed)) != prompt.text:
                prompt.text = text
                prompt.change(text)
            shared.prompt = None if name in ("enter", "escape") else prompt
            return
        shared.prompt = None
        if isinstance(prompt, Question) and name != "ctrl+c":
            prompt.answers.get(name, lambda: None)()
        elif found := next((key for key in self._keys() if name in key.actions), None):
            found.actions[name]()

    def _keys(self) -> Sequence[Key]:
        shared = self._shared
        back = Key(
            {"escape": shared.pages.pop, "backspace": shared.pages.pop}, "esc", "Go back", "back"
        )
        leave = dict.fromkeys(("q", "ctrl+c", "ctrl+q"), self._leave)
        return [
            *shared.pages[-1].keys(),
            *([back] if len(shared.pages) > 1 else []),
            key("d", lambda: self._toggle(DevicesPage), "Devices and processes", "devices"),
            key("a", lambda: self._toggle(AlertsPage), "Alerts", "alerts"),
            key("T", self._toggle_theme, "The light theme, or the dark"),
            key("?", lambda: self._toggle(HelpPage), "This help", "help"),
            Key(dict(leave), "q", "Leave. Jobs go on without the dashboard", "quit"),
        ]

    def _toggle(self, kind: type[Page]) -> None:
        shared = self._shared
        if isinstance(shared.pages[-1], kind):
            shared.pages.pop()
        else:
            shared.pages.append(
                HelpPage(shared, self._keys()) if kind is HelpPage else kind(shared)
            )

    def _toggle_theme(self) -> None:
        self._look = replace(self._look, light=not self._look.light)

    def _leave(self) -> None:
        has_live_job = any(run.supervised and not run.finished for run in self.state.runs.values())
        if self._leaving and has_live_job:
            self._shared.prompt = Question(
                f"{self._leaving} y yes, any other key no", {"y": self.exit}
            )
        else:
            self.exit()

    async def _listen(self) -> None:
        async for batch in self._batches:
            self._apply_batch(batch)

    def _apply_batch(self, batch: list[events.Event]) -> None:
        self.state.apply(batch)
        kinds = set(map(type, batch))
        if kinds - _ROUTINE:
            self._announce([event for event in batch if type(event) not in _ROUTINE])
        if events.Loading in kinds and self._is_loading():
            return  # The clock's frames show its progress, and more would slow it down.
        if kinds & _URGENT or time.time() - self._opened_at < EAGER_FOR_S:
            self._draw_soon()

    def _announce(self, notable: list[events.Event]) -> None:
        recent = [
            event for event in notable[-50:] if (event.time or math.inf) >= self._last_log_line_at
        ]
        lines = (
            line
            for event in sorted(recent, key=lambda event: event.time or 0)[::-1]
            for line in self._formatter.describe(event)
            if line.level != "debug"
        )
        if line := next(lines, None):
            self._last_log_line_at = line.time or self._last_log_line_at
            text = f"[{line.label}] {line.message}", _TONES.get(line.level, "dim")
            when = f" {format_local(line.time, self.clock())} " if line.time else " "
            self._shared.last_log_line = [(when, "dim"), text]
        for alert in (event for event in notable if isinstance(event, events.AlertRaised)):
            if alerts.happened_since(self.state, alert, self._opened_at):
                label, settings = self._formatter.describe(alert)[0].label, self._settings
                if settings.bell:
                    self._write("\a")
                if settings.desktop_notifications:
                    self._write(desktop_notification(f"{label}: {alert.brief or alert.kind}"))

    def _tick(self) -> None:
        if (terminal := self._terminal()) and terminal.is_gone():
            self.exit()
            return
        self.draw()
        delay = FRAME_S - (time.monotonic() - AFTER_SAMPLES_S) % FRAME_S
        self.set_timer(min(delay, FRAME_S / 2) if self._is_loading() else delay, self._tick)

    def _is_loading(self) -> bool:
        return any(run.loading for run in self.state.runs.values())

    def _draw_soon(self) -> None:
        if not self._is_due:
            self._is_due = True
            self.set_timer(SOON_S, self.draw)

    def _start(self, work: BackgroundTask, group: str | None) -> None:
        async def run() -> None:  # Textual takes only a function that is declared async.
            await work()

        self.run_worker(cast(Any, run), group=group or "work", exclusive=group is not None)

    def _terminal(self) -> Terminal | None:
        return self._driver if isinstance(self._driver, Terminal) else None

    def _write(self, text: str) -> None:
        if text and (terminal := self._terminal()) and not self._exit:
            terminal.write(text)
