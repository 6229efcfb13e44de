"""Widgets that show lines of styled text, and have Textual repaint only what changed."""

from collections.abc import Callable, Sequence
from typing import Any, Self

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.geometry import Offset, Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

from tuiwatch.core.text import one_line
from tuiwatch.views.dashboard.panels import panel
from tuiwatch.views.dashboard.text import Line, common_start, fit, width_of
from tuiwatch.views.dashboard.theme import style_of

Drawing = Callable[[int, int], Sequence[Line]]
"""Gives the lines for a width and a height."""


class Lines(Widget):
    """Shows a drawing, which is asked again whenever the widget's size changes."""

    ALLOW_SELECT = False
    _is_stale_only_in: tuple[Region, ...] = ()

    def __init__(self, subject: str, *, id: str | None = None, classes: str | None = None) -> None:
        """`subject` names the widget in an error, as in `The devices`."""
        super().__init__(id=id, classes=classes)
        self._subject = subject
        self._drawing: Drawing = lambda width, height: ()
        self._lines: list[Line] = []
        self._drawn_for: object = None
        self._line_width = 0
        self._titles: tuple[object, ...] = ()
        self._known_style: Style | None = None

    @property
    def _base_style(self) -> Style:
        """Found once for a repaint, and only if a line is stale: it takes a walk up the DOM."""
        if self._known_style is None:
            self._known_style = self.rich_style
        return self._known_style

    def show(self, drawing: Drawing) -> None:
        self._drawing = drawing
        self.redraw()

    def show_lines(self, lines: Sequence[Line]) -> None:
        self.show(lambda width, height: lines)

    def set_titles(self, title: Line, subtitle: Line | None = None) -> None:
        """Put text in the frame. A span whose style is empty gets the frame's colour."""
        if title and self.screen.has_class("-small"):
            title = [*title, (" ", "")]  # Textual pads a title only beside a corner.
        titles = title, subtitle, self.app.theme
        if titles != self._titles:
            self._titles = titles
            (width, height), (left, top) = self.outer_size, self.content_offset
            self._is_stale_only_in = (Region(-left, -top, width, 1),)
            self.border_title = self._title_text(title)
            self._is_stale_only_in = (Region(-left, height - top - 1, width, 1),)
            if subtitle or self.border_subtitle:
                self.border_subtitle = self._title_text(subtitle or [])
            self._is_stale_only_in = ()

    def refresh(self, *regions: Region, **options: Any) -> Self:
        """For a new title Textual asks to repaint it all, and a chart's changes each second."""
        return super().refresh(*(regions or self._is_stale_only_in), **options)

    def redraw(self) -> None:
        if self._drawn_for != (viewport := self._viewport()):
            self._drawn_for = None
            self.refresh()
            return
        before = self._lines
        self._draw(viewport)
        changes = [
            Region(0, y, self._end_of_change(old, new), 1)
            for y, (old, new) in enumerate(zip(before, self._lines, strict=True))
            if old != new
        ]
        if changes:
            self.refresh(*changes)

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._drawn_for != (viewport := self._viewport()):
            self._draw(viewport)
        self._known_style = None
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        return self._strip(self._lines[y] if y < len(self._lines) else [], self._base_style)

    def _viewport(self) -> tuple[Size, Offset]:
        """What the lines depend on, besides the drawing."""
        return self.scrollable_size, self.scroll_offset

    def _draw(self, viewport: tuple[Size, Offset]) -> None:
        (width, height), self._drawn_for = viewport[0], viewport
        drawn = panel(self._subject, lambda: list(self._drawing(width, height)), width)
        self._line_width = width
        self._lines = [fit(drawn[y] if y < len(drawn) else (), width) for y in range(height)]

    def _end_of_change(self, old: Line, new: Line) -> int:
        """The column after the last that differs. Textual repaints from the left edge to there."""
        end = self._line_width
        for (old_text, old_style), (new_text, new_style) in zip(old[::-1], new[::-1], strict=False):
            if old_style != new_style:
                break
            end -= width_of(common_start([old_text[::-1], new_text[::-1]]))
            if old_text != new_text:
                break
        return max(end, 1)

    def _strip(self, line: Line, base: Style) -> Strip:
        """Blanks join the span before them, since each span costs an escape sequence."""
        merged: Line = []
        for text, name in line:
            if merged and (
                name == merged[-1][1] or not (text.strip() or "match" in (name, merged[-1][1]))
            ):
                merged[-1] = merged[-1][0] + text, merged[-1][1]
            elif text:
                merged.append((text, name))
        dark, has_colour = self.app.current_theme.dark, not self.app.no_color
        return Strip(
            [
                Segment(text, style_of(name, base, dark=dark, has_colour=has_colour))
                for text, name in merged
            ],
            self._line_width,
        )

    def _title_text(self, line: Line) -> Text:
        dark, has_colour, plain = self.app.current_theme.dark, not self.app.no_color, Style()
        return Text.assemble(
            *(
                (
                    one_line(text),
                    style_of(name, plain, dark=dark, has_colour=has_colour) if name else "",
                )
                for text, name in line
            )
        )


class ScrollingLines(Lines, ScrollView):
    """Shows a window onto any number of lines, of which only the visible ones are asked for."""

    def __init__(self, subject: str, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(subject, id=id, classes=classes)
        self._line_at: Callable[[int], Line] = lambda index: []
        self._drawing = self._visible_lines

    @property
    def page_height(self) -> int:
        return max(self.scrollable_size.height, 1)

    def show_window(self, count: int, line_at: Callable[[int], Line], width: int = 0) -> None:
        """`width` is that of the longest line, if the lines are to scroll sideways."""
        self._line_at = line_at
        self.virtual_size = Size(width, count)
        self.redraw()

    def jump_to(self, *, x: int | None = None, y: int | None = None) -> None:
        self.scroll_to(x, y, animate=False, immediate=True, force=True)

    def _visible_lines(self, width: int, height: int) -> list[Line]:
        top = self.scroll_offset.y
        return [self._line_at(y) for y in range(top, min(top + height, self.virtual_size.height))]


def set_height(widget: Widget, rows: int) -> None:
    """With no rows the widget is hidden. Only a change costs a new layout."""
    if widget.display != (rows > 0):
        widget.display = rows > 0
    if rows > 0 and (widget.styles.height is None or widget.styles.height.cells != rows):
        widget.styles.height = rows
