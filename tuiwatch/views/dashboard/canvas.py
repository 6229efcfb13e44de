"""The one widget. It sends the terminal only the cells that changed.

Textual repaints a changed line from its widget's left edge, with every colour spelled out, and
that is several times the bytes that a link should have to carry.
"""

from collections.abc import Callable, Iterator

from rich.color import ColorSystem
from rich.segment import Segment
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from tuiwatch.views.dashboard.text import Line, fit, length
from tuiwatch.views.dashboard.theme import ASCII, Theme, change_of_style, style_of

_JUMP_COST = 5
"""Fewer unchanged cells than this are cheaper to write again than to move over."""
_SYSTEMS = {"standard": ColorSystem.STANDARD, "windows": ColorSystem.WINDOWS}


class Canvas(Widget):
    ALLOW_SELECT = False

    def __init__(self, redraw: Callable[[], None], theme: Theme) -> None:
        super().__init__()
        self.rows: list[Line] = []
        self._redraw = redraw
        self._given: list[Line] = []
        self._look: tuple[Theme, int, int] = theme, 0, 0

    def show(self, lines: list[Line], theme: Theme, write: Callable[[str], None] | None) -> None:
        """Without a terminal to `write` to, Textual does the painting."""
        width = self.size.width
        look, self._look = self._look, (theme, width, len(lines))
        if look != self._look or write is None:
            self.rows, self._given = [_finished(line, width, theme) for line in lines], lines
            self.refresh()
            return
        system = _SYSTEMS.get(self.app.console.color_system or "", ColorSystem.EIGHT_BIT)
        pen = _Pen(theme, system)
        for y, line in enumerate(lines):
            if line != self._given[y]:
                row = _finished(line, width, theme)
                pen.draw(y, self.rows[y], row, width)
                self.rows[y] = row
        self._given = lines
        if pen.sequences:
            write("".join(pen.sequences) + "\x1b[0m")

    def on_resize(self) -> None:
        self._redraw()

    def render_lines(self, crop: Region) -> list[Strip]:
        # Not through Textual's cache of lines, which knows nothing of what `show` wrote.
        return [self.render_line(y).crop(crop.x, crop.right) for y in crop.line_range]

    def render_line(self, y: int) -> Strip:
        theme, width = self._look[0], self.size.width
        row = fit(self.rows[y] if y < len(self.rows) else (), width)
        return Strip([Segment(text, style_of(theme, style)) for text, style in row], width)


def _finished(line: Line, width: int, theme: Theme) -> Line:
    if theme.ascii:
        line = [(text.translate(ASCII), style) for text, style in fit(line, width)]
    return line if theme.ascii and length(line) == width else fit(line, width)


class _Pen:
    """Collects escape sequences, remembering where the cursor is and what style is set."""

    def __init__(self, theme: Theme, system: ColorSystem) -> None:
        self.sequences: list[str] = []
        self._theme, self._system = theme, system
        self._style: str | None = None

    def draw(self, y: int, before: Line, after: Line, width: int) -> None:
        old, new = _cells(before), _cells(after)
        if not len(old) == len(new) == width:  # Wide or combining characters: take no chances.
            self.sequences.append(f"\x1b[{y + 1}H")
            self._write(after)
            return
        at = None
        for start, end in _changes(old, new):
            move = f"\x1b[{y + 1};{start + 1}H" if at is None else f"\x1b[{start - at}C"
            self.sequences.append(move)
            self._write(new[start:end])
            at = end

    def _write(self, spans: Line) -> None:
        for text, style in spans:
            blank = text == " " and self._style is not None and "match" not in (style, self._style)
            if style != self._style and not blank:
                self.sequences.append(
                    change_of_style(self._theme, self._system, self._style, style)
                )
                self._style = style
            self.sequences.append(text)


def _cells(line: Line) -> Line:
    return [
        (character, "plain" if character == " " and style != "match" else style)
        for text, style in line
        for character in text
    ]


def _changes(old: Line, new: Line) -> Iterator[tuple[int, int]]:
    changed = [x for x, cell in enumerate(new) if cell != old[x]]
    start = 0
    for index, x in enumerate(changed):
        if index + 1 == len(changed) or changed[index + 1] - x > _JUMP_COST:
            yield changed[start], x + 1
            start = index + 1
