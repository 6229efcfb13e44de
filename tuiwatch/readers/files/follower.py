"""All the log files of one run."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from tuiwatch.core.events import Event, OutputSeen, Retraction
from tuiwatch.readers.files.formats import TextOptions, is_event_file, parser_for
from tuiwatch.readers.files.json_logs import JsonDocumentParser
from tuiwatch.readers.files.parser import Parser, UnreadableError
from tuiwatch.readers.files.tail import RewrittenError, Tail
from tuiwatch.readers.limits import SeriesLimit

QUIET_S = 2.0
QUIET_AFTER_GROWTH_S = 600.0
"""After this long a file counts as ended, and its unfinished last line is read. If it then grows
after all, it is read again from the start."""


@dataclass(slots=True)
class _File:
    tail: Tail
    parser: Parser | None = None
    closed: bool = False
    failed: bool = False
    seen_whole: bool = False


class LogFollower:
    def __init__(
        self, run: str, paths: Iterable[Path] = (), options: TextOptions | None = None
    ) -> None:
        self.problems: dict[Path, str] = {}
        """Why each file that cannot be read cannot be, as a sentence."""
        self._run = run
        self._options = options or TextOptions()
        self._limit = SeriesLimit(run)
        self._files = {path: _File(Tail(path)) for path in paths}
        self._grew = self._stale = False

    @property
    def caught_up(self) -> bool:
        files = self._files.values()
        return not self._stale and all(file.tail.caught_up or file.failed for file in files)

    @property
    def progress(self) -> tuple[int, int]:
        """How many bytes have been read, of how many."""
        tails = [file.tail for file in self._files.values()]
        return sum(tail.offset for tail in tails), sum(tail.size for tail in tails)

    def follow(self, paths: Iterable[Path]) -> None:
        """These are the run's files now. An event file that has gone keeps its points."""
        listed = list(paths)
        for gone in [p for p in self._files if p not in listed and not is_event_file(p.name)]:
            del self._files[gone]
            self._stale = True
        for path in listed:
            self._files.setdefault(path, _File(Tail(path)))

    def poll(self) -> list[Event]:
        """The events of the next chunk. Files are read in order, since one may purge another."""
        events: list[Event] = []
        try:
            if self._stale:
                raise RewrittenError
            for file in self._files.values():
                events += self._guarded(file, self._advance)
                if not (file.tail.caught_up or file.failed):
                    break
        except RewrittenError:
            return self._start_again()
        return events

    def close(self) -> list[Event]:
        """Take every file as ended."""
        return [e for file in self._files.values() for e in self._guarded(file, self._close)]

    def _guarded(self, file: _File, read: Callable[[_File], list[Event]]) -> list[Event]:
        path = file.tail.path
        try:
            return read(file)
        except FileNotFoundError:
            file.failed = True  # It may be about to be replaced.
        except OSError as error:
            file.failed, self.problems[path] = True, f"Cannot read {path}: {error.strerror}."
        except UnreadableError as error:
            file.failed = file.closed = True
            self.problems[path] = f"{path} {error}."
        return []

    def _advance(self, file: _File) -> list[Event]:
        tail = file.tail
        if file.failed and file.closed and not tail.caught_up:
            return []  # A large file that is no log.
        data = tail.read()
        if data and file.closed:
            raise RewrittenError
        events: list[Event] = []
        if data:
            file.failed = False
            self.problems.pop(tail.path, None)
            if file.parser is None:
                file.parser = parser_for(tail.path, data, self._run, self._limit, self._options)
            self._grew |= file.seen_whole
            events = file.parser.feed(data, tail.modified if file.seen_whole else None)
            if file.seen_whole:
                events.append(OutputSeen(run=self._run, time=tail.modified))
        file.seen_whole |= tail.caught_up
        if tail.caught_up and self._has_ended(file):
            events += self._close(file)
        return events

    def _has_ended(self, file: _File) -> bool:
        if isinstance(file.parser, JsonDocumentParser):
            return True
        quiet_s = QUIET_AFTER_GROWTH_S if self._grew else QUIET_S
        return not is_event_file(file.tail.path.name) and time.time() - file.tail.modified > quiet_s

    @staticmethod
    def _close(file: _File) -> list[Event]:
        if file.closed or file.parser is None:
            return []
        file.closed = True
        return file.parser.close()

    def _start_again(self) -> list[Event]:
        has_text = not all(is_event_file(path.name) for path in self._files)
        self._files = {path: _File(Tail(path)) for path in self._files}
        self._limit, self._grew, self._stale = SeriesLimit(self._run), True, False
        self.problems.clear()
        withdrawn: list[Event] = [Retraction(run=self._run, time=None, source="file")]
        return withdrawn + [Retraction(run=self._run, time=None, source="console")] * has_text
