"""One run folder as a viewer sees it: its journal, and whether anyone still tends it."""

import os
import time

import anyio

from tuiwatch.core.bus import Bus
from tuiwatch.core.events import Event, JobStatus, Loading, RunStarted
from tuiwatch.core.events.runs import FINISHED
from tuiwatch.core.journal import JournalReader
from tuiwatch.core.locks import liveness
from tuiwatch.core.runs import RunFolder
from tuiwatch.jobs.detach import revive
from tuiwatch.jobs.relay import final_status, gap_notices, read_record

CATCH_UP_S = 15.0
REVIVE_EVERY_S = 30.0
SILENT_ELSEWHERE_S = 120.0
"""After this long without news, a run that another host tends is of unknown status."""


class FollowedRun:
    def __init__(self, folder: RunFolder, started: RunStarted) -> None:
        self.folder = folder
        self.started = started
        self.resting = False
        """Whether it is over and wholly read, so that only a rare look is needed."""
        self._journal = JournalReader(folder)
        self._journalled: JobStatus | None = None
        self._inferred: JobStatus | None = None
        self._heard_at = started.time or 0.0
        self._revived_at: float | None = None
        self._caught_up_fd: int | None = None
        self._loading = False

    @property
    def behind(self) -> bool:
        return not self._journal.caught_up

    async def advance(self, bus: Bus) -> None:
        """Publish the next part of the journal, or else what its silence means."""
        # Asked first: an owner that is gone by now has written all that it ever will.
        owner = liveness(self.folder.owner_lock)
        events = self._journal.poll()
        self._note(events)
        await bus.send(events + self._loading_news())
        if self.behind or owner == "alive":
            self.resting = False
        elif self._journalled and self._journalled.status in FINISHED:
            self.resting = True
        elif owner == "gone":
            await bus.send(self._untended())
        elif time.time() - self._heard_at > SILENT_ELSEWHERE_S:
            detail = f"it is {self.started.host}'s, and has been silent"
            await bus.send(
                self._infer(JobStatus(run=self.folder.id, status="unknown", detail=detail))
            )

    async def settle(self, bus: Bus) -> None:
        """Publish all that there is now, waiting for a revived supervisor to catch up."""
        await self._read_to_end(bus)
        if self._caught_up_fd is not None:
            with anyio.move_on_after(CATCH_UP_S):
                await anyio.wait_readable(self._caught_up_fd)
            await self._read_to_end(bus)

    def close(self) -> None:
        if self._caught_up_fd is not None:
            os.close(self._caught_up_fd)
            self._caught_up_fd = None

    async def _read_to_end(self, bus: Bus) -> None:
        await self.advance(bus)
        size = self._journal.progress[1]  # A job that logs flat out has no end to reach.
        while self.behind and self._journal.progress[0] <= size:
            await self.advance(bus)

    def _note(self, events: list[Event]) -> None:
        for event in [event for event in events if type(event) is JobStatus]:
            self._journalled, self._inferred = event, None
        if events:
            self._heard_at = max(self._heard_at, events[-1].time or 0.0)
            if self._inferred and self._inferred.status == "unknown" and self._journalled:
                self._inferred = None
                events.append(self._journalled)

    def _loading_news(self) -> list[Event]:
        read, total = self._journal.progress
        was_loading, self._loading = self._loading, self.behind
        if not (was_loading or self._loading):
            return []
        read = min(read, total - 1) if self._loading else total
        return [Loading(run=self.folder.id, read_bytes=read, total_bytes=total)]

    def _untended(self) -> list[Event]:
        now = time.monotonic()
        relaying = self.folder.is_relaying()
        if self._revived_at is None or (relaying and now - self._revived_at > REVIVE_EVERY_S):
            self._revived_at = now
            self.close()
            self._caught_up_fd = revive(self.folder)
        if liveness(self.folder.owner_lock) == "alive":
            return []
        # No supervisor can tell how it ended: there never was one, or the disk is full.
        record = read_record(self.folder)
        if relaying and not (record and record.ended):
            return []
        self.resting = True
        if inferred := self._infer(final_status(self.folder, record)):
            return gap_notices(self.folder, record) + inferred
        return []

    def _infer(self, status: JobStatus) -> list[Event]:
        known, self._inferred = self._inferred, status
        return [] if known and known.status == status.status else [status]
