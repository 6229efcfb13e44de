"""Follows the files of one run as they grow, and feeds their new bytes to parsers."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tuiwatch.core.events import Event, OutputSeen, Retraction
from tuiwatch.readers.files.choose_parser import is_event_file, is_wandb_file, parser_for
from tuiwatch.readers.files.json_logs import JsonDocumentParser
from tuiwatch.readers.files.log_format import Problem, RunReader, TextOptions
from tuiwatch.readers.files.parser import Parser, UnreadableError
from tuiwatch.readers.files.restarts import FileRestarts
from tuiwatch.readers.files.tail import CHUNK_BYTES, RewrittenError, Tail
from tuiwatch.readers.limits import SeriesLimit

QUIET_S = 2.0
QUIET_AFTER_GROWTH_S = 600.0
"""After this long a file counts as ended, and its unfinished last line is read. If it then grows
after all, it is read again from the start."""


@dataclass(slots=True)
class FollowedFile:
    tail: Tail
    parser: Parser | None = None
    """None before the first bytes, and again once the file is closed, to free its memory."""
    withdrawals: Sequence[Event] = ()
    """What the closed parser would take back, if the file were read again."""
    closed: bool = False
    failed: bool = False
    seen_whole: bool = False
    """Whether its end was reached once. Later bytes are dated by the file's modification time."""


class LogFollower(RunReader):
    def __init__(
        self, run: str, paths: Iterable[Path] = (), options: TextOptions | None = None
    ) -> None:
        super().__init__()
        self._run = run
        self._options = options or TextOptions()
        self._limit = SeriesLimit(run)
        self._restarts = FileRestarts(run)
        self._files = {path: FollowedFile(Tail(path)) for path in paths}
        self._grew = self._must_reread = False

    @property
    def caught_up(self) -> bool:
        files = self._files.values()
        return not self._must_reread and all(file.tail.caught_up or file.failed for file in files)

    @property
    def progress(self) -> tuple[int, int]:
        tails = [file.tail for file in self._files.values()]
        return sum(tail.offset for tail in tails), sum(tail.size for tail in tails)

    def set_files(self, paths: Iterable[Path]) -> None:
        """If a file has gone, the run is read again without it, unless it is an event file."""
        listed = list(paths)
        for gone in [p for p in self._files if p not in listed and not is_event_file(p.name)]:
            del self._files[gone]
            self._must_reread = True
        for path in listed:
            self._files.setdefault(path, FollowedFile(Tail(path)))

    def poll(self) -> list[Event]:
        """The events of the next chunk. Files are read in order, since one may purge another."""
        events: list[Event] = []
        try:
            if self._must_reread:
                raise RewrittenError
            for file in self._files.values():
                events += self._recording_problems(file, self._read_chunk)
                if not (file.tail.caught_up or file.failed):
                    break
        except RewrittenError:
            return self._reread()
        return events

    def close(self) -> list[Event]:
        """Treat every file as ended, and read its unfinished last line."""
        return [
            e for file in self._files.values() for e in self._recording_problems(file, self._close)
        ]

    def _recording_problems(
        self, file: FollowedFile, read: Callable[[FollowedFile], list[Event]]
    ) -> list[Event]:
        path = file.tail.path
        try:
            return read(file)
        except FileNotFoundError:
            file.failed = True  # It may be about to be replaced.
        except OSError as error:
            file.failed, self.problems[path] = True, Problem.of(path, error)
        except UnreadableError as error:
            file.failed = file.closed = True
            self.problems[path] = Problem.of(path, error)
        return []

    def _read_chunk(self, file: FollowedFile) -> list[Event]:
        tail = file.tail
        if file.failed and file.closed and not tail.caught_up:
            return []  # A large file that is not a log.
        data = tail.read(file.parser.chunk_bytes if file.parser else CHUNK_BYTES)
        if data and file.closed:
            raise RewrittenError
        events = self._feed(file, data)
        file.seen_whole |= tail.caught_up
        if tail.caught_up and not file.closed and self._has_ended(file):
            events += self._close(file)
        return events

    def _feed(self, file: FollowedFile, data: bytes) -> list[Event]:
        if not data:
            return []
        tail, file.failed = file.tail, False
        self.problems.pop(tail.path, None)
        if file.parser is None:
            file.parser = self._parser_for(tail.path, data)
        self._grew |= file.seen_whole
        events = file.parser.feed(data, tail.modified if file.seen_whole else None)
        if _has_records(tail.path):
            events = self._restarts.mark(tail.path, events)
        if file.seen_whole:
            events.append(OutputSeen(run=self._run, time=tail.modified))
        return events

    def _parser_for(self, path: Path, head: bytes) -> Parser:
        return parser_for(path, head, self._run, self._limit, self._options)

    def _has_ended(self, file: FollowedFile) -> bool:
        if isinstance(file.parser, JsonDocumentParser):
            return True
        quiet_s = QUIET_AFTER_GROWTH_S if self._grew else QUIET_S
        return not _has_records(file.tail.path) and time.time() - file.tail.modified > quiet_s

    @staticmethod
    def _close(file: FollowedFile) -> list[Event]:
        if file.closed or file.parser is None:
            return []
        file.closed = True
        events = file.parser.close()
        file.withdrawals, file.parser = file.parser.withdrawn(), None
        return events

    def _reread(self) -> list[Event]:
        has_text = not all(is_event_file(path.name) for path in self._files)
        retractions: list[Event] = []
        for file in self._files.values():
            retractions += file.parser.withdrawn() if file.parser else file.withdrawals
        self._files = {path: FollowedFile(Tail(path)) for path in self._files}
        self._limit, self._grew, self._must_reread = SeriesLimit(self._run), True, False
        self._restarts = FileRestarts(self._run)
        self.problems.clear()
        retractions.append(Retraction(run=self._run, time=None, source="file"))
        if has_text:
            retractions.append(Retraction(run=self._run, time=None, source="console"))
        return retractions


def _has_records(path: Path) -> bool:
    """Whether its records have frames, so that no unfinished one can be read when it is quiet."""
    return is_event_file(path.name) or is_wandb_file(path.name)
