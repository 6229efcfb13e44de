"""One run folder as a viewer sees it: its journal, and whether it still has a supervisor."""

import os
import time

import anyio
from msgspec.structs import replace

from tuiwatch.core.annotations import read_annotations
from tuiwatch.core.bus import Bus
from tuiwatch.core.ending import read_ending
from tuiwatch.core.events import (
    AttemptStarted,
    DevicesUsed,
    EvaluationMark,
    Event,
    JobStatus,
    JournalRead,
    Loading,
    Metric,
    Notice,
    OtherWorkSeen,
    OutputSeen,
    ProcessesUsed,
    Progress,
    RunRewound,
    RunStarted,
)
from tuiwatch.core.events.runs import FINISHED
from tuiwatch.core.faults import ignoring
from tuiwatch.core.journal import JournalReader
from tuiwatch.core.journal_search import last_status
from tuiwatch.core.locks import lock_state
from tuiwatch.core.runs import RunFolder
from tuiwatch.jobs.detach import CATCH_UP_S, JOURNAL_LAG_S, ending_ahead_of_journal, revive
from tuiwatch.jobs.orphan import runs_without_relay
from tuiwatch.jobs.relay import (
    final_status,
    gap_notices,
    last_sign_of_life,
    read_record,
    running_status,
)
from tuiwatch.jobs.summaries import SummaryReader

OUTPUT_WAIT_S = 2.0
"""How long `status` waits for the rest of the output of a job that has ended."""
REVIVE_EVERY_S = 30.0
OTHER_HOST_TIMEOUT_S = 120.0
"""After this long without events, a run supervised on another host has the status `unknown`."""

_STATUS_EVENTS = frozenset({JobStatus, AttemptStarted, RunRewound})
_FREQUENT_EVENTS = (
    Metric,
    Progress,
    EvaluationMark,
    OutputSeen,
    DevicesUsed,
    ProcessesUsed,
    OtherWorkSeen,
)


class FollowedRun:
    def __init__(
        self,
        folder: RunFolder,
        started: RunStarted,
        since: JournalRead | None = None,
        *,
        outline: bool = False,
        summary: bool = False,
        journal: JournalReader | None = None,
    ) -> None:
        """With `since`, resume from that position, and publish each new one for an SSH link.

        With `outline`, a long history is given only as a few of its points. With `summary`, a run
        that has ended is given as its summary. A `journal` stands in for the run's own.
        """
        self.partial = bool(since and since.partial)
        self._reports_position = since is not None
        self._outlines = outline
        self.folder = folder
        self.started = started
        self.is_dormant = False
        """Whether the run has ended and is fully read, so that it need not be polled."""
        self._journal: JournalReader | SummaryReader
        if journal:
            self._journal = journal
        elif summary and lock_state(folder.owner_lock) != "held" and not self._is_in_slurm():
            self._journal = SummaryReader(folder, started)
        else:
            self._journal = JournalReader(folder, position=since.files if since else None)
        self._annotations = read_annotations(folder)
        self._edits: list[Event] = [self._annotations] if self._annotations else []
        self._folder_changed_at: float | None = None
        self._journalled = last_status(folder) if since and since.files else None
        self._inferred: JobStatus | None = None
        self._last_event_at = started.time or 0.0
        self._revived_at: float | None = None
        self._revivals = 0
        self._cannot_resume = False
        self._caught_up_fd: int | None = None
        self._loading = self._wants_points = False
        self._was_alive = False
        self.is_deleted = False

    @property
    def behind(self) -> bool:
        return not self._journal.caught_up

    @property
    def is_background_work(self) -> bool:
        """Whether it has ended, and nobody is waiting for its points."""
        return isinstance(self._journal, SummaryReader) and not self._wants_points

    def ask_for_points(self) -> None:
        if isinstance(self._journal, SummaryReader):
            self._journal.ask_for_points()
            self._wants_points, self.is_dormant = True, False

    async def advance(self, bus: Bus) -> None:
        """Publish the next part of the journal, or infer a status if its writer is gone."""
        # Check the lock before reading: if the owner is gone, this read gets its last events.
        owner = lock_state(self.folder.owner_lock)
        events = self._journal.poll()
        self._track_status(events)
        self._outlines &= self.behind
        if self._outlines:
            events, self.partial = _outline(events), True
        if events and self._reports_position:
            position = self._journal.position
            events.append(JournalRead(run=self.folder.id, files=position, partial=self.partial))
        edits, self._edits = self._edits, []
        await bus.send(edits + events + self._loading_events())
        self._was_alive |= owner == "held"
        if self.behind or owner == "held":
            self.is_dormant = False
            if not self.behind:
                await bus.send(self._provisional_ending(JOURNAL_LAG_S))
        elif self.folder.is_deleted() or (self._was_alive and not self.folder.owner_lock.exists()):
            self.is_deleted = self.folder.is_deleted()  # If not, it is being deleted now.
        elif self._journalled and self._journalled.status in FINISHED and not self._is_remote():
            self.is_dormant = True
        elif self.started.slurm_job:  # Only Slurm can say what has become of it.
            self.is_dormant = not self._is_remote()
        elif owner == "free":
            await bus.send(self._without_supervisor())
        elif time.time() - self._last_event_at > OTHER_HOST_TIMEOUT_S:
            detail = f"it is {self.started.host}'s, and has been silent"
            await bus.send(
                self._infer(JobStatus(run=self.folder.id, status="unknown", detail=detail))
            )

    def look_for_changes(self) -> None:
        """End dormancy if the folder has changed, as when the run is edited or continued."""
        with ignoring(OSError):
            changed_at = os.stat(self.folder.path).st_mtime
            if changed_at == self._folder_changed_at:
                return
            # Another change within the same tick of the file system's clock would not show.
            self._folder_changed_at = changed_at if abs(time.time() - changed_at) > 2 else None
            self.is_dormant = False
            started, annotations = self.folder.started(), read_annotations(self.folder)
            if started and started != self.started:
                self._edits.append(started)
                self.started = started
            if annotations and annotations != self._annotations:
                self._edits.append(annotations)
                self._annotations = annotations

    async def settle(self, bus: Bus) -> None:
        """Publish all that there is now, waiting for a revived supervisor to catch up."""
        await self._read_to_end(bus)
        if self._caught_up_fd is not None:
            with anyio.move_on_after(CATCH_UP_S):
                await anyio.wait_readable(self._caught_up_fd)
            await self._read_to_end(bus)
        await bus.send(self._start_ahead_of_journal())
        await bus.send(self._provisional_ending(0))
        deadline = anyio.current_time() + OUTPUT_WAIT_S
        while self._inferred and self._inferred.provisional and anyio.current_time() < deadline:
            await anyio.sleep(OUTPUT_WAIT_S / 20)
            await self._read_to_end(bus)
        if self._loading:  # What is left was written after the reading began.
            bus.publish(Loading(run=self.folder.id, read_bytes=0, total_bytes=0))

    def close(self) -> None:
        if self._caught_up_fd is not None:
            os.close(self._caught_up_fd)
            self._caught_up_fd = None

    async def _read_to_end(self, bus: Bus) -> None:
        await self.advance(bus)
        size = self._journal.progress[1]  # A job that logs flat out has no end to reach.
        while self.behind and self._journal.progress[0] <= size:
            await self.advance(bus)

    def _track_status(self, events: list[Event]) -> None:
        for event in [event for event in events if type(event) in _STATUS_EVENTS]:
            self._journalled, self._inferred = event if type(event) is JobStatus else None, None
            if type(event) is AttemptStarted:
                self._revived_at = None
        if self._revivals and any(type(e) is Notice and e.key == "resume" for e in events):
            self._cannot_resume = True
        if events:
            self._last_event_at = max(self._last_event_at, events[-1].time or 0.0)
            if self._inferred and self._inferred.status == "unknown" and self._journalled:
                self._inferred = None
                events.append(self._journalled)

    def _loading_events(self) -> list[Event]:
        read, total = self._journal.progress
        was_loading, self._loading = self._loading, self.behind
        if not (was_loading or self._loading):
            return []
        read = min(read, total - 1) if self._loading else total
        return [Loading(run=self.folder.id, read_bytes=read, total_bytes=total)]

    def _is_remote(self) -> bool:
        return self.folder.remote_marker.exists()

    def _is_in_slurm(self) -> bool:
        return self.started.slurm_job is not None and self._is_remote()

    def _start_ahead_of_journal(self) -> list[Event]:
        """The job's start from the relay's record, which the supervisor journals a moment later."""
        if self._journalled or self._inferred or self._is_remote():
            return []
        if not ((record := read_record(self.folder)) and record.pid):
            return []
        self._journalled = running_status(self.folder, record)
        return [self._journalled]

    def _provisional_ending(self, after_s: float) -> list[Event]:
        """The job's exit from the relay's record, while the supervisor is still reading output."""
        if self._inferred or not (self._journalled and self._journalled.status == "running"):
            return []
        if not (record := ending_ahead_of_journal(self.folder, after_s)):
            return []
        return self._infer(replace(final_status(self.folder, record), provisional=True))

    def _without_supervisor(self) -> list[Event]:
        now = time.monotonic()
        relaying = self.folder.has_relay() or runs_without_relay(self.folder)
        self._was_alive |= relaying
        # Only a supervisor can finish a remote job, so one that dies is always replaced.
        may_resume = self._is_remote() and not self._cannot_resume
        wait_s = min(2**self._revivals, REVIVE_EVERY_S) if may_resume else REVIVE_EVERY_S
        if self._revived_at is None or (
            (relaying or may_resume) and now - self._revived_at > wait_s
        ):
            self._revived_at, self._revivals = now, self._revivals + 1
            self.close()
            self._caught_up_fd = revive(self.folder)
        if lock_state(self.folder.owner_lock) == "held":
            return []
        if self._is_remote():  # Without a supervisor, a remote job's status is unknown.
            self.is_dormant = not may_resume
            ended = self._journalled and self._journalled.status in FINISHED
            return [] if ended else self._infer(JobStatus(run=self.folder.id, status="unknown"))
        # No supervisor can tell how it ended: there never was one, or the disk is full.
        record = read_record(self.folder)
        if relaying and not (record and record.ended):
            return []
        self.is_dormant = True
        ending = read_ending(self.folder)
        if kept := next((event for event in ending if isinstance(event, JobStatus)), None):
            return gap_notices(self.folder, record) + ending if self._infer(kept) else []
        status = final_status(self.folder, record)
        if status.status == "lost" and self._journalled and self._journalled.exits_silently:
            status = replace(status, status="exited")
        if status.exit_code is None and not self._was_alive:
            status = replace(status, time=last_sign_of_life(self.folder) or self.started.time)
        if inferred := self._infer(status):
            return gap_notices(self.folder, record) + inferred
        return []

    def _infer(self, status: JobStatus) -> list[Event]:
        known, self._inferred = self._inferred, status
        is_known = known and known.status == status.status and not known.provisional
        return [] if is_known else [status]


def _outline(events: list[Event]) -> list[Event]:
    """Thin out a history: of the frequent events, keep only the last of each kind."""
    kinds = [(type(e), *e.values) if type(e) is Metric else type(e) for e in events]
    last = {kind: index for index, kind in enumerate(kinds)}
    return [
        event
        for index, (event, kind) in enumerate(zip(events, kinds, strict=True))
        if not isinstance(event, _FREQUENT_EVENTS)
        or (last[kind] == index and type(event) not in (DevicesUsed, ProcessesUsed))
    ]
