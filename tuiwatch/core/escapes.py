"""Terminal escape sequences: what they look like, and decoding output without cutting one."""

import codecs
import re

from tuiwatch.core.encoding import UTF_8

_CSI_START = r"\[[0-?]*[ -/]*"
_STRING_START = r"[\]PX^_][^\x07\x1b\r\n]*"  # OSC (a window title, say), DCS and the like.
_SHORT_START = r"[ -/]*"

SEQUENCE = re.compile(
    rf"\x1b(?:{_CSI_START}[@-~]|{_STRING_START}(?:\x07|\x1b\\)?|{_SHORT_START}[0-~])"
)
"""Any escape sequence."""
CURSOR_MOVE = re.compile(r"\x1b\[[0-9;]{0,16}[ABEFGHf]|\x08+")
"""A move to another row or column, as when a progress bar is drawn again."""

_UNFINISHED = re.compile(rf"\x1b(?:{_CSI_START}|{_STRING_START}|{_SHORT_START})")
_MAX_UNFINISHED_LENGTH = 4096


class OutputDecoder:
    """Decodes chunks of output. A character or a sequence that is cut waits for its other half."""

    def __init__(self, encoding: str = UTF_8) -> None:
        self._decoder = codecs.getincrementaldecoder(encoding)("replace")
        self._unfinished = ""

    def decode(self, data: bytes, *, final: bool = False) -> str:
        text, self._unfinished = self._unfinished + self._decoder.decode(data, final), ""
        start = text.rfind("\x1b", -_MAX_UNFINISHED_LENGTH)
        if start >= 0 and not final and _UNFINISHED.fullmatch(text, start):
            text, self._unfinished = text[:start], text[start:]
        return text
