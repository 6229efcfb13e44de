"""What every format's reader offers."""

from abc import ABC, abstractmethod

from tuiwatch.core.events import Event, Notice
from tuiwatch.core.text import plural


class UnreadableError(Exception):
    """The file is no log, or is ambiguous. The message follows the file's name."""


class Parser(ABC):
    """Turns one file's bytes into events, wherever the chunks are cut."""

    def __init__(self, run: str, name: str) -> None:
        self.run = run
        self.name = name
        self._skipped = self._told = 0
        self._first_skipped = ""

    @abstractmethod
    def feed(self, data: bytes, time: float | None) -> list[Event]:
        """`time` is when these bytes were written, if that is known."""

    @abstractmethod
    def close(self) -> list[Event]:
        """The file ends here."""

    def skip(self, why: str, count: int = 1) -> None:
        self._skipped += count
        self._first_skipped = self._first_skipped or why

    def skipped(self) -> list[Event]:
        """A notice, if more records were skipped since the last."""
        if self._skipped == self._told:
            return []
        self._told = self._skipped
        first = "the first: " if self._skipped > 1 else ""
        message = (
            f"Skipped {plural(self._skipped, 'record')} of {self.name} "
            f"({first}{self._first_skipped})."
        )
        return [Notice(run=self.run, time=None, key=f"skipped {self.name}", message=message)]
