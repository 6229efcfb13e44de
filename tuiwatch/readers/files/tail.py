"""Reads the new bytes of another program's file, and notices if it is truncated or replaced.

tuiwatch's own files only grow, and `core/appended.py` reads those.
"""

import os
from pathlib import Path

CHUNK_BYTES = 256 << 10
_COMPARED_BYTES = 256


class RewrittenError(Exception):
    """The file was truncated, replaced, or written again from its start."""


class Tail:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.offset = self.size = 0
        self.modified = 0.0
        self._version: tuple[int, int, int] | None = None
        self._first = self._last = b""

    @property
    def caught_up(self) -> bool:
        return self._version is not None and self.offset >= self.size

    def read(self) -> bytes:
        """The next chunk, if there is one. Raises RewrittenError or OSError."""
        stat = os.stat(self.path)
        version = stat.st_ino, stat.st_size, stat.st_mtime_ns
        if version == self._version and self.caught_up:
            return b""
        with open(self.path, "rb", buffering=0) as file:
            if version != self._version:
                # Compare content and not inodes: rsync replaces a file with a longer copy of it.
                first = os.pread(file.fileno(), len(self._first), 0)
                last = os.pread(file.fileno(), len(self._last), self.offset - len(self._last))
                if (first, last) != (self._first, self._last):
                    raise RewrittenError
            data = os.pread(file.fileno(), CHUNK_BYTES, self.offset)
        self._version, self.modified = version, stat.st_mtime
        self._first += data[: _COMPARED_BYTES - len(self._first)]
        self._last = (self._last + data[-_COMPARED_BYTES:])[-_COMPARED_BYTES:]
        self.offset += len(data)
        self.size = max(stat.st_size, self.offset) if data else self.offset
        return data
