"""A run's charts, as a grid or one at a time."""

from typing import ClassVar, cast

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical

from tuiwatch.state import Run
from tuiwatch.views.dashboard.charts.model import Chart
from tuiwatch.views.dashboard.context import Context
from tuiwatch.views.dashboard.keys import key, movement_keys
from tuiwatch.views.dashboard.memo import Memo
from tuiwatch.views.dashboard.parts import charts, details
from tuiwatch.views.dashboard.screens.base import DashboardScreen
from tuiwatch.views.dashboard.screens.chart_actions import chart_keys
from tuiwatch.views.dashboard.text import Line, clamp, paragraph
from tuiwatch.views.dashboard.widgets.charts import ChartGrid, ChartPanel
from tuiwatch.views.dashboard.widgets.lines import Lines, set_height

_MOST_CHARTS = 16
_PAGE_ROWS = 3


class ChartsTab(Vertical, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        *chart_keys(fills_footer=True),
        *movement_keys("scroll_charts", "Scroll"),
        key("enter", "enlarge", "Show one chart at a time, or the grid"),
        key("slash", "screen.search", "Filter the metrics by name", "filter"),
    ]

    def __init__(self, context: Context) -> None:
        super().__init__(id="charts", classes="fill")
        self.named = ""
        self._shared = context
        self._grid = ChartGrid(_MOST_CHARTS)
        self._numbers = Lines("The numbers", classes="panel")
        self._first, self._columns, self._is_single = 0, 1, False
        self._known = Memo[tuple[list[Chart], list[Line]]]()

    def compose(self) -> ComposeResult:
        yield from (self._grid, self._numbers)

    def start_over(self, named: str) -> None:
        self.named, self._first, self._is_single = named, 0, False

    def show_charts(self, run: Run, charted: charts.ChartedRuns) -> list[str]:
        """Returns notes on what is shown."""
        screen, options = cast(DashboardScreen, self.screen), self._shared.options
        width, height = screen.inner_width, self.app.size.height - 3

        def charts_and_numbers() -> tuple[list[Chart], list[Line]]:
            found = list(charts.charts_of(charted, options.x, self.named))
            rows = height // 4 if found else height - 2
            return found, charts.numbers_of(charted, self.named, width, rows)

        basis = charted.basis, options.x, self.named, width, height
        found, numbers = self._known.get(basis, charts_and_numbers)
        self._numbers.set_titles([("Numbers" if numbers else "", "bold")])
        if not (found or numbers):
            unmatched = paragraph(f"No metric matches {self.named!r}.", width, "dim")
            numbers = (
                unmatched
                if self.named
                else charts.why_no_charts(run, width) or details.problem_lines(run, width)
            )
        numbers_height = len(numbers) + screen.frame_height if numbers else 0
        set_height(self._numbers, numbers_height if found else height)
        self._numbers.show_lines(numbers)
        self._grid.display = bool(found)
        shape = charts.grid_shape(width, height - numbers_height, len(found), len(charted.runs))
        columns, rows = (1, 1) if self._is_single else shape
        self._columns = columns
        last_row = (len(found) - 1) // columns - rows + 1
        self._first = clamp(self._first // columns, last_row + 1) * columns
        shown = found[self._first :][: columns * rows]
        self._grid.show_charts(shown, options, columns)
        place = f"↑↓ {self._first + 1}-{self._first + len(shown)} of {len(found)} charts"
        return [*([f"/{self.named}"] if self.named else []), *([place] if shown != found else [])]

    def action_scroll_charts(self, rows: int, pages: int) -> None:
        self._first = max(self._first + (rows + pages * _PAGE_ROWS) * self._columns, 0)
        cast(DashboardScreen, self.screen).draw()

    def action_enlarge(self) -> None:
        self._is_single = not self._is_single
        cast(DashboardScreen, self.screen).draw()

    def on_chart_panel_clicked(self, event: ChartPanel.Clicked) -> None:
        self._first += event.index
        self.action_enlarge()

    def on_mouse_scroll_down(self) -> None:
        self.action_scroll_charts(1, 0)

    def on_mouse_scroll_up(self) -> None:
        self.action_scroll_charts(-1, 0)
