"""Charts, each in a panel of its own, in a grid."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

from textual.message import Message
from textual.widget import Widget

from tuiwatch.views.dashboard.charts.legend import frame_title
from tuiwatch.views.dashboard.charts.model import Chart, Options
from tuiwatch.views.dashboard.text import Line
from tuiwatch.views.dashboard.widgets.lines import Lines

_GROWTH_WORTH_A_REPAINT = 1.25


class ChartPanel(Lines):
    @dataclass
    class Clicked(Message):
        index: int

    def __init__(self, index: int, repaint_s: float) -> None:
        super().__init__("This chart", classes="panel")
        self._index, self._repaint_s = index, repaint_s
        self._shown: object = None
        self._shown_points, self._shown_at = 0, 0.0

    def show_chart(self, chart: Chart, options: Options, *, is_framed: bool) -> None:
        def drawing(width: int, height: int) -> list[Line]:
            from tuiwatch.views.dashboard.charts import plot  # It loads numpy.

            return plot.draw(chart, options, width, height, with_title=not is_framed)

        self.set_titles(frame_title(chart))
        shown = _urgent_part(chart), options, is_framed
        points, now = sum(len(curve.series) for curve in chart.curves), time.monotonic()
        has_barely_grown = shown == self._shown and (
            self._shown_points <= points < self._shown_points * _GROWTH_WORTH_A_REPAINT
        )
        # Without a frame, the newest value is part of the drawing.
        if not (is_framed and has_barely_grown) or now - self._shown_at >= self._repaint_s:
            self._shown, self._shown_points, self._shown_at = shown, points, now
            self.show(drawing)

    def on_click(self) -> None:
        self.post_message(self.Clicked(self._index))


def _urgent_part(chart: Chart) -> object:
    """What must show at once when it changes."""
    return chart.is_final, [
        (curve.label, curve.look, curve.series, math.isfinite(curve.series.last))
        for curve in chart.curves
        if curve.series
    ]


class ChartGrid(Widget):
    def __init__(self, most: int, *, id: str | None = None, repaint_s: float = 0.0) -> None:
        """A chart that has only gained a few points waits up to `repaint_s` for its repaint."""
        self._panels = [ChartPanel(index, repaint_s) for index in range(most)]
        super().__init__(*self._panels, id=id, classes="fill")
        self._shape = 0, 0

    def show_charts(self, charts: Sequence[Chart], options: Options, columns: int) -> None:
        """The last chart takes the room that is left in its row."""
        charts = charts[: len(self._panels)]
        shape = len(charts), min(columns, max(len(charts), 1))
        if shape != self._shape:
            count, columns = self._shape = shape
            self.styles.grid_size_columns = columns
            for index, panel in enumerate(self._panels):
                panel.display = index < count
                panel.styles.column_span = 1 + -count % columns if index == count - 1 else 1
        is_framed = not self.screen.has_class("-small")
        for panel, chart in zip(self._panels, charts, strict=False):
            panel.show_chart(chart, options, is_framed=is_framed)
