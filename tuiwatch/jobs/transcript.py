"""A job's `output.log` as events, resuming where an earlier supervisor stopped."""

import os
import re
from collections import Counter, deque
from collections.abc import Callable, Sequence

import msgspec

from tuiwatch.core.appended import AppendedFile
from tuiwatch.core.events import (
    AttemptStarted,
    Event,
    Metric,
    Notice,
    OutputSeen,
    Progress,
    Retraction,
    RunDescribed,
    RunEvent,
)
from tuiwatch.core.faults import ignoring, report
from tuiwatch.core.journal import JournalReader
from tuiwatch.core.runs import RunFolder, write_atomically
from tuiwatch.jobs.attempt_files import COUNTING_FILE, CUT_FILE, MARKS_FILE
from tuiwatch.jobs.other_work import OtherWork
from tuiwatch.jobs.relay import read_record
from tuiwatch.readers.console import READER_VERSION, ConsoleReader, Counting

CHUNK_BYTES = 64 << 10
OUTPUT_SEEN_INTERVAL_S = 5.0
UNDATED = 0.0
"""The time in a mark for what an adopted job printed while nothing watched it."""

_MARK = re.compile(rb"^(\d+) (\d+\.\d+);$", re.MULTILINE)


class Transcript:
    """Reads the output from its start, and gives only the events that the journal lacks."""

    def __init__(
        self,
        folder: RunFolder,
        *,
        patterns: Sequence[str] = (),
        parse: bool = True,
        from_end: bool = False,
        is_new: bool = False,
        reader: ConsoleReader | None = None,
    ) -> None:
        """`from_end` leaves out what is there already, which was another attempt's.

        `is_new` says that the journal has none of this output, even if it lacks the attempt.
        With a `reader` of the caller's, all of the output is read, and nothing is stored.
        """
        self._folder = folder
        self._stores = reader is None
        self._saved_counting = earlier = _earlier_counting(folder)
        self._reader = reader or ConsoleReader(
            folder.id, patterns=patterns, parse=parse, earlier=earlier
        )
        self._marks: deque[tuple[int, float]] = deque()
        self._marks_file = AppendedFile(folder.path / MARKS_FILE)
        self._marked_at: float | None = None
        self._time: float | None = None
        self._seen_at = 0.0
        self._other_work = OtherWork(self._reader.run)
        self._reader_failed = False
        self._initial_events: list[Event] = []
        self._whole_until, self._partial_until, self._to_skip = -1, 0, 0
        if self._stores and not (from_end or is_new):
            self._skip_journalled_events()
        self._output = AppendedFile(folder.output)
        if from_end:
            self._output.refresh()
            self._output.offset = self._output.size

    @property
    def offset(self) -> int:
        return self._output.offset

    @property
    def size(self) -> int:
        return self._output.size

    @property
    def caught_up(self) -> bool:
        return self._output.caught_up

    def poll(self) -> list[Event]:
        """The events of the next chunk, if there is one."""
        return self.take_initial_events() + self._poll()

    def take_initial_events(self) -> list[Event]:
        """The events that come before those of any output. Each is given once."""
        initial, self._initial_events = self._initial_events, []
        return initial

    def close(self) -> list[Event]:
        """The events that the reader still held back when the output ended."""
        return self._read(lambda: self._reader.close(is_cut=self._may_be_cut()))

    def _may_be_cut(self) -> bool:
        """Whether the job may have printed more than was read, so that its last line is partial."""
        folder = self._folder
        if os.path.exists(folder.path / CUT_FILE) or not os.path.exists(folder.output):
            return True
        record = read_record(folder)
        return record is not None and record.may_lack_last_output

    def _skip_journalled_events(self) -> None:
        """Skip the journalled events, or retract them if another reader version made them."""
        version, whole, partial, count = _journalled(self._folder)
        if version == READER_VERSION:
            self._whole_until, self._partial_until, self._to_skip = whole, partial, count
        elif partial:
            self._initial_events.append(Retraction(run=self._folder.id, source="console"))
        self._initial_events.append(
            RunDescribed(run=self._folder.id, reader_version=READER_VERSION)
        )

    def _poll(self) -> list[Event]:
        try:
            self._output.refresh()
            data = b"" if self.caught_up else self._output.read(self._chunk_end() - self.offset)
        except OSError:
            return []
        if not data:
            return []
        self._set_chunk_time(self._output.modified or 0.0)
        events = self._read(lambda: self._reader.feed(data, self._time))
        is_unread = self.offset > self._partial_until
        if is_unread and self._time and self._time - self._seen_at >= OUTPUT_SEEN_INTERVAL_S:
            self._seen_at = self._time
            events.append(OutputSeen(run=self._reader.run, time=self._time))
        if is_unread:
            has_steps = any(isinstance(event, Metric | Progress) for event in events)
            events += self._other_work.events(data, self._time, has_steps=has_steps)
        return events

    def _chunk_end(self) -> int:
        self._read_marks()
        while self._marks and self._marks[0][0] <= self.offset:
            self._marked_at = self._marks.popleft()[1]
        ends = [self._whole_until, self._partial_until, self.size, self.offset + CHUNK_BYTES]
        ends += [self._marks[0][0]] if self._marks else []
        return min(end for end in ends if end > self.offset)

    def _read_marks(self) -> None:
        with ignoring(OSError):
            data = self._marks_file.read()
            ahead = self._folder.clock_ahead_s() if data else 0.0
            self._marks += [
                (int(offset), float(time) - ahead) for offset, time in _MARK.findall(data)
            ]
            self._marks_file.offset -= len(data.rpartition(b";")[2])  # It is half written.

    def _set_chunk_time(self, modified: float) -> None:
        if self._marked_at == UNDATED:
            self._time = None
            return
        # Output is written within a second of its mark. The mtime dates the newest bytes better.
        moment = self._marked_at or modified
        if self.caught_up:
            moment = max(moment, min(modified, moment + 1))
        self._time = max(moment, self._time or moment)

    def _read(self, call: Callable[[], list[Event]]) -> list[Event]:
        try:
            events = call()
        except Exception as error:  # The job comes first, and the next chunk may read well.
            if self._reader_failed:
                return []
            self._reader_failed = True
            message = (
                f"Some output could not be read for metrics ({report(error)}). "
                "The job and its saved output are not affected."
            )
            return [Notice(run=self._reader.run, key="reader", message=message)]
        self._save_counting()
        if self.offset <= self._whole_until:
            return []
        if self.offset <= self._partial_until:
            events, self._to_skip = events[self._to_skip :], max(self._to_skip - len(events), 0)
        return [msgspec.structs.replace(event, offset=self.offset) for event in events]

    def _save_counting(self) -> None:
        if self._stores and (counting := self._reader.counting()) != self._saved_counting:
            with ignoring(OSError):  # The disk is full, or the run was deleted.
                write_atomically(self._folder.path / COUNTING_FILE, msgspec.json.encode(counting))
                self._saved_counting = counting


def _earlier_counting(folder: RunFolder) -> Counting:
    for attempt in reversed(folder.earlier_attempts()):
        with ignoring(OSError, msgspec.DecodeError):  # An attempt that showed nothing new has none.
            return msgspec.json.decode((attempt.path / COUNTING_FILE).read_bytes(), type=Counting)
    return Counting()


def _journalled(folder: RunFolder) -> tuple[int, int, int, int]:
    """The journal's reader version, its last two offsets, and how many events the last one has.

    Its supervisor may have died while writing them, so only the one before is sure to be whole.
    """
    counts: Counter[int] = Counter({-1: 0, 0: 0})
    journal, version = JournalReader(folder), 1
    while not journal.caught_up:
        for event in journal.poll():
            if isinstance(event, RunDescribed) and event.reader_version not in (None, version):
                version, counts = event.reader_version or 1, Counter({-1: 0, 0: 0})
            elif isinstance(event, AttemptStarted):  # It has an output file of its own.
                counts = Counter({-1: 0, 0: 0})
            elif isinstance(event, RunEvent) and event.offset:
                counts[event.offset] += 1
        counts = Counter({offset: counts[offset] for offset in sorted(counts)[-2:]})
    whole, partial = counts
    return version, whole, partial, counts[partial]
