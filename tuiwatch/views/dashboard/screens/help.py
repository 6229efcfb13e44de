"""Every key of the screen beneath."""

from typing import Any, ClassVar

from rich.segment import Segment, Segments
from rich.style import Style
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widgets import DataTable

from tuiwatch.views.dashboard.context import Context
from tuiwatch.views.dashboard.keys import is_movement, key
from tuiwatch.views.dashboard.screens.base import BACK, GLOBAL_KEYS, DashboardScreen
from tuiwatch.views.dashboard.widgets.bars import KeyFooter

_MOUSE = "Click a row, heading, chart or tab. Drag over text to copy"
_KEYS_WIDTH = 14


class KeyTable(DataTable[Segments]):
    BINDINGS: ClassVar[list[BindingType]] = [key("k", "cursor_up", ""), key("j", "cursor_down", "")]


class HelpScreen(DashboardScreen):
    BINDINGS: ClassVar[list[BindingType]] = [BACK, *GLOBAL_KEYS]

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._table = KeyTable(show_header=False, cursor_type="none", classes="panel fill")
        self._table.border_title = Text("Keys", "bold")
        self._rows: list[tuple[str, str]] = []

    def compose(self) -> ComposeResult:
        yield from (self._table, KeyFooter())

    def prepare(self, *arguments: Any) -> None:
        """Takes the screen whose keys are to be listed."""
        described = [(keys, active.binding) for keys, active in arguments[0].described_bindings()]
        described.sort(key=lambda each: (not each[1].show, is_movement(each[1])))
        rows = [*((keys, binding.tooltip) for keys, binding in described), ("mouse", _MOUSE)]
        if rows != self._rows:
            self._rows = rows
            self._table.clear(columns=True)
            # One column of plain segments, since wrapping text cell by cell is slow.
            self._table.add_column(
                Text("Keys"), width=_KEYS_WIDTH + 2 + max(len(text) for _, text in rows)
            )
            style = Style(bold=True, color=self.app.current_theme.primary)
            self._table.add_rows(
                [Segments([Segment(keys.rjust(_KEYS_WIDTH), style), Segment(f"  {text}")])]
                for keys, text in rows
            )

    def draw_ahead(self, beneath: DashboardScreen) -> None:
        self.prepare(beneath)

    def update(self) -> None:
        """Its rows change only in `prepare`."""
