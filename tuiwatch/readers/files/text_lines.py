"""The lines of a file that has a record on each."""

import codecs
import io
from collections.abc import Callable

from tuiwatch.readers.limits import MAX_RECORD_BYTES


class TextLines:
    def __init__(self, encoding: str, skip: Callable[[str], None]) -> None:
        self._skip = skip
        self._decoder = codecs.getincrementaldecoder(encoding)("replace")
        self._newline_state = b"", 0
        """Kept in place of its decoder, which cannot be pickled."""
        self._tail: list[str] = []
        self._tail_length = 0

    def feed(self, data: bytes, *, final: bool = False) -> list[str]:
        """The lines that are now complete. With `final`, also a last line that has no ending."""
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        newlines.setstate(self._newline_state)
        text = newlines.decode(self._decoder.decode(data, final=final), final=final)
        self._newline_state = newlines.getstate()
        *lines, rest = (text + "\n" if final else text).split("\n")
        if lines:
            too_long = self._tail_length + len(lines[0]) > MAX_RECORD_BYTES
            if too_long:
                self._skip(f"a line of over {MAX_RECORD_BYTES >> 20} MiB")
            lines[0] = "" if too_long else "".join([*self._tail, lines[0]])
            self._tail, self._tail_length = [], 0
        self._tail_length += len(rest)
        self._tail = [*self._tail, rest] if self._tail_length <= MAX_RECORD_BYTES else []
        return lines
