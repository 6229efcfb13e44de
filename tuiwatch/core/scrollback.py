"""A job's output as a terminal would have left it: bars redrawn in place, and no escapes."""

import re

from tuiwatch.core.escapes import SEQUENCE, OutputDecoder
from tuiwatch.core.text import one_line

MAX_LINES = 10_000
MAX_LINE_LENGTH = 4_000

_CONTROL = re.compile(rf"(\r+\n|[\r\n]|\x08+|{SEQUENCE.pattern})")


class Scrollback:
    """About the last `MAX_LINES` lines, as plain text that is safe to show."""

    def __init__(self) -> None:
        self.lines = [""]
        self.dropped = 0
        """How many earlier lines are no longer kept."""
        self._row = self._column = 0
        self._decoder = OutputDecoder()

    def feed(self, data: bytes) -> None:
        pieces = _CONTROL.split(self._decoder.decode(data))
        for plain, control in zip(pieces[::2], [*pieces[1::2], ""], strict=True):
            if plain:
                self._write(one_line(plain.expandtabs()))
            if control:
                self._apply_control(control)
        if len(self.lines) > MAX_LINES * 1.1:
            extra = len(self.lines) - MAX_LINES
            del self.lines[:extra]
            self.dropped += extra
            self._row = max(self._row - extra, 0)

    def written(self) -> list[str]:
        """The lines, without the blank ones at the end."""
        end = len(self.lines)
        while end and not self.lines[end - 1].strip():
            end -= 1
        return self.lines[:end]

    def _write(self, text: str) -> None:
        line, column = self.lines[self._row], self._column
        if column < MAX_LINE_LENGTH:
            line = line[:column].ljust(column) + text + line[column + len(text) :]
            self.lines[self._row] = line[:MAX_LINE_LENGTH]
            self._column += len(text)

    def _apply_control(self, control: str) -> None:
        last = control[-1]
        if last == "\n":
            self._row, self._column = self._row + 1, 0
            if self._row == len(self.lines):
                self.lines.append("")
        elif last == "\r":
            self._column = 0
        elif last == "\b":
            self._column = max(self._column - len(control), 0)
        elif control.startswith("\x1b["):
            digits = control[2:-1][:6]
            self._apply_sequence(last, int(digits) if digits.isdigit() else 0)

    def _apply_sequence(self, command: str, number: int) -> None:
        if command in "AF":
            self._row = max(self._row - max(number, 1), 0)
        elif command in "BE":
            self._row = min(self._row + max(number, 1), len(self.lines) - 1)
        elif command == "K":
            self.lines[self._row] = "" if number else self.lines[self._row][: self._column]
        if command in "EFG":
            self._column = max(number - 1, 0) if command == "G" else 0
