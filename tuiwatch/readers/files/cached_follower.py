"""Follows a log's files, but parses only the bytes that no earlier viewer has.

A checkpoint holds the events and the parsers as they were at the end of the files. It is used only
after the bytes that it covers have been read and hashed again, so no time or size is trusted.
"""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tuiwatch.core.events import Event
from tuiwatch.core.faults import ignoring
from tuiwatch.readers.files import cache_folder
from tuiwatch.readers.files.follower import FollowedFile, LogFollower
from tuiwatch.readers.files.json_logs import JsonDocumentParser
from tuiwatch.readers.files.log_format import TextOptions
from tuiwatch.readers.files.packed_events import PackedEvents
from tuiwatch.readers.files.parser import Parser
from tuiwatch.readers.files.restarts import FileRestarts
from tuiwatch.readers.files.tail import RewrittenError, Tail
from tuiwatch.readers.limits import SeriesLimit

SMALLEST_BYTES = 256 << 10
"""Less than this is parsed about as fast as a checkpoint is loaded."""
_GROWTH_PARTS = 64
"""A checkpoint is written again once the log has grown by one of this many parts."""
_HASHED_BYTES = 4 << 20
_EVENTS_OF_A_POLL = 512


class _CoveredFile(NamedTuple):
    path: Path
    size: int
    digest: bytes
    parser: Parser | None


@dataclass(frozen=True, slots=True)
class _Checkpoint:
    files: list[_CoveredFile]
    limit: SeriesLimit
    restarts: FileRestarts
    events: list[Event]


class CachedFollower(LogFollower):
    _restoring: Iterator[list[Event]] | None
    _history: PackedEvents | None
    """The events so far. None once the end of the files has been reached."""

    def __init__(self, run: str, paths: Iterable[Path], options: TextOptions) -> None:
        super().__init__(run, paths, options)
        self._begin()

    @property
    def caught_up(self) -> bool:
        return self._restoring is None and super().caught_up

    @property
    def progress(self) -> tuple[int, int]:
        read, size = super().progress
        return 0 if self._restoring else read, size

    def poll(self) -> list[Event]:
        if self._restoring:
            if (events := next(self._restoring, None)) is not None:
                return events
            self._restoring = None
        return super().poll()

    def _begin(self) -> None:
        self._restoring, self._history = self._restore(), PackedEvents()
        self._restored_bytes = 0

    def _reread(self) -> list[Event]:
        self._begin()
        return super()._reread()

    @property
    def _key(self) -> str:
        """The time zone dates the lines of a text log."""
        options = tuple(self._options.patterns), self._options.parse
        zone = time.tzname, time.timezone, time.altzone
        return ascii((self._run, next(iter(self._files), None), options, zone))

    def _restore(self) -> Iterator[list[Event]]:
        """The checkpoint's events in batches, if it holds. An empty batch lets other work run."""
        checkpoint = cache_folder.load(self._key)
        if not isinstance(checkpoint, _Checkpoint):
            return
        # Files are read in order, so only the last one may have grown, and new ones must follow it.
        if [file.path for file in checkpoint.files] != list(self._files)[: len(checkpoint.files)]:
            return
        files = {}
        for covered in checkpoint.files:
            tail = Tail(covered.path)
            with ignoring(OSError, RewrittenError):
                while tail.read(min(_HASHED_BYTES, covered.size - tail.offset)):
                    yield []
            is_followed = covered is not checkpoint.files[-1]
            if tail.digest != covered.digest or (is_followed and not tail.caught_up):
                return
            files[covered.path] = FollowedFile(tail, covered.parser)
        self._files |= files
        self._limit, self._restarts = checkpoint.limit, checkpoint.restarts
        self._restored_bytes = sum(covered.size for covered in checkpoint.files)
        self._history = PackedEvents(checkpoint.events)
        for start in range(0, len(checkpoint.events), _EVENTS_OF_A_POLL):
            yield checkpoint.events[start : start + _EVENTS_OF_A_POLL]

    def _feed(self, file: FollowedFile, data: bytes) -> list[Event]:
        # Bytes that are dated by their arrival would be read otherwise by the next viewer.
        history, self._history = None if data and file.seen_whole else self._history, None
        events = super()._feed(file, data)  # If it raises, nothing more is kept.
        if history and not isinstance(file.parser, JsonDocumentParser):
            history.add(events)
            if all(each.tail.caught_up for each in self._files.values()):
                self._save(history)
            else:
                self._history = history
        return events

    def _save(self, history: PackedEvents) -> None:
        read_bytes = self.progress[0]
        if read_bytes - self._restored_bytes < max(SMALLEST_BYTES, read_bytes // _GROWTH_PARTS):
            return
        files = [
            _CoveredFile(path, file.tail.offset, file.tail.digest, file.parser)
            for path, file in self._files.items()
        ]
        checkpoint = _Checkpoint(files, self._limit, self._restarts, history.all())
        cache_folder.store(self._key, checkpoint)
