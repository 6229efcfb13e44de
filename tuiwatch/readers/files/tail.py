"""Reads the new bytes of another program's file, and notices if it is truncated or replaced.

tuiwatch's own files only grow, and `core/appended.py` reads those.
"""

import hashlib
import io
import os
import re
import time
from collections import deque
from pathlib import Path

CHUNK_BYTES = 256 << 10
HOLES_FILL_WITHIN_S = 600.0
"""A network file system may show a block as zeros until its writer's cache has sent it."""
_COMPARED_BYTES = 256
_LARGEST_REHASHED_BYTES = 256 << 20
"""Hashing a larger file would hold up the viewer."""
_HOLE = bytes(16)
_ZEROS = re.compile(b"\0+")
_MOST_HOLES = 32


class RewrittenError(Exception):
    """The file was truncated, replaced, or written again from its start."""


class Tail:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.offset = self.size = 0
        self.modified = 0.0
        self._version: tuple[int, ...] | None = None
        self._hash = hashlib.sha256()
        self._first = self._last = b""
        self._holes: deque[tuple[int, float]] = deque(maxlen=_MOST_HOLES)
        """Where zeros began in bytes that were fresh, and until when they may yet be filled."""

    @property
    def caught_up(self) -> bool:
        return self._version is not None and self.offset >= self.size

    @property
    def digest(self) -> bytes:
        """Of all the bytes that have been read."""
        return self._hash.digest()

    def read(self, most_bytes: int = CHUNK_BYTES) -> bytes:
        """The next chunk, if there is one. Raises RewrittenError or OSError."""
        stat = os.stat(self.path)
        if self._holes and self.caught_up and self._has_filled_a_hole():
            raise RewrittenError
        version = stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
        if version == self._version and self.caught_up:
            return b""
        with open(self.path, "rb", buffering=0) as file:
            if version != self._version:
                # Compare content and not inodes: rsync replaces a file with a longer copy of it.
                first = os.pread(file.fileno(), len(self._first), 0)
                last = os.pread(file.fileno(), len(self._last), self.offset - len(self._last))
                if (first, last) != (self._first, self._last):
                    raise RewrittenError
                if self._version and self._version[1] == stat.st_size and self._has_changed(file):
                    raise RewrittenError
            data = os.pread(file.fileno(), most_bytes, self.offset)
        self._version, self.modified = version, stat.st_mtime
        self._first += data[: _COMPARED_BYTES - len(self._first)]
        self._last = (self._last + data[-_COMPARED_BYTES:])[-_COMPARED_BYTES:]
        self._hash.update(data)
        self._note_holes(data)
        self.offset += len(data)
        has_ended_early = most_bytes > 0 and not data  # Its size was stale, as on NFS.
        self.size = self.offset if has_ended_early else max(stat.st_size, self.offset)
        return data

    def _has_changed(self, file: io.FileIO) -> bool:
        """For a file that was written to and did not grow."""
        if self.offset > _LARGEST_REHASHED_BYTES:
            return False
        again = hashlib.sha256()
        for at in range(0, self.offset, CHUNK_BYTES):
            again.update(os.pread(file.fileno(), min(CHUNK_BYTES, self.offset - at), at))
        return again.digest() != self.digest

    def _note_holes(self, data: bytes) -> None:
        until = self.modified + HOLES_FILL_WITHIN_S
        at = data.find(_HOLE) if until > time.time() else -1
        while at >= 0 and (zeros := _ZEROS.match(data, at)):
            self._holes.append((self.offset + at, until))
            at = data.find(_HOLE, zeros.end())

    def _has_filled_a_hole(self) -> bool:
        """It may happen with no change to the file's size or time."""
        with open(self.path, "rb", buffering=0) as file:
            found = [os.pread(file.fileno(), len(_HOLE), at) for at, _ in self._holes]
        while self._holes and self._holes[0][1] < time.time():
            self._holes.popleft()
        return any(data != _HOLE for data in found)
