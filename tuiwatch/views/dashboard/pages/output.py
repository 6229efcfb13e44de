"""A job's own output, with search and follow."""

import re
from collections.abc import Sequence

from tuiwatch.state import Run
from tuiwatch.views.dashboard.context import Context, Entry
from tuiwatch.views.dashboard.keys import Key, key, movement
from tuiwatch.views.dashboard.pages.base import Page, clamp
from tuiwatch.views.dashboard.text import Line, padded, paragraph, spread

_LONG_STRETCH = re.compile(r"(?<=\|)[█▉▊▋▌▍▎▏#\d ]{20,}(?=\|)|[━╸╺─]{20,}")


def output_tail(context: Context, run: Run, width: int, rows: int) -> list[Line]:
    lines = context.output_of(run).scrollback.written()[-rows:] or (run.job and run.job.last_lines)
    return [[(f" {_narrowed(line, width - 2)}", "dim")] for line in (lines or ())[-rows:]]


def _narrowed(line: str, width: int) -> str:
    """A bar was drawn for a wider terminal, and its numbers are at the end: shrink it to scale."""
    line = line.rstrip()
    if (excess := len(line) - width) <= 0 or not (found := _LONG_STRETCH.search(line)):
        return line
    drawn, size = found[0], max(len(found[0]) - excess, 5)
    shrunk = "".join(drawn[i * len(drawn) // size] for i in range(size))
    return line[: found.start()] + shrunk + line[found.end() :]


class OutputTab(Page):
    def __init__(self, context: Context, run: Run) -> None:
        super().__init__(context)
        self._run = run
        self._last: int | None = None
        """The number of the last line shown; None while following."""
        self._left = 0
        self._wanted = ""
        self._rows = 1

    def keys(self) -> Sequence[Key]:
        matches = {"n": lambda: self._find(-1), "N": lambda: self._find(1)}
        sideways = {"left": lambda: self._shift(-20), "right": lambda: self._shift(20)}
        return [
            movement(self._scroll, "Scroll", "scroll", page=self._rows),
            Key(dict(sideways), "←→", "Scroll sideways"),
            key("/", self._search, "Search", "search"),
            Key(dict(matches), "n N", "The match before, and the one after", "match"),
            key("f", self._follow, "Follow the end, or stay", "follow"),
        ]

    def lines(self, width: int, height: int) -> list[Line]:
        output = self.context.output_of(self._run)
        if output.problem:
            return padded([[], *paragraph(output.problem, width, "dim")], height)
        lines, self._rows = output.scrollback.written(), max(height - 1, 1)
        end = min(max(self._end(), self._rows), len(lines))
        shown = [
            self._marked(line[self._left :] if self._left else _narrowed(line, width - 2))
            for line in lines[max(end - self._rows, 0) : end]
        ]
        place = "following" if self._last is None else f"line {end} of the last {len(lines)}"
        status = spread(
            [(f" /{self._wanted}" if self._wanted else "", "dim")], [(f"{place} ", "dim")], width
        )
        return [*padded(shown, height - 1), status]

    def _marked(self, line: str) -> Line:
        parts = re.split(f"(?i)({re.escape(self._wanted)})", line) if self._wanted else [line]
        return [(" ", "plain"), *((p, "match" if i % 2 else "plain") for i, p in enumerate(parts))]

    def _end(self) -> int:
        """An index into the lines that are kept."""
        scrollback = self.context.output_of(self._run).scrollback
        return len(scrollback.written()) if self._last is None else self._last - scrollback.dropped

    def _stay_at(self, end: int) -> None:
        self._last = end + self.context.output_of(self._run).scrollback.dropped

    def _scroll(self, by: int) -> None:
        count = len(self.context.output_of(self._run).scrollback.written())
        end = max(max(self._end(), self._rows) + by, self._rows)
        self._stay_at(end)
        self._last = None if end >= count and by > 0 else self._last

    def _shift(self, by: int) -> None:
        self._left = clamp(self._left + by, 4000)

    def _follow(self) -> None:
        if self._last is None:
            self._stay_at(self._end())
        else:
            self._last = None

    def _search(self) -> None:
        self.context.prompt = Entry("Search", "", self._set_wanted)

    def _set_wanted(self, text: str) -> None:
        self._wanted, self._last = text, None
        if text:
            self._find(-1, including=True)

    def _find(self, direction: int, *, including: bool = False) -> None:
        lines = self.context.output_of(self._run).scrollback.written()
        start = clamp(self._end() - 1, len(lines)) + (0 if including else direction)
        wanted = self._wanted.casefold()
        for index in range(start, len(lines) if direction > 0 else -1, direction) if lines else ():
            if wanted and wanted in lines[index].casefold():
                self._stay_at(index + 1)
                return
        if not including:
            self.context.say(f"No {'later' if direction > 0 else 'earlier'} match.")
