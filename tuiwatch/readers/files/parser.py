"""The base class of parsers, which turn the bytes of a growing file into events."""

from abc import ABC, abstractmethod
from typing import ClassVar

from tuiwatch.core.events import Event, Notice
from tuiwatch.core.text import plural
from tuiwatch.readers.files.tail import CHUNK_BYTES


class UnreadableError(Exception):
    """The file is not a log, or is ambiguous. The message is worded to follow its name."""


class NotItsFormatError(UnreadableError):
    """The file only has a name like a log's. A search passes over it without a word."""


class Parser(ABC):
    """Turns one file's bytes into events, wherever the chunks are cut."""

    chunk_bytes: ClassVar[int] = CHUNK_BYTES
    """How much it parses in a few hundredths of a second."""

    def __init__(self, run: str, name: str) -> None:
        self.run = run
        self.name = name
        self._skipped = self._reported = 0
        self._first_skipped = ""

    @abstractmethod
    def feed(self, data: bytes, time: float | None) -> list[Event]:
        """`time` is when these bytes were written, if that is known."""

    @abstractmethod
    def close(self) -> list[Event]:
        """The events that were held back. Call it when the file has ended."""

    def skip(self, why: str, count: int = 1) -> None:
        """Count records that could not be read. The notice gives the first `why`."""
        self._skipped += count
        self._first_skipped = self._first_skipped or why

    def withdrawn(self) -> list[Event]:
        """Hides the notice of skipped records, before the file is read again."""
        if not self._reported:
            return []
        message, key = f"{self.name} is read again.", f"skipped {self.name}"
        return [Notice(run=self.run, time=None, key=key, message=message, level="debug")]

    def skipped(self) -> list[Event]:
        """A notice with the number of skipped records, if that has risen since the last call."""
        if self._skipped == self._reported:
            return []
        self._reported = self._skipped
        first = "the first: " if self._skipped > 1 else ""
        message = (
            f"Skipped {plural(self._skipped, 'record')} of {self.name} "
            f"({first}{self._first_skipped})."
        )
        return [Notice(run=self.run, time=None, key=f"skipped {self.name}", message=message)]
