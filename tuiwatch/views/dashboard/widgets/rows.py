"""A table of any number of rows, with a cursor, and its column headings in its frame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from rich.style import Style
from textual import events
from textual.binding import BindingType
from textual.message import Message
from textual.strip import Strip

from tuiwatch.views.dashboard.keys import movement_keys
from tuiwatch.views.dashboard.table import Table
from tuiwatch.views.dashboard.text import Line, clamp
from tuiwatch.views.dashboard.theme import colour_of
from tuiwatch.views.dashboard.widgets.lines import ScrollingLines

CURSOR = "▌"


class RowList(ScrollingLines, can_focus=True, inherit_bindings=False):
    BINDINGS: ClassVar[list[BindingType]] = [*movement_keys("move", "Move")]

    @dataclass
    class Moved(Message):
        is_past_the_end: bool = False

    class Chosen(Message):
        """The row under the cursor was double-clicked."""

    @dataclass
    class HeadingClicked(Message):
        key: str

    def __init__(self, subject: str, *, id: str | None = None, classes: str = "panel") -> None:
        super().__init__(subject, id=id, classes=classes)
        self.wanted: str | None = None
        """The key of the row that the user chose. The cursor stays with it as rows move."""
        self._keys: Sequence[str] = ()
        self._index = 0
        self._table = Table([])
        self._shows_cursor = True
        self._follows_cursor = False
        self._row_at: Callable[[int], Line] = lambda index: []

    @property
    def cursor(self) -> int | None:
        return self._index if self._keys else None

    def set_keys(self, keys: Sequence[str]) -> None:
        """Say which rows there are. If the chosen one has gone, its neighbour gets the cursor."""
        was_listed = self.wanted in self._keys[self._index : self._index + 1]
        before, top = self._index, self.scroll_offset.y
        self._keys = keys
        if self.wanted in keys:
            self._index = keys.index(self.wanted)
        elif was_listed and keys:
            self._select(self._index)
        else:
            self._index = 0
        self._follows_cursor = self._index != before and top <= before < top + self.page_height

    def show_rows(
        self, table: Table, row_at: Callable[[int], Line], title: Line, *, shows_cursor: bool = True
    ) -> None:
        """`row_at` gives the line for an index into the keys."""
        self._table, self._row_at, self._shows_cursor = table, row_at, shows_cursor
        overflows = len(self._keys) > self.page_height > 1
        place: Line = [(f"{self._index + 1} of {len(self._keys)}", "dim")] if overflows else []
        self.set_titles(table.heading(title, first_column=self._title_offset), place)
        self.show_window(len(self._keys), self._line_with_cursor)
        if self._follows_cursor:  # Keys such as `x` must not act on a row that slid out of view.
            self.reveal_cursor()

    def action_move(self, rows: int, pages: int) -> None:
        wanted = self._index + rows + pages * self.page_height
        if self._keys:
            self._select(wanted)
            self.reveal_cursor()
        self.post_message(self.Moved(is_past_the_end=wanted >= len(self._keys)))

    def reveal_cursor(self) -> None:
        top = self.scroll_offset.y
        self.jump_to(y=max(min(top, self._index), self._index - self.page_height + 1))

    def on_resize(self) -> None:
        self.reveal_cursor()

    def on_click(self, event: events.Click) -> None:
        if event.y == 0:
            if key := self._table.key_at(event.x - self.gutter.left):
                self.post_message(self.HeadingClicked(key))
            return
        offset = event.get_content_offset(self)
        if offset is not None and (index := self.scroll_offset.y + offset.y) < len(self._keys):
            self._select(index)
            self.post_message(self.Chosen() if event.chain > 1 else self.Moved())

    def render_line(self, y: int) -> Strip:
        line = self._lines[y] if y < len(self._lines) else []
        if not line or line[0][0] != CURSOR:
            return super().render_line(y)
        background = Style(bgcolor=colour_of("cursor", dark=self._surface.dark))
        return self._strip(line, self._surface._replace(base=self._surface.base + background))

    @property
    def _title_offset(self) -> int:
        """The column of the rows above which Textual starts a title."""
        return 1 if self.screen.has_class("-small") else 2

    def _select(self, index: int) -> None:
        self._index = clamp(index, len(self._keys))
        self.wanted = self._keys[self._index]

    def _line_with_cursor(self, index: int) -> Line:
        has_cursor = self._shows_cursor and index == self._index
        return [(CURSOR if has_cursor else " ", "accent"), *self._row_at(index)]

    def _end_of_change(self, old: Line, new: Line) -> int:
        has_moved = old[:1] != new[:1]  # The whole row's background changes with the cursor.
        return self._line_width if has_moved else super()._end_of_change(old, new)
