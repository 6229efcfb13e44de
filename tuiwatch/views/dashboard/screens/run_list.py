"""What the overview and Compare share: a list of runs that can be filtered, sorted and opened."""

from collections.abc import Callable, Sequence

from tuiwatch.views.dashboard.context import Context
from tuiwatch.views.dashboard.keys import key
from tuiwatch.views.dashboard.screens.base import MainScreen
from tuiwatch.views.dashboard.screens.chart_actions import ChartActions
from tuiwatch.views.dashboard.screens.run_actions import RunActions
from tuiwatch.views.dashboard.table import Sorting
from tuiwatch.views.dashboard.widgets.bars import SearchBar
from tuiwatch.views.dashboard.widgets.rows import RowList

FILTER = key("slash", "search", "Filter the runs by name, tag or setting")
SORT = key("greater_than_sign", "sort(1)", "Sort by the next column")
MORE_SORT_KEYS = [
    key("less_than_sign", "sort(-1)", "Sort by the column before"),
    key("S", "reverse", "Sort the other way round"),
]
_FILTER_EXAMPLE = "a name, tag:paper, or a setting such as lr<1e-3"


class RunListScreen(MainScreen, ChartActions, RunActions):
    def __init__(self, context: Context, rows: RowList, sorting: Sorting) -> None:
        super().__init__(context)
        self._rows, self._sorting = rows, sorting
        self._search = SearchBar()

    def sort_keys(self) -> Sequence[str]:
        """The columns that the keys go through."""
        raise NotImplementedError

    async def action_open(self) -> None:
        if run := self.current_run():
            await self.open_run(run)

    def action_sort(self, by: int) -> None:
        if keys := self.sort_keys():
            self._sort(self._sorting.moved(keys, by))

    def action_reverse(self) -> None:
        self._sort(self._sorting.by(self._sorting.key))

    def on_row_list_moved(self, event: RowList.Moved) -> None:
        if event.is_past_the_end:
            self.context.load(None)
        self.draw()

    async def on_row_list_chosen(self) -> None:
        await self.action_open()

    def on_row_list_heading_clicked(self, event: RowList.HeadingClicked) -> None:
        self._sort(self._sorting.by(event.key))

    def _open_filter(self, text: str, on_change: Callable[[str], None]) -> None:
        self.context.load(None)
        self._search.open("Filter", text, _FILTER_EXAMPLE, on_change)
        self.draw()

    def _sort(self, sorting: Sorting) -> None:
        self._sorting = sorting
        self._draw_at_cursor()

    def _draw_at_cursor(self) -> None:
        """Draw the list after its rows have changed, with the selected one in view."""
        self.draw()
        self._rows.reveal_cursor()
