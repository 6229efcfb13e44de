"""Finds out how a run that another waits for has ended, without reading its journal meanwhile."""

import contextlib
import time

from tuiwatch.core.bus import Bus
from tuiwatch.core.journal_search import last_status
from tuiwatch.core.locks import lock_state
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.tasks import background_tasks
from tuiwatch.jobs.detach import ending_ahead_of_journal
from tuiwatch.jobs.followed import FollowedRun
from tuiwatch.state import Run, State

UNSUPERVISED_POLL_S = 5.0
"""The least time between two readings of a run that has no supervisor on this machine."""


class AwaitedRun:
    def __init__(self, run: str) -> None:
        self._folder = RunFolder.of(run)
        self._owner_lock = self._folder.owner_lock
        started = self._folder.started()
        self.name = started.name if started else run
        self.has_succeeded = False
        self.failure: str | None = None
        """How it ended without success, in words that follow its name."""
        self._next_reading_at = 0.0

    async def look(self) -> None:
        """Set `has_succeeded` or `failure`, if the run has ended."""
        run = await self._read()
        if self._folder.is_deleted():
            self.failure = "was deleted"
        elif run and run.is_over:
            self.failure = _failure_of(run)
            self.has_succeeded = self.failure is None

    async def _read(self) -> Run | None:
        """The run's state. None if it is plain that the run goes on."""
        folder, owner = self._folder, lock_state(self._owner_lock)
        if owner == "held":
            # A supervisor outlives its job for as long as a child keeps the output open.
            if not ending_ahead_of_journal(folder, after_s=0):
                return None
        elif time.monotonic() < self._next_reading_at:
            return None
        else:
            self._next_reading_at = time.monotonic() + UNSUPERVISED_POLL_S
        if (started := folder.started()) is None:
            return None
        state = State(keep_points=1)
        state.apply([started])
        if owner == "held":
            state.apply(list(filter(None, [last_status(folder)])))
        else:
            await _read_as_a_viewer(FollowedRun(folder, started, summary=True), state)
            if lock_state(self._owner_lock) == "held":
                self._next_reading_at = 0.0
        return state.run(folder.id)


async def _read_as_a_viewer(followed: FollowedRun, state: State) -> None:
    """This replaces a supervisor that was killed, since no viewer may be open to do so."""
    bus = Bus()

    async def fold() -> None:
        async for batch in batches:
            state.apply(batch)

    with bus.subscribe() as batches, contextlib.closing(followed):
        async with background_tasks(fold):
            await followed.settle(bus)
        state.apply(batches.take())


def _failure_of(run: Run) -> str | None:
    if run.job and run.job.stopped_by:
        return f"was stopped by the alert {run.job.stopped_by}"
    if run.status == "cancelled":
        has_run = run.running_since or run.exit_code is not None  # Only its ending may be read.
        return "was stopped" if has_run else "was cancelled"
    if run.status == "lost":
        return "was lost"
    if run.job and run.job.signal:
        return f"was killed by {run.job.signal}"
    if run.failed:
        return f"failed with exit code {run.exit_code}" if run.exit_code else "failed"
    return None
