"""A finished run's figures and points, so that listing or drawing it reads no journal.

Their files are derived. One that is missing, stale or damaged is made again, and if it cannot be
written its content comes from the journal each time.
"""

import os
import zlib

from tuiwatch import __version__
from tuiwatch.core import codec
from tuiwatch.core.events import Event, RunRewound, RunStarted
from tuiwatch.core.faults import ignoring
from tuiwatch.core.journal import JournalReader, Position
from tuiwatch.core.runs import RunFolder, write_atomically
from tuiwatch.jobs import stored_points
from tuiwatch.state import State
from tuiwatch.state.summary import summarise, whole_history

SUMMARY_FILE = "summary.jsonl"
POINTS_FILE = "points.bin"
LONG_JOURNAL_BYTES = 1 << 20
"""A shorter journal is read in a moment, and gets no points file."""
_FORMAT = 7
"""Rises when the same journal would give another summary."""


class SummaryReader:
    """Reads like a `JournalReader`, but gives the summary for as long as the journal is unchanged.

    If the journal then grows after all, it gives `RunRewound` and the whole journal.
    """

    def __init__(self, folder: RunFolder, started: RunStarted) -> None:
        self._folder = folder
        self._started = started
        self._fingerprint = _fingerprint(folder)
        self._journal = JournalReader(folder)
        self._state: State | None = None
        """What has been read so far, while the journal is being read."""
        self._has_given_summary = self._gives_journal = False
        self._points_are_due = self._has_given_points = False

    @property
    def caught_up(self) -> bool:
        if self._gives_journal:
            return self._journal.caught_up
        return self._has_given_summary and not self._points_are_due

    @property
    def progress(self) -> tuple[int, int]:
        return self._journal.progress

    @property
    def position(self) -> Position:
        return self._journal.position if self._gives_journal else {}

    def ask_for_points(self) -> None:
        """Have a later poll give every point, in one event."""
        self._points_are_due = not self._has_given_points

    def poll(self) -> list[Event]:
        if self._gives_journal:
            return self._journal.poll()
        if not self.caught_up:
            loaded = self._load_what_is_due() if self._state is None else []
            return loaded if self.caught_up else loaded + self._read_further()
        if _fingerprint(self._folder) == self._fingerprint:
            return []
        self._journal, self._gives_journal = JournalReader(self._folder), True
        return [RunRewound(run=self._folder.id), *self._journal.poll()]

    def read_all(self) -> list[Event]:
        events = self.poll()
        while not self.caught_up:
            events += self.poll()
        return events

    def _load_what_is_due(self) -> list[Event]:
        events: list[Event] = []
        if not self._has_given_summary and (lines := self._load(SUMMARY_FILE)):
            events, self._has_given_summary = codec.decode(lines)[0], True
        if self._has_given_summary and self._points_are_due and (data := self._load(POINTS_FILE)):
            events += stored_points.decode(data)
            self._points_are_due, self._has_given_points = False, True
        return events

    def _load(self, name: str) -> bytes | None:
        with ignoring(OSError), open(f"{self._folder.path}/{name}", "rb") as file:
            header, data = file.readline(), file.read()
            return data if header == self._header(data) else None
        return None

    def _read_further(self) -> list[Event]:
        """Read the journal's next part. Once it is all read, return the events that are due."""
        if self._state is None:
            self._state, self._journal = State(), JournalReader(self._folder)
            self._state.apply([self._started])
        self._state.apply(self._journal.poll())
        if not self._journal.caught_up:
            return []
        state, self._state = self._state, None
        run = state.run(self._folder.id)
        events: list[Event] = []
        if not self._has_given_summary:
            self._save(SUMMARY_FILE, codec.encode(events := summarise(run)))
        if self._points_are_due:
            events += (history := whole_history(state, run))
            if self._journal.progress[1] >= LONG_JOURNAL_BYTES:
                self._save(POINTS_FILE, stored_points.encode(history))
        self._has_given_points |= self._points_are_due
        self._has_given_summary, self._points_are_due = True, False
        return events

    def _save(self, name: str, data: bytes) -> None:
        if not self._journal.has_unread_files:
            with ignoring(OSError):
                write_atomically(self._folder.path / name, self._header(data) + data)

    def _header(self, data: bytes) -> bytes:
        """A file's first line, which names its journal and has a checksum of its `data`."""
        header = b'{"event":"summary_of","format":%d,"journal":"%s","crc32":%d}\n'
        return header % (_FORMAT, self._fingerprint, zlib.crc32(data))


def _fingerprint(folder: RunFolder) -> bytes:
    """A text that changes with any of the journal's files, and with tuiwatch's version."""
    files = []  # The time of the last change, unlike that of the last write, cannot be set back.
    with ignoring(OSError), os.scandir(f"{folder.path}/events") as entries:
        files = [(entry.name, (s := entry.stat()).st_size, s.st_ctime_ns) for entry in entries]
    total_bytes = sum(size for _, size, _ in files)
    return b"%d-%08x" % (total_bytes, zlib.crc32(ascii((__version__, sorted(files))).encode()))
