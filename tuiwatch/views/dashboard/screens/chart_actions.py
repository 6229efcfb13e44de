"""The keys that change how charts are drawn."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from textual.binding import Binding

from tuiwatch.views.dashboard.charts.model import SMOOTHING, STEPS, TIME
from tuiwatch.views.dashboard.keys import key
from tuiwatch.views.dashboard.parts.charts import ChartedRuns, x_axes_of
from tuiwatch.views.dashboard.screens.base import Command, DashboardScreen
from tuiwatch.views.dashboard.text import clamp

MAX_ZOOM = 24
_CURSOR_STEPS = 50


def chart_keys(*, fills_footer: bool) -> list[Binding]:
    def footer(word: str) -> str:
        return word if fills_footer else ""

    return [
        key(
            "left",
            "screen.move_cursor(-1)",
            "Move the charts' cursor to the left",
            footer("cursor"),
        ),
        key("right", "screen.move_cursor(1)", "Move the charts' cursor to the right"),
        key("shift+left", "screen.move_cursor(-10)", "Move the charts' cursor far to the left"),
        key("shift+right", "screen.move_cursor(10)", "Move the charts' cursor far to the right"),
        key("plus,equals_sign", "screen.zoom(1)", "Zoom in, around the cursor", footer("zoom")),
        key("minus", "screen.zoom(-1)", "Zoom out"),
        key("0", "screen.reset_zoom", "Zoom all the way out, and put the cursor away"),
        key("s", "screen.smooth", "Change the smoothing"),
        key("l", "screen.toggle_option('log')", "Log scale", footer("log")),
        key("y", "screen.toggle_option('ignores_outliers')", "Let the y axis ignore outliers"),
        key("t", "screen.toggle_time", "Steps or time as x"),
        key("e", "screen.next_x", "The next x axis: steps, time, epoch, or any rising series"),
    ]


class ChartActions(DashboardScreen):
    """For a screen that has `chart_keys`."""

    charted: ChartedRuns | None = None
    """The runs that it drew last."""

    def set_options(self, **changes: Any) -> None:
        self.context.options = replace(self.context.options, **changes)
        self.draw()

    def action_move_cursor(self, by: int) -> None:
        options = self.context.options
        step = by / _CURSOR_STEPS / 2**options.zoom
        self.set_options(
            cursor=1.0 if options.cursor is None else min(max(options.cursor + step, 0.0), 1.0)
        )

    def action_zoom(self, by: int) -> None:
        self.set_options(zoom=clamp(self.context.options.zoom + by, MAX_ZOOM))

    def action_reset_zoom(self) -> None:
        self.set_options(zoom=0, cursor=None)

    def action_smooth(self) -> None:
        self.set_options(smoothing=(self.context.options.smoothing + 1) % len(SMOOTHING))

    def action_toggle_option(self, name: str) -> None:
        self.set_options(**{name: not getattr(self.context.options, name)})

    def action_toggle_time(self) -> None:
        self.set_options(x=STEPS if self.context.options.x == TIME else TIME)

    def action_next_x(self) -> None:
        axes, x = self._x_axes(), self.context.options.x
        self.set_options(x=axes[(axes.index(x) + 1) % len(axes)] if x in axes else STEPS)

    def commands(self) -> Iterator[Command]:
        for x in self._x_axes():
            name = {STEPS: "steps", TIME: "time"}.get(x, x)
            yield Command(f"Plot against {name}", functools.partial(self.set_options, x=x))

    def _x_axes(self) -> list[str]:
        return x_axes_of(self.charted) if self.charted else [STEPS, TIME]
