"""Finds out how a run that another waits for has ended, without reading its journal meanwhile.

A dozing supervisor glances at it for days, so what reads a run is imported only once it is needed.
"""

import contextlib
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tuiwatch.core.events import JobStatus, RunStarted
from tuiwatch.core.events.runs import FINISHED
from tuiwatch.core.journal_search import last_status
from tuiwatch.core.locks import lock_state
from tuiwatch.core.priority import read_standing
from tuiwatch.core.runs import RunFolder
from tuiwatch.jobs.detach import ending_ahead_of_journal
from tuiwatch.jobs.queue_labels import label_of
from tuiwatch.jobs.waits import Wait, WaitCancelledError

if TYPE_CHECKING:
    from tuiwatch.state import Run

POLL_S = 1.0
UNSUPERVISED_POLL_S = 5.0
"""The least time between two readings of a run that has no supervisor on this machine."""
_LABEL_POLL_S = 5.0
_MOST_NAMES = 3


class AwaitedRun:
    def __init__(self, run: str) -> None:
        self.id = run
        self._folder = RunFolder.of(run)
        self._owner_lock = self._folder.owner_lock
        self._label, self._next_label_at = run, 0.0
        self.has_succeeded = False
        self.failure: str | None = None
        """How it ended without success, in words that follow its label."""
        self._next_reading_at = 0.0

    @property
    def label(self) -> str:
        """The run's label as of a few seconds ago. A deleted run keeps its last one."""
        if (now := time.monotonic()) >= self._next_label_at:
            self._label, self._next_label_at = label_of(self.id, self._label), now + _LABEL_POLL_S
        return self._label

    async def look(self) -> None:
        """Set `has_succeeded` or `failure`, if the run has ended."""
        if self.glance() or time.monotonic() < self._next_reading_at:
            return
        self._next_reading_at = time.monotonic() + UNSUPERVISED_POLL_S
        if started := self._folder.started():
            self._note_ending(await _read_as_a_viewer(self._folder, started))
        if lock_state(self._owner_lock) == "held":
            self._next_reading_at = 0.0

    def glance(self) -> bool:
        """A cheap `look`, at a few files. False if those do not show whether the run has ended."""
        if self.has_succeeded:
            return True
        folder, is_supervised = self._folder, lock_state(self._owner_lock) == "held"
        # A supervisor outlives its job for as long as a child keeps the output open.
        status = last_status(folder) if ending_ahead_of_journal(folder, after_s=0) else None
        if status and (status.status, status.exit_code) == ("exited", 0):
            self.has_succeeded = True
        else:
            self._note_ending(_run_with(status) if status and status.status in FINISHED else None)
        return is_supervised or self.has_succeeded or self.failure is not None

    def _note_ending(self, run: "Run | None") -> None:
        if self._folder.is_deleted():
            self.failure = "was deleted"
        elif run and run.is_over:
            self.failure = _failure_of(run)
            self.has_succeeded = self.failure is None


def describe_wait_for_runs(
    awaited: Sequence[AwaitedRun], folder: RunFolder, gpus_needed: str | None
) -> Wait | None:
    """What the run in `folder` still waits for. None once every awaited run has succeeded.

    Raises WaitCancelledError if one has ended in any other way.
    """
    if failed := next((run for run in awaited if run.failure), None):
        raise WaitCancelledError(f"{failed.label} {failed.failure}, so this run never started")
    if not (names := [run.label for run in awaited if not run.has_succeeded]):
        return None
    need = f"waiting for {_listed(names)} to succeed"
    if gpus_needed is None:
        return Wait(need)
    return Wait(f"{need}, then {gpus_needed}", priority=read_standing(folder).priority)


def _listed(names: list[str]) -> str:
    if len(names) > _MOST_NAMES:
        names = [*names[: _MOST_NAMES - 1], f"{len(names) - _MOST_NAMES + 1} more runs"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _run_with(status: JobStatus) -> "Run":
    from tuiwatch.state import State

    state = State(keep_points=1)
    state.apply([status])
    return state.run(status.run)


async def _read_as_a_viewer(folder: RunFolder, started: RunStarted) -> "Run":
    """Read the run, which also replaces a killed supervisor: there may be no viewer to do so."""
    from tuiwatch.core.bus import Bus
    from tuiwatch.core.tasks import background_tasks
    from tuiwatch.jobs.followed import FollowedRun
    from tuiwatch.state import State

    bus, state = Bus(), State(keep_points=1)
    state.apply([started])
    followed = FollowedRun(folder, started, summary=True)

    async def fold() -> None:
        async for batch in batches:
            state.apply(batch)

    with bus.subscribe() as batches, contextlib.closing(followed):
        async with background_tasks(fold):
            await followed.settle(bus)
        state.apply(batches.take())
    return state.run(folder.id)


def _failure_of(run: "Run") -> str | None:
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
