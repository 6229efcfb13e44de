"""Splits output into lines. Each frame (one drawing) of a progress bar is a line of its own."""

import re

from tuiwatch.core.encoding import UTF_8
from tuiwatch.core.escapes import CURSOR_MOVE, SEQUENCE, OutputDecoder
from tuiwatch.readers.limits import MAX_LINE_LENGTH

BAR = "\x01"
"""Stands for the drawn part of a progress bar."""
WRAPPED = "\x02"
"""Stands before the wrapped end of a bar's frame."""

ROW_BY_SPLIT = "\x03"
"""Stands after a row of a table that sets training beside evaluation."""

NARROWEST_BAR = 30
"""A blank line of this many spaces erases a bar. A shorter one pads a frame."""

BORDERS = "|│┃║"
"""The strokes between a table's cells."""

_GAP_MARKER = "tuiwatch: the disk refused "
"""The relay writes this where output was lost, straight after the last byte that it could save."""
_RESERVED = re.compile(r"[\x00\x01]+")
# tqdm's closing `[00:03<00:04, ...]` ends a frame without a line break. The frame then shows at
# once, and what is printed next is not joined to it.
_CLOSED_FRAME = re.compile(r" \[\d[\d:]+[<,][^\[\]\n]{0,2000}(?:\[[^\[\]\n]*\][^\[\]\n]*){0,20}\]")
_FILLED = "━╸╺█▉▊▋▌▍▎▏░▒▓■"
_DRAWN = re.compile(
    rf"(?=[\d:\[|{_FILLED} ])(?:"  # What a match begins with. It spares most tries.
    # A bar fills from the left and has no number in it, unlike the cell in `50% | 0.5 | 12s`.
    r"(?:\d+%|:) ?\|(?! +[^ |]|[^|]{0,400}\d[\d.])[^|]{0,400}\|(?: [\d.]+% \[(?=\d+/\d)|(?= *\d))"
    rf"|(?:\d+% ?)?[\[|]?[{_FILLED}][{_FILLED}─ ]{{2,}}[\]|]?"
    r"|(?<=\d/Unknown)(?= )|\d+% ─{4,}|\d+%(?= +\d+/\d+ \[\d)"
    r"|\d+% [^\x00-\x7f]{8,400}(?= +\d+/\d)"  # A shell may have saved it in another encoding.
    r"|\[(?=[=>.#\- ]{8})[=#]*>?[.\- ]*\])"
)
_COUNT_IN_THE_BAR = re.compile(r"\[[=>.]{4,} (\d+/\d+) [=>.]{4,}\]")
"""As it is left on a screen by a bar that writes its counter over the drawing."""


class LineSplitter:
    def __init__(self, encoding: str = UTF_8) -> None:
        self.too_long = 0
        """How many lines were skipped for their length."""
        self._decoder = OutputDecoder(encoding)
        self._tail = ""
        self._skipping = False
        self._is_after_gap = False

    def feed(self, data: bytes, *, final: bool = False) -> list[str]:
        """The lines that are now complete, without escapes. Empty ones are left out."""
        text = _without_controls(self._decoder.decode(data, final=final))
        if self._skipping:
            _, ended, text = text.partition("\n")
            self._skipping = not ended
        text = self._tail + text
        if " [" in text:
            text = _CLOSED_FRAME.sub(_end_line, text)
        lines = text.split("\n")
        self._tail = "" if final else lines.pop()
        if self._is_after_gap or _GAP_MARKER in text:
            lines = self._without_cut_lines(lines)
        if len(self._tail) > MAX_LINE_LENGTH:
            self._tail, self._skipping = "", True
            self.too_long += 1
        kept = [line for line in lines if 0 < len(line) <= MAX_LINE_LENGTH]
        self.too_long += len(lines) - len(kept) - lines.count("")
        return kept

    def drop_unfinished_line(self) -> None:
        self._tail = ""

    def _without_cut_lines(self, lines: list[str]) -> list[str]:
        """Leave out the line on each side of a gap, since a part of a number is another number."""
        whole = []
        for line in lines:
            has_gap = _GAP_MARKER in line
            if not (has_gap or self._is_after_gap):
                whole.append(line)
            self._is_after_gap = has_gap
        return whole


def _without_controls(text: str) -> str:
    """`text` without escapes. A carriage return or a cursor move starts a new line."""
    if "\x1b" in text or "\x08" in text:
        text = SEQUENCE.sub("", CURSOR_MOVE.sub("\n", text))
    if "\x00" in text or BAR in text:
        text = _RESERVED.sub("", text)
    text = text.replace("\N{MINUS SIGN}", "-").replace("\N{NO-BREAK SPACE}", " ")
    return text.replace("\r", "\n")


def _end_line(frame: re.Match[str]) -> str:
    return frame[0] + "\n"


def mark_bar(line: str) -> str:
    """`line`, with `BAR` in place of a drawn bar and its percentage."""
    if line.isascii() and not (
        "%|" in line
        or ": |" in line
        or "/Unknown " in line
        or ("[" in line and _has_ascii_bar(line))
    ):
        return line
    if over := _COUNT_IN_THE_BAR.search(line):
        return f"{line[: over.start()]} {over[1]} {BAR} {line[over.end() :]}"
    return _DRAWN.sub(f" {BAR} ", line, 1)


def _has_ascii_bar(line: str) -> bool:
    return "=]" in line or ".]" in line or "[=" in line or "[#" in line or " [0" in line
