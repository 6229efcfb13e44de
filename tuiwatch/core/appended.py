"""Reads what has been appended to a file since the last read."""

import os
from pathlib import Path
from typing import Self

from tuiwatch.core.faults import ignoring


class AppendedFile:
    """A file that only grows. One that is not there yet reads as empty."""

    def __init__(
        self, path: Path, offset: int = 0, *, keep_open: bool = False, stays: bool = False
    ) -> None:
        """With `keep_open` it can be read after it is deleted, and must be closed.

        A file that replaces it is taken for a longer copy. With `stays`, the open one is read on.
        """
        self.path = path
        self.offset = self.size = offset
        self.modified: float | None = None
        self.stays = stays
        self._keep_open = keep_open
        self._fd: int | None = None
        self._unfinished_line = b""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def caught_up(self) -> bool:
        """Whether the file has been read up to its size at the last `refresh`."""
        return self.offset >= self.size

    def refresh(self) -> None:
        """Update `size` and `modified`. Raises OSError, except for a missing file."""
        self.size = self.offset
        try:
            info = os.fstat(self._fd) if self.stays and self._fd is not None else os.stat(self.path)
            if self._keep_open and not self._is_open_on(info):
                self.close()
                self._fd = os.open(self.path, os.O_RDONLY)
        except FileNotFoundError:
            if self._fd is None:
                return
            info = os.fstat(self._fd)
        self.size, self.modified = info.st_size, info.st_mtime

    def read(self, limit: int | None = None) -> bytes:
        """The new bytes, or the first `limit` of them. Raises as `refresh` does."""
        self.refresh()
        wanted = self.size - self.offset if limit is None else min(self.size - self.offset, limit)
        try:
            data = self._read_at_offset(wanted) if wanted > 0 else b""
        except OSError as error:
            self.size = self.offset
            if isinstance(error, FileNotFoundError):
                return b""
            raise
        self.offset += len(data)
        return data

    def move_on_if_replaced(self) -> bool:
        """For a file that is held open: once it is read to its end, start on its successor."""
        with ignoring(OSError):
            is_read = self._fd is not None and self.offset >= os.fstat(self._fd).st_size
            if is_read and not self._is_open_on(os.stat(self.path)):
                self.close()
                self.offset = self.size = 0
                return True
        return False

    def read_lines(self) -> list[bytes]:
        """The new lines that are complete, without their line breaks."""
        *lines, self._unfinished_line = (self._unfinished_line + self.read()).split(b"\n")
        return lines

    def close(self) -> None:
        if self._fd is not None:
            os.close(self._fd)
            self._fd = None

    def _is_open_on(self, info: os.stat_result) -> bool:
        return self._fd is not None and os.path.samestat(info, os.fstat(self._fd))

    def _read_at_offset(self, count: int) -> bytes:
        if self._fd is not None:
            return os.pread(self._fd, count, self.offset)
        with open(self.path, "rb", buffering=0) as file:
            return os.pread(file.fileno(), count, self.offset)
