"""`summary.jsonl`: a finished run's figures, so that listing it reads no journal.

The file is derived. If it is missing, stale or damaged it is made again, and if it cannot be
written the figures come from the journal each time.
"""

import os
import zlib

from tuiwatch import __version__
from tuiwatch.core import codec
from tuiwatch.core.events import Event, RunRewound, RunStarted
from tuiwatch.core.faults import ignoring
from tuiwatch.core.journal import JournalReader, Position
from tuiwatch.core.runs import RunFolder, write_atomically
from tuiwatch.state import State
from tuiwatch.state.summary import summarise, with_all_points

SUMMARY_FILE = "summary.jsonl"
_FORMAT = 6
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
        self._owes_points = self._has_given_points = False

    @property
    def caught_up(self) -> bool:
        if self._gives_journal:
            return self._journal.caught_up
        return self._has_given_summary and not self._owes_points

    @property
    def progress(self) -> tuple[int, int]:
        return self._journal.progress

    @property
    def position(self) -> Position:
        return self._journal.position if self._gives_journal else {}

    def ask_for_points(self) -> None:
        """Have later polls read the journal, and then give every point in one event."""
        self._owes_points = not self._has_given_points

    def poll(self) -> list[Event]:
        if self._gives_journal:
            return self._journal.poll()
        if not self._has_given_summary and self._state is None and (summary := self._load()):
            self._has_given_summary = True
            return summary
        if not self.caught_up:
            return self._read_further()
        if _fingerprint(self._folder) == self._fingerprint:
            return []
        self._journal, self._gives_journal = JournalReader(self._folder), True
        return [RunRewound(run=self._folder.id), *self._journal.poll()]

    def read_all(self) -> list[Event]:
        events = self.poll()
        while not self.caught_up:
            events += self.poll()
        return events

    def _load(self) -> list[Event]:
        try:
            with open(f"{self._folder.path}/{SUMMARY_FILE}", "rb") as file:
                header, lines = file.readline(), file.read()
        except OSError:
            return []
        return codec.decode(lines)[0] if header == self._header(lines) else []

    def _read_further(self) -> list[Event]:
        """Read the journal's next part. Once it is all read, return what is owed."""
        if self._state is None:
            self._state, self._journal = State(), JournalReader(self._folder)
            self._state.apply([self._started])
        self._state.apply(self._journal.poll())
        if not self._journal.caught_up:
            return []
        run, self._state = self._state.run(self._folder.id), None
        events = [] if self._has_given_summary else self._saved(summarise(run))
        if self._owes_points:
            events.append(with_all_points(run))
        self._has_given_points |= self._owes_points
        self._has_given_summary, self._owes_points = True, False
        return events

    def _saved(self, summary: list[Event]) -> list[Event]:
        if not self._journal.has_unread_files:
            lines = codec.encode(summary)
            with ignoring(OSError):
                write_atomically(self._folder.path / SUMMARY_FILE, self._header(lines) + lines)
        return summary

    def _header(self, lines: bytes) -> bytes:
        """It names the journal that the lines are of, and shows whether they are whole."""
        header = b'{"event":"summary_of","format":%d,"journal":"%s","crc32":%d}\n'
        return header % (_FORMAT, self._fingerprint, zlib.crc32(lines))


def _fingerprint(folder: RunFolder) -> bytes:
    """Differs if any journal file does, or the version that reads them."""
    files = []
    with ignoring(OSError), os.scandir(f"{folder.path}/events") as entries:
        files = [(entry.name, (s := entry.stat()).st_size, s.st_mtime_ns) for entry in entries]
    total_bytes = sum(size for _, size, _ in files)
    return b"%d-%08x" % (total_bytes, zlib.crc32(ascii((__version__, sorted(files))).encode()))
