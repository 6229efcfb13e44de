"""The first part of a job's wait, for which its supervisor stays a small process.

A dozing supervisor has no event loop, driver or reader, which are most of a supervisor's memory.
It keeps the job's place and says why it waits, but never takes a GPU. `waiting.py` does the rest.
"""

import contextlib
import time
from typing import Any

import msgspec

from tuiwatch.core.ending import reserve_ending, write_ending
from tuiwatch.core.faults import ignoring
from tuiwatch.core.journal import JournalWriter
from tuiwatch.core.runs import RunFolder
from tuiwatch.devices.lease_files import new_claim
from tuiwatch.jobs.awaited import POLL_S, AwaitedRun, describe_wait_for_runs
from tuiwatch.jobs.detach import SupervisorConfig
from tuiwatch.jobs.obstacles import explain, obstacle
from tuiwatch.jobs.tickets import FAR_BACK_POLL_S, HeldTicket, ticket
from tuiwatch.jobs.waits import GpuCandidate, StopRequests, Wait, WaitCancelledError, describe_need


class _Needs(msgspec.Struct, frozen=True):
    """The fields of a `Command` that say what it waits for."""

    after: tuple[str, ...]
    gpus: int
    gpu_memory_bytes: int | None
    gpu_candidates: tuple[GpuCandidate, ...]


def may_wait(config: SupervisorConfig) -> bool:
    work = config.work
    return work["work"] == "command" and bool(work["after"] or work["gpu_candidates"])


def doze(folder: RunFolder, config: SupervisorConfig) -> dict[str, Any] | None:
    """Wait until the job's turn is near, or until only a woken supervisor could tell that.

    Returns `config.work`, less what it no longer waits for. None if the run has ended.
    """
    reserve_ending(folder)
    with contextlib.closing(JournalWriter(folder)) as journal:
        dozing = _Dozing(folder, journal, msgspec.convert(config.work, _Needs))
        held = None
        try:
            if dozing.for_runs():
                held = dozing.in_the_queue()
        except WaitCancelledError as cancelled:
            if not config.notify:  # Only a woken supervisor can run that command.
                write_ending(folder, journal, [cancelled.status_of(folder.id)])
                return None
    pending = [run.id for run in dozing.awaited if not run.has_succeeded]
    return config.work | {"after": pending, "held_ticket": held}


class _Dozing:
    def __init__(self, folder: RunFolder, journal: JournalWriter, needs: _Needs) -> None:
        self.awaited = [AwaitedRun(run) for run in needs.after]
        self._folder, self._journal, self._needs = folder, journal, needs
        self._gpus_needed = (
            describe_need(needs.gpus, needs.gpu_memory_bytes) if needs.gpus else None
        )
        self._stop_requests = StopRequests(folder)
        self._last_wait: Wait | None = None

    def for_runs(self) -> bool:
        """Wait until the awaited runs have succeeded. False if a glance cannot tell that."""
        while all(run.glance() for run in self.awaited):
            wait = describe_wait_for_runs(self.awaited, self._folder, self._gpus_needed)
            if wait is None:
                return True
            self._pause(wait, POLL_S)
        return False

    def in_the_queue(self) -> HeldTicket | None:
        """Join the queue, and return the ticket once it is no longer far back."""
        if not (gpus := [gpu.without_readings() for gpu in self._needs.gpu_candidates]):
            return None
        run, started = self._folder.id, self._folder.started()
        claim = new_claim(started.name if started else run, self._needs.gpu_memory_bytes)
        with contextlib.ExitStack() as on_error:
            own = ticket(claim.name, (gpu.id for gpu in gpus), within=claim.innermost, run=run)
            on_error.enter_context(own).refresh()
            while own.is_far_back:
                # Whatever their readings, the GPUs are held, or kept for a rival.
                obstacles = {g.id: obstacle(g, claim, own.ahead, lambda *_: None) for g in gpus}
                wait = Wait(
                    f"waiting for {self._gpus_needed}",
                    blocked_by=explain(gpus, obstacles, own.rivals),
                    place=len(own.rivals) + 1,
                    priority=own.waiter.priority,
                )
                self._pause(wait, FAR_BACK_POLL_S)
                while not own.is_stale():
                    self._pause(wait, FAR_BACK_POLL_S)
                own.refresh()
            on_error.pop_all()
        return HeldTicket(own.waiter, own.lock.fd)

    def _pause(self, wait: Wait, seconds: float) -> None:
        """Journal `wait` if it is news, and sleep. Raises WaitCancelledError."""
        news = [wait.status_of(self._folder.id)] if wait != self._last_wait else []
        self._last_wait = wait
        with ignoring(OSError):  # The writer keeps them, and tries again at the next call.
            self._journal.write(news)
        time.sleep(seconds)
        self._stop_requests.check()
