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
from tuiwatch.views.dashboard.faults import lines_or_error
from tuiwatch.views.dashboard.text import Line, common_start, fit, padded, width_of
from tuiwatch.views.dashboard.theme import Surface, style_of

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
        self._drawn: list[Line] = []
        """What the drawing last gave."""
        self._lines: list[Line] = []
        """The same, fitted to the width."""
        self._drawn_for: object = None
        self._line_width = 0
        self._titles: tuple[object, ...] = ()
        self._known_surface: Surface | None = None

    @property
    def _surface(self) -> Surface:
        """Found once for a repaint, and only if a line is stale: it takes a walk up the DOM."""
        if self._known_surface is None:
            self._known_surface = self._surface_of(self.rich_style)
        return self._known_surface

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
        before, self._drawn = self._drawn, self._ask_drawing(viewport[0])
        changes = []
        for y, line in enumerate(self._drawn):
            if line != before[y] and (fitted := fit(line, self._line_width)) != self._lines[y]:
                changes.append(Region(0, y, self._end_of_change(self._lines[y], fitted), 1))
                self._lines[y] = fitted
        if changes:
            self.refresh(*changes)

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._drawn_for != (viewport := self._viewport()):
            self._drawn_for, self._line_width = viewport, viewport[0].width
            self._drawn = self._ask_drawing(viewport[0])
            self._lines = [fit(line, self._line_width) for line in self._drawn]
        self._known_surface = None
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        return self._strip(self._lines[y] if y < len(self._lines) else [], self._surface)

    def _viewport(self) -> tuple[Size, Offset]:
        """What the lines depend on, besides the drawing."""
        return self.scrollable_size, self.scroll_offset

    def _ask_drawing(self, size: Size) -> list[Line]:
        """A line for each row."""
        lines = lines_or_error(self._subject, lambda: self._drawing(*size), size.width)
        return padded(lines, size.height)

    def _end_of_change(self, old: Line, new: Line) -> int:
        """The column after the last that differs. Textual repaints from the left edge to there."""
        end = self._line_width
        for (old_text, old_style), (new_text, new_style) in zip(old[::-1], new[::-1], strict=False):
            if old_style != new_style:
                break
            if old_text != new_text:
                end -= width_of(common_start([old_text[::-1], new_text[::-1]]))
                break
            end -= width_of(new_text)
        return max(end, 1)

    def _strip(self, line: Line, surface: Surface) -> Strip:
        """Blanks join the span before them, since each span costs an escape sequence."""
        merged: Line = []
        for text, name in line:
            if merged and (
                name == merged[-1][1] or not (text.strip() or "match" in (name, merged[-1][1]))
            ):
                merged[-1] = merged[-1][0] + text, merged[-1][1]
            elif text:
                merged.append((text, name))
        segments = [Segment(text, style_of(name, surface)) for text, name in merged]
        return Strip(segments, self._line_width)

    def _surface_of(self, base: Style) -> Surface:
        return Surface(base, self.app.current_theme.dark, not self.app.no_color)

    def _title_text(self, line: Line) -> Text:
        surface = self._surface_of(Style())
        spans = ((one_line(text), style_of(name, surface) if name else "") for text, name in line)
        return Text.assemble(*spans)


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
