"""Bytes to text, for files as people save them: with a BOM, as UTF-16, or not UTF-8 at all."""

import codecs

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # Before UTF-16's, with which it starts.
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_HEAD_BYTES = 4
_AS_WINDOWS = "tuiwatch-windows-1252"


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return bytes(error.object[error.start : error.end]).decode("cp1252", "replace"), error.end


codecs.register_error(_AS_WINDOWS, _as_windows)


def encoding_of(head: bytes) -> str:
    """The encoding of a file that starts with these bytes; four are enough."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    match [bool(byte) for byte in head[:_HEAD_BYTES]]:
        case [True, False, True, False]:
            return "utf-16-le"
        case [False, True, False, True]:
            return "utf-16-be"
    return "utf-8"


class Decoder:
    """Decodes a stream, wherever its chunks are cut. It never raises.

    Bytes that are not UTF-8 are read as Windows-1252, which is what they most often are.
    """

    def __init__(self) -> None:
        self._head = b""
        self._decoder: codecs.IncrementalDecoder | None = None

    def decode(self, data: bytes, *, final: bool = False) -> str:
        if self._decoder is None:
            data = self._head = self._head + data
            if len(data) < _HEAD_BYTES and not final:
                return ""
            encoding = encoding_of(data)
            errors = _AS_WINDOWS if encoding.startswith("utf-8") else "replace"
            self._decoder = codecs.getincrementaldecoder(encoding)(errors)
            self._head = b""
        return self._decoder.decode(data, final)


def decode(data: bytes) -> str:
    """The text of a whole file."""
    return Decoder().decode(data, final=True)
