"""A run's events on disk: a file of JSON lines for each process that writes."""

import math
import os
import re
import threading
from collections import deque
from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec.structs import replace

from tuiwatch.core import codec
from tuiwatch.core.appended import AppendedFile
from tuiwatch.core.errors import describe
from tuiwatch.core.events import Event, Metric, Notice
from tuiwatch.core.faults import ignoring
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.text import plural

FORMAT = 1
MAX_UNSAVED_BYTES = 8 << 20
MAX_LINE_BYTES = 64 << 20
CHUNK_BYTES = 256 << 10

MIRRORED = "remote-"
"""The name prefix of a journal file copied from another host, and timed by that host's clock."""

Position = dict[str, tuple[int, int]]

_UNSAVED = ".unsaved"
_UNSAVED_COUNT = re.compile(r"[\w-]+\.(\d{1,18})\.unsaved")
_HEADER = re.compile(rb'\{"event":"journal","format":(\d+)[^\n]*\}\n')


def shifted(event: Event, seconds: float) -> Event:
    return replace(event, time=event.time + seconds) if event.time is not None else event


class JournalWriter:
    """Appends to a file of its own. Safe with threads; a forked child needs a new one."""

    def __init__(self, folder: RunFolder, *, name: str | None = None) -> None:
        """Writers that take turns under a lock can give a `name`, and so continue one file."""
        self.path = folder.events / (name or f"{os.getpid()}-{os.urandom(3).hex()}.jsonl")
        self._run = folder.id
        self._lock = threading.RLock()
        self._fd = -1
        header = (
            b"" if name and self.path.exists() else b'{"event":"journal","format":%d}\n' % FORMAT
        )
        self._unsaved = bytearray(header)
        self._points_by_line = deque([0] if header else [])
        """How many points each unsaved line holds."""
        self._dropped = self._dropped_points = 0
        self._count_file: Path | None = None
        self.unsaved_points = 0
        """How many points could not be written, and are not yet reported in the journal."""

    def write(self, events: Sequence[Event]) -> None:
        """Append the events, without waiting for them to reach the disk.

        If the write fails, this raises OSError, and each later call tries them again. Past
        `MAX_UNSAVED_BYTES` events are dropped, and the journal says so once it can.
        """
        lines = codec.encode(events)
        with self._lock:
            if self._unsaved or self._fd < 0:
                self._write_after_backlog(lines, events)
                return
            written = 0
            try:
                while (written := written + os.write(self._fd, lines[written:])) < len(lines):
                    pass
            except OSError:
                self._add_to_backlog(lines[written:], events[lines.count(b"\n", 0, written) :])
                raise

    def note_unsaved_points(self) -> None:
        """Record the count of unsaved points in an empty file's name, which needs no disk space."""
        with self._lock, ignoring(OSError):
            path = self.path.with_suffix(f".{self.unsaved_points}{_UNSAVED}")
            if self._count_file and not self.unsaved_points:
                self._count_file.unlink()
            elif self._count_file:
                self._count_file.rename(path)
            elif self.unsaved_points:
                path.touch(0o600)
            self._count_file = path if self.unsaved_points else None

    def close(self) -> None:
        with self._lock:
            if self._fd >= 0 or self.unsaved_points:
                with ignoring(OSError):
                    self.write(())
            if self._fd >= 0:
                os.close(self._fd)
                self._fd = -1

    def _write_after_backlog(self, lines: bytes, events: Sequence[Event]) -> None:
        try:
            self._flush()
        except OSError:
            if self._dropped or len(self._unsaved) > MAX_UNSAVED_BYTES:
                self._drop(events)
            else:
                self._add_to_backlog(lines, events)
            raise
        if self._dropped:
            self._queue_dropped_notice()
        self._add_to_backlog(lines, events)
        self._flush()
        if self._count_file:
            self.note_unsaved_points()

    def _add_to_backlog(self, lines: bytes, events: Sequence[Event]) -> None:
        self._unsaved += lines
        self._points_by_line += map(_points_in, events)
        self.unsaved_points += sum(map(_points_in, events))

    def _drop(self, events: Sequence[Event]) -> None:
        points = sum(map(_points_in, events))
        self._dropped += len(events)
        self._dropped_points += points
        self.unsaved_points += points

    def _queue_dropped_notice(self) -> None:
        events, points = plural(self._dropped, "event"), plural(self._dropped_points, "point")
        message = f"The disk refused {events} with {points}, which are lost."
        self._unsaved += codec.encode([Notice(run=self._run, message=message)])
        self._points_by_line.append(self._dropped_points)
        self._dropped = self._dropped_points = 0

    def _flush(self) -> None:
        if self._fd < 0:
            self._fd = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        while self._unsaved:
            written = os.write(self._fd, self._unsaved)
            for _ in range(self._unsaved.count(b"\n", 0, written)):
                self.unsaved_points -= self._points_by_line.popleft()
            del self._unsaved[:written]


def _points_in(event: Event) -> int:
    return len(event.values) if isinstance(event, Metric) else 0


def unsaved_points_message(count: int) -> str:
    return f"{plural(count, 'logged point')} could not be saved, since the disk refused the write."


class JournalReader:
    """Follows a run's journal, merging its files by time. Each file's own order is kept."""

    def __init__(
        self, folder: RunFolder, *, ignore: Collection[str] = (), position: Position | None = None
    ) -> None:
        """`ignore`: the names of files to leave out. `position`: where to resume reading."""
        self._folder = folder
        self._ignore = frozenset(ignore)
        self._files: dict[str, _File] = {}
        self._start = position or {}
        self._damaged = self._unsaved_points = 0
        self.caught_up = False
        """Whether the last poll reached the end of every file."""

    def poll(self) -> list[Event]:
        """The next events: a bounded number, so poll again until `caught_up`."""
        names: list[str] = []
        with ignoring(OSError):
            names = sorted(os.listdir(self._folder.events))
        for name in names:
            if name not in self._files and name not in self._ignore and name.endswith(".jsonl"):
                self._files[name] = _File(
                    self._folder.events / name, *self._start.get(name, (0, 0))
                )
                if name.startswith(MIRRORED):
                    self._files[name].clock_ahead_s = self._folder.clock_ahead_s()
        files = self._files.values()
        for file in files:
            if not file.waiting:
                file.fill()
        merged = self._merge([file for file in files if file.waiting])
        self.caught_up = not any(file.waiting or not file.caught_up for file in files)
        return merged + self._notices() + self._unsaved_points_notices(names)

    def read_all(self) -> list[Event]:
        events = self.poll()
        while not self.caught_up:
            events += self.poll()
        return events

    @property
    def progress(self) -> tuple[int, int]:
        """How many bytes have been read, of how many."""
        files = self._files.values()
        return sum(file.offset for file in files), sum(file.size for file in files)

    @property
    def lost_points(self) -> int:
        """How many logged points the journal is known to lack."""
        return self._unsaved_points

    @property
    def has_unread_files(self) -> bool:
        """Whether a file could not be read, or is of a later format."""
        return any(file.problem for file in self._files.values())

    @property
    def position(self) -> Position:
        """The position just after the events returned so far, for a later reader to resume from."""
        return {**self._start, **{name: file.position for name, file in self._files.items()}}

    @staticmethod
    def _merge(files: list["_File"]) -> list[Event]:
        merged: list[Event] = []
        while files:
            files.sort(key=_File.next_time)
            first = files[0]
            merged += first.take_until(files[1].next_time() if len(files) > 1 else math.inf)
            if not first.waiting:
                if not first.caught_up:  # What it has not read yet may come before the others.
                    break
                files.remove(first)
        return merged

    def _unsaved_points_notices(self, names: list[str]) -> list[Event]:
        counts = filter(None, map(_UNSAVED_COUNT.fullmatch, set(names) - self._ignore))
        before, unsaved = self._unsaved_points, sum(int(count[1]) for count in counts)
        if unsaved == before or not names:
            return []
        self._unsaved_points = unsaved
        message = unsaved_points_message(unsaved) if unsaved else "The disk has room again."
        return [Notice(run=self._folder.id, time=None, key="unsaved", message=message)]

    def _notices(self) -> list[Event]:
        problems = []
        for file in self._files.values():
            if file.problem and not file.problem_reported:
                problems.append((file.path.name, file.problem))
                file.problem_reported = True
        damaged = sum(file.damaged for file in self._files.values())
        if damaged > self._damaged and self.caught_up:
            self._damaged = damaged
            problems.append(
                ("damaged", f"Skipped {plural(damaged, 'damaged line')} of the journal.")
            )
        return [
            Notice(run=self._folder.id, time=None, key=key, message=text) for key, text in problems
        ]


class _File(AppendedFile):
    def __init__(self, path: Path, offset: int, skip: int) -> None:
        super().__init__(path, offset)
        self.damaged = 0
        self.clock_ahead_s = 0.0
        self._skip = skip
        self._chunk = offset, skip
        """Where the waiting events' lines begin, and how many events those held."""
        self.waiting: deque[Event] = deque()
        self.problem: str | None = None
        self.problem_reported = False
        self._partial = b""
        self._at_start = offset == 0

    @property
    def position(self) -> tuple[int, int]:
        if self.waiting:
            return self._chunk[0], self._chunk[1] - len(self.waiting)
        return self.offset - len(self._partial), self._skip

    def next_time(self) -> float:
        return self.waiting[0].time or 0.0

    def take_until(self, limit: float) -> list[Event]:
        waiting = self.waiting
        if (waiting[-1].time or math.inf) <= limit:
            taken = list(waiting)
            waiting.clear()
            return taken
        taken = [waiting.popleft()]
        while waiting and (waiting[0].time or 0.0) <= limit:
            taken.append(waiting.popleft())
        return taken

    def fill(self) -> None:
        data = self._partial + self._read()
        end = data.rfind(b"\n") + 1
        lines, self._partial = data[:end], data[end:]
        if len(self._partial) > MAX_LINE_BYTES:
            self._partial = b""  # The rest of it will count as a damaged line.
        if lines:
            events, damaged = codec.decode(self._without_header(lines))
            self._chunk = self.offset - len(data), len(events)
            if self._skip:
                events, self._skip = events[self._skip :], max(self._skip - len(events), 0)
            self.waiting += (
                [shifted(e, -self.clock_ahead_s) for e in events] if self.clock_ahead_s else events
            )
            self.damaged += damaged

    def _read(self) -> bytes:
        try:
            return self.read(max(CHUNK_BYTES, len(self._partial)))
        except OSError as error:
            self.problem = f"Cannot read the journal: {describe(error)}."
            return b""

    def _without_header(self, lines: bytes) -> bytes:
        header = _HEADER.match(lines) if self._at_start else None
        self._at_start = False
        if header is None:
            return lines
        if int(header[1]) > FORMAT:
            self.problem = (
                f"This run has journal format {int(header[1])}, and this tuiwatch knows {FORMAT}. "
                "Upgrade tuiwatch to be sure of seeing all of it."
            )
        return lines[header.end() :]
