"""A job's own output, with search and follow."""

import re
from typing import ClassVar

from textual.binding import BindingType
from textual.message import Message

from tuiwatch.core.scrollback import Scrollback
from tuiwatch.core.text import plural
from tuiwatch.views.dashboard.keys import key
from tuiwatch.views.dashboard.parts.output import narrowed
from tuiwatch.views.dashboard.text import Line
from tuiwatch.views.dashboard.widgets.text_view import TextView


class OutputView(TextView):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("slash", "screen.search", "Search the output", "search"),
        key("n", "find(-1)", "Go to the match before", "match"),
        key("N", "find(1)", "Go to the match after"),
        key("f", "follow", "Follow the end of the output, or stay", "follow"),
        key("y", "copy", "Copy the output that is kept", "copy"),
    ]

    class Scrolled(Message):
        """The place or the following has changed."""

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__("The output", id=id, classes=classes)
        self.wanted = ""
        self._scrollback = Scrollback()
        self._written: list[str] = []
        self._dropped = 0
        self._is_following = True
        self._match: int | None = None

    @property
    def place(self) -> str:
        last = min(self.scroll_offset.y + self.page_height, len(self._written))
        return (
            "following" if self._is_following else f"line {last} of the last {len(self._written)}"
        )

    def show_output(self, scrollback: Scrollback) -> None:
        if scrollback is not self._scrollback:
            self._scrollback, self._dropped = scrollback, scrollback.dropped
            self.wanted, self._is_following, self._match = "", True, None
        newly_dropped, self._dropped = scrollback.dropped - self._dropped, scrollback.dropped
        self._written, top = scrollback.written(), self.scroll_offset.y - newly_dropped
        if self._match is not None:
            self._match -= newly_dropped
        width = max(map(len, self._written), default=0)
        was_following = self._is_following
        self.show_window(len(self._written), self._marked_line, width)
        self.jump_to(y=len(self._written) if was_following else top)
        self._is_following = was_following

    def search_for(self, text: str) -> None:
        """Show the last line that has `text`."""
        self.wanted, self._match = text, None
        if text:
            self._go_to_match(len(self._written) - 1, -1)
        self.redraw()

    def action_find(self, direction: int) -> None:
        start = len(self._written) - 1 if self._match is None else self._match + direction
        if not self._go_to_match(start, direction):
            self.notify(f"No {'later' if direction > 0 else 'earlier'} match.")

    def action_follow(self) -> None:
        follows = not self._is_following
        if follows:
            self.jump_to(y=len(self._written))
        self._is_following = follows
        self.post_message(self.Scrolled())

    def action_copy(self) -> None:
        self.app.copy_to_clipboard("\n".join(self._written))
        self.notify(f"Copied {plural(len(self._written), 'line')}.")

    def on_resize(self) -> None:
        if self._is_following:
            self.jump_to(y=len(self._written))

    def on_mouse_down(self) -> None:
        self._is_following = False  # Text must hold still while it is being selected.

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._is_following = new_value >= self.max_scroll_y
        if not self._is_following or old_value < self.max_scroll_y - self.page_height:
            self.post_message(self.Scrolled())

    def _go_to_match(self, start: int, direction: int) -> bool:
        wanted, lines = self.wanted.casefold(), self._written
        # The last match may have been dropped since, or the output may be empty.
        later, earlier = range(max(start, 0), len(lines)), range(min(start, len(lines) - 1), -1, -1)
        for index in later if direction > 0 else earlier:
            if wanted and wanted in lines[index].casefold():
                self._match = index
                self.jump_to(y=index - self.page_height // 2)
                self._is_following = False
                self.redraw()
                return True
        return False

    def _marked_line(self, index: int) -> Line:
        line = self._written[index]
        line = line if self.scroll_offset.x else narrowed(line, self._line_width or len(line))
        parts = re.split(f"(?i)({re.escape(self.wanted)})", line) if self.wanted else [line]
        plain = "bold" if index == self._match else "plain"
        return [(part, "match" if at % 2 else plain) for at, part in enumerate(parts)]
