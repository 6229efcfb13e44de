"""The lines of a file that has a record on each."""

from collections.abc import Callable

from tuiwatch.readers.decoding import Decoder
from tuiwatch.readers.limits import MAX_RECORD_BYTES


class TextLines:
    def __init__(self, skip: Callable[[str], None]) -> None:
        self._skip = skip
        self._decoder = Decoder()
        self._tail: list[str] = []
        self._tail_length = 0
        self._after_return = False

    def feed(self, data: bytes, *, final: bool = False) -> list[str]:
        """The whole lines so far, whichever way they end. With `final`, the unended last too."""
        text = self._decoder.decode(data, final=final)
        if text:
            ends_in_return = text.endswith("\r")
            text = text.removeprefix("\n") if self._after_return else text
            self._after_return = ends_in_return
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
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
