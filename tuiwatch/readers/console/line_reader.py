"""Takes a line apart, finds its kind, and hands it to the history to be interpreted."""

import functools
import itertools
import re
from collections.abc import Callable, Sequence

from tuiwatch.core.events.runs import Cause
from tuiwatch.readers.console import ranks
from tuiwatch.readers.console.failure_reports import FailureReports
from tuiwatch.readers.console.failures import text_before_failure
from tuiwatch.readers.console.growing_lists import GrowingLists
from tuiwatch.readers.console.history import Entry, History
from tuiwatch.readers.console.interpreter import Interpreter
from tuiwatch.readers.console.joining import FirstPiece
from tuiwatch.readers.console.kinds import Kind, Kinds, Line
from tuiwatch.readers.console.layout import Layout
from tuiwatch.readers.console.layout_analysis import layout_of, layout_of_parts
from tuiwatch.readers.console.lines import BAR, NARROWEST_BAR, WRAPPED, mark_bar
from tuiwatch.readers.console.margins import Margin
from tuiwatch.readers.console.named_rows import NamedRows
from tuiwatch.readers.console.numbers import may_be_cut, split_at_numbers
from tuiwatch.readers.console.opening_lines import FirstWordings
from tuiwatch.readers.console.patterns import kind_of_match, match_patterns
from tuiwatch.readers.console.skimming import lines_to_skim
from tuiwatch.readers.console.split_tables import SplitTable
from tuiwatch.readers.console.tables import Columns
from tuiwatch.readers.console.timestamps import printed_time
from tuiwatch.readers.console.titles import title_after

_WRAP_INDENT = " " * 20


class LineReader:
    """Holds all that depends on the lines' wording, so a new one can read them again."""

    def __init__(
        self,
        history: History,
        margin: Margin,
        patterns: list[re.Pattern[str]],
        on_failure: Callable[[Cause, str], None],
        *,
        parse: bool,
    ) -> None:
        self._history, self._margin = history, margin
        self._patterns, self._parse = patterns, parse
        self.time: float | None = None
        """When the next lines were printed. Without it, they are dated by their prefixes."""
        self._columns, self._named_rows = Columns(), NamedRows()
        self._split_table = SplitTable()
        self._first_piece: FirstPiece | None = None
        self._matched: dict[tuple[str, ...], Kind] = {}
        self._kinds = Kinds(self._history.keeps_lines)
        self._wrapped: str | None = None
        """After a bar's frame, the text that an indented next line would continue."""
        self._rank: int | None = None
        self._title: tuple[str, ...] = ()
        self._occasion = self._last_signature = ""
        self._growing_lists = GrowingLists()
        self._first_wordings = FirstWordings()
        self._speakers = ranks.Speakers()
        self._is_quoting = self._follows_blank = False
        self.failures = FailureReports(history, self._kinds, on_failure)

    @property
    def kinds(self) -> list[Kind]:
        return [*self._matched.values(), *self._kinds.by_signature.values()]

    def finish(self) -> None:
        """Read what was waiting for a further line, and judge every kind for good."""
        if self._named_rows.pairs:
            self._read_text(self._named_rows.finish())
        self._completes_first_piece("")
        self._kinds.classify_all(is_final=True)
        self._add(Interpreter.finish)

    def skim_after(self, block: range, lines: list[str]) -> int:
        """Skim the lines that go on as those of `block` did. Returns the next line's index."""
        interpreter = self._history.interpreter
        if self._history.keeps_lines() or not self._takes_lines_as_they_stand:
            return block.stop
        steady = interpreter.steady_line()
        may_be_a_row = self._columns.may_be_a_row
        skimmed = steady and lines_to_skim(steady, lines, block, self.time, may_be_a_row)
        if not (steady and skimmed):
            return block.stop
        kind = steady.kind
        for numbers in skimmed.rows:
            self._kinds.observe(kind.layout, numbers, kind.example, None)
        interpreter.skim(steady, skimmed)
        return skimmed.end

    @property
    def _takes_lines_as_they_stand(self) -> bool:
        is_in_a_table = self._split_table.splits or self._named_rows.pairs
        is_unfinished = self._first_piece or self._is_quoting or self.failures.tracebacks.inside
        return self._rank is None and not (is_in_a_table or is_unfinished or self._patterns)

    def read(self, whole: str) -> None:
        self._rank, line = self._margin.split(whole)
        if line[:1] in "[rR" and (rank := ranks.PREFIX.match(line)):
            self._rank, line = int(rank[1] or rank[2] or rank[3]), line[rank.end() :]
        if not line or line.isspace():
            is_wide = len(line) >= NARROWEST_BAR
            self._add(Interpreter.note_erasure if is_wide else Interpreter.note_blank_line)
            self._follows_blank = True
            return
        if self._follows_blank:
            self._follows_blank = False
            if BAR not in mark_bar(line):
                self._add(Interpreter.note_text_after_blank)
        if self.failures.tracebacks.inside and self.failures.follow_traceback(line):
            return
        if self._patterns and (found := self._match(line, whole)):
            self._add_match(found, line)
        elif not self._parse:
            self.failures.look_in(line)
        elif not self._named_rows.take(line):
            if self._named_rows.pairs:
                self._read_text(self._named_rows.finish())
            self._read_text(mark_bar(line), line)

    def _match(self, line: str, whole: str) -> dict[str, str]:
        """A pattern may be written with the launcher's margin or without it."""
        found = match_patterns(self._patterns, line)
        return found if found or whole == line else match_patterns(self._patterns, whole)

    def _add_match(self, found: dict[str, str], text: str) -> None:
        names = tuple(found)
        if names not in self._matched:
            self._matched[names] = kind_of_match(found, text)
        kind = self._matched[names]
        kind.count += 1
        time = self.time if self.time is not None else printed_time(text)
        self._add(Line(kind, list(found.values()), time))

    def _read_text(self, line: str, printed: str | None = None, *, may_wait: bool = True) -> None:
        """`printed` is the line as the job printed it, unless several lines were joined."""
        if self._first_piece and self._completes_first_piece(line):
            return
        wrapped, self._wrapped = self._wrapped, None
        is_continuation = wrapped is not None and line.startswith(_WRAP_INDENT) and BAR not in line
        if (self._split_table.splits and (row := self._split_table.rewrite(line))) or (
            self._columns.names and (row := self._columns.rewrite(line))
        ):
            line, is_continuation = row, False
        elif is_continuation:
            line = f"{WRAPPED}{wrapped} {line.strip()}"
        parts = split_at_numbers(line)
        layout = layout_of(wording := "\0".join(parts[::2]))
        if layout.has_a_list and (shorter := self._growing_lists.shorten(line, self._rank)) != line:
            parts = split_at_numbers(line := shorter)
            layout = layout_of(wording := "\0".join(parts[::2]))
        if layout.lone_name:
            self._first_piece = FirstPiece(layout.lone_name, is_frame=False)
        elif layout.lacks_its_counter and may_wait:
            self._first_piece = FirstPiece(line, is_frame=True)
            return
        if layout.copies_at:
            self._read_copies(parts, layout.copies_at, printed)
            return
        if layout.may_report_failure and self._read_failure(line):
            return
        if (layout.bar or not layout.columns) and (header := self._columns.learn(line)):
            parts = split_at_numbers(header)
            layout = layout_of_parts(parts)
        elif layout.split and not layout.columns and self._split_table.learn(line):
            return
        if is_continuation or (layout.bar and layout.bar.purpose != "other"):
            self._wrapped = layout.trailing_name
        self._take_in(layout, wording, parts, line, printed)

    def _take_in(
        self, layout: Layout, wording: str, parts: Sequence[str], line: str, printed: str | None
    ) -> None:
        """Add a whole line, and note what it says of the lines below it."""
        if layout.may_be_an_opening:
            self._note_wording(wording)
        is_quoted, self._is_quoting = self._is_quoting, layout.quotes_the_next_line
        slot = layout.may_precede_its_name
        if slot is not None and not _numbers_of(layout, parts)[slot].isdigit():
            layout = layout_of(wording, has_names_behind=True)
        if layout.signature and not is_quoted:
            self._add_line(layout, parts, line, printed)
        self._last_signature = layout.signature
        if layout.ends_a_title or (layout.title and not self._columns.is_at_its_header):
            self._title = title_after(layout, parts, self._title)
        if layout.occasion or layout.ends_a_title:
            self._occasion = layout.occasion

    def _read_copies(self, parts: Sequence[str], starts: list[int], printed: str | None) -> None:
        """For lines that were printed without newlines."""
        self._read_text("".join(parts[: 2 * starts[0]]), printed)
        for start, end in itertools.pairwise([*starts, len(parts)]):
            self.read("".join(parts[2 * start : 2 * end]))

    def _note_wording(self, wording: str) -> None:
        has_begun = self._history.interpreter.has_begun
        if (number := self._first_wordings.number_of(wording, has_begun=has_begun)) is not None:
            self._add(functools.partial(Interpreter.note_wording, wording=number))

    def _add_line(
        self, layout: Layout, parts: Sequence[str], line: str, printed: str | None
    ) -> None:
        time = printed_time(line) if layout.has_timestamp and self.time is None else self.time
        numbers, rank = _numbers_of(layout, parts), self._rank
        if rank is not None and not self._speakers.counts(rank, layout, numbers, self._take_back):
            return
        kind = self._kinds.observe(layout, numbers, printed or line, rank)
        kind.is_joined = printed is None
        words, is_first = self._title + layout.wording, kind.count == 1
        follows_its_like = layout.signature == self._last_signature
        self._add(
            Line(kind, numbers, time, rank, is_first, words, self._occasion, follows_its_like)
        )

    def _completes_first_piece(self, line: str) -> bool:
        piece, self._first_piece = self._first_piece, None
        if piece and (joined := piece.joined_with(line)):
            self._read_text(joined, may_wait=False)
            return True
        if piece and piece.is_frame:
            self._read_text(piece.text, may_wait=False)
        return False

    def _add(self, entry: Entry) -> None:
        self._history.add(entry, self._kinds.take_changed())

    def _take_back(self, rank: int, subject: ranks.Subject) -> None:
        def is_that_ranks(line: Line) -> bool:
            return line.rank == rank and ranks.subject_of(line.kind.layout) == subject

        self._history.leave_out(is_that_ranks, self._speakers.names_only_in(subject))

    def _read_failure(self, line: str) -> bool:
        """A job's last values may lack their newline, so that its failure is printed after them."""
        parts = split_at_numbers(text_before_failure(line))
        for before in [*parts[:-1], ""], parts:  # The last text may be a unit, or the message's.
            kind = self._kinds.with_curves(layout_of_parts(before), self._rank)
            if kind and len(parts) > 1:
                values = "".join(before)
                if parts[-1][:1].isspace() or not may_be_cut(parts[-2], kind.last_numbers[-1]):
                    self._read_text(values, may_wait=False)
                self.failures.look_in(line.removeprefix(values))
                return True
        return self.failures.look_in(line)


def _numbers_of(layout: Layout, parts: Sequence[str]) -> list[str]:
    """By slot. Words such as `nan` are among them."""
    numbers = list(parts[1::2])
    for slot, word in layout.words:
        numbers.insert(slot, word)
    return numbers
