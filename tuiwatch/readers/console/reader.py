"""Joins the stages: bytes to lines, lines to kinds that are judged, and those to events."""

from collections.abc import Sequence

from tuiwatch.core.encoding import UTF_8
from tuiwatch.core.events import Event, FailureSeen, Notice
from tuiwatch.core.events.runs import Cause, Level
from tuiwatch.core.explanation import Explanation
from tuiwatch.core.text import plural
from tuiwatch.readers.console.counting import Counting
from tuiwatch.readers.console.explaining import explain
from tuiwatch.readers.console.history import History
from tuiwatch.readers.console.line_reader import LineReader
from tuiwatch.readers.console.lines import LineSplitter
from tuiwatch.readers.console.margins import Margin, TimedLine
from tuiwatch.readers.console.patterns import check_patterns
from tuiwatch.readers.console.skimming import BLOCK_LINES
from tuiwatch.readers.limits import MAX_LINE_LENGTH, SeriesLimit

READER_VERSION = 20
"""Rises whenever the same output would give other events, so that a revived supervisor knows."""

NOTHING_RECOGNISED = (
    "No metrics were recognised in the output. Print lines such as `step 10 loss 0.5`, "
    "give --pattern REGEX with named groups, or call tuiwatch.log()."
)


class ConsoleReader:
    """Gives the same events wherever the chunks are cut, and for any program's output."""

    def __init__(
        self,
        run: str,
        *,
        patterns: Sequence[str] = (),
        parse: bool = True,
        encoding: str = UTF_8,
        earlier: Counting | None = None,
    ) -> None:
        """Without `parse`, only `patterns` find metrics. Failures are found either way.

        `earlier` is the `counting` of the attempt that this output continues.
        """
        self.run = run
        self._patterns = check_patterns(patterns)
        self._parse = parse
        self._lines = LineSplitter(encoding)
        self._margin = Margin()
        self._history = History(run, earlier or Counting())
        self._too_long = 0
        self._limit = SeriesLimit(run)
        self._events: list[Event] = []
        self._read_any = False
        self._line_reader = self._new_line_reader()

    def counting(self) -> Counting:
        return self._history.interpreter.progress.counting()

    def explain(self) -> list[Explanation]:
        """How each kind of line with numbers is read."""
        return [explain(kind, self._history.interpreter) for kind in self._line_reader.kinds]

    def feed(self, data: bytes, time: float | None) -> list[Event]:
        """The events of more output. Without a `time`, lines are dated by their prefixes."""
        self._line_reader.time = time
        return self._read(self._lines.feed(data))

    def close(self, *, is_cut: bool = False) -> list[Event]:
        """The events that were held back. Call it when the output has ended.

        `is_cut` says that the output's end may be missing, so an unfinished line is not read.
        """
        if is_cut:
            self._lines.drop_unfinished_line()
        events = self._read(self._lines.feed(b"", final=True))
        self._line_reader.finish()
        self._history.settle()
        events += self._read([])
        recognised = self._history.interpreter.has_begun
        if self._read_any and not recognised and (self._parse or self._patterns):
            events.append(self._notice("unrecognised", NOTHING_RECOGNISED))
        return events

    def _read(self, lines: list[str]) -> list[Event]:
        self._read_any |= bool(lines)
        start = 0
        while start < len(lines):
            block = range(start, start + BLOCK_LINES)
            for line in lines[block.start : block.stop]:
                if not self._margin.is_settled:
                    self._look_for_margin(line)
                self._line_reader.read(line)
            start = self._line_reader.skim_after(block, lines)
        self._collect()
        events, self._events = self._events, []
        if self._lines.too_long > self._too_long:
            self._too_long = self._lines.too_long
            skipped = plural(self._too_long, "line")
            message = f"Skipped {skipped} of more than {MAX_LINE_LENGTH:,} characters."
            events.append(self._notice("long-lines", message))
        return events

    def _look_for_margin(self, line: str) -> None:
        has_begun = self._history.interpreter.has_begun
        if self._line_reader.failures.has_reported or not self._history.keeps_lines():
            self._margin.settle()
        elif opening := self._margin.learn(line, self._line_reader.time, has_begun=has_begun):
            self._read_again(opening)

    def _read_again(self, opening: list[TimedLine]) -> None:
        """Read all lines so far without their margin, and correct what they gave with it."""
        now = self._line_reader.time
        self._line_reader = reader = self._new_line_reader()
        with self._history.replacing_lines():
            for line, time in opening:
                reader.time = time
                reader.read(line)
        reader.time = now

    def _new_line_reader(self) -> LineReader:
        return LineReader(
            self._history, self._margin, self._patterns, self._add_failure, parse=self._parse
        )

    def _add_failure(self, cause: Cause, message: str) -> None:
        self._collect()
        time = self._line_reader.time
        self._events.append(FailureSeen(run=self.run, time=time, cause=cause, message=message))

    def _collect(self) -> None:
        self._limit.pass_on(self._history.take_events(), self._events)

    def _notice(self, key: str, message: str) -> Notice:
        level: Level = "info" if key == "unrecognised" else "warn"
        time = self._line_reader.time
        return Notice(run=self.run, time=time, key=key, message=message, level=level)
