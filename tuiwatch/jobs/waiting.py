"""What a job waits for before it starts: other runs, and then its GPUs."""

from collections.abc import Sequence

import anyio

from tuiwatch.core.bus import Bus
from tuiwatch.core.events import JobStatus
from tuiwatch.core.priority import read_standing
from tuiwatch.core.runs import RunFolder
from tuiwatch.jobs import leases
from tuiwatch.jobs.awaited import AwaitedRun

POLL_S = 1.0
_MOST_NAMES = 3


class _CancelledError(Exception):
    def __init__(self, reason: str | None = None) -> None:
        self.reason = reason


async def wait_for_turn(
    bus: Bus,
    folder: RunFolder,
    *,
    after: Sequence[str] = (),
    gpus: int = 0,
    memory_bytes: int | None = None,
) -> leases.Lease | JobStatus:
    """The job's lease, once the runs `after` have succeeded; or its ending, if it never starts."""
    waiting = _Waiting(bus, folder)
    try:
        await waiting.for_runs(after, leases.describe_need(gpus, memory_bytes) if gpus else None)
        return await waiting.for_gpus(gpus, memory_bytes) if gpus else leases.Lease()
    except _CancelledError as cancelled:
        return JobStatus(run=folder.id, status="cancelled", detail=cancelled.reason)


class _Waiting:
    def __init__(self, bus: Bus, folder: RunFolder) -> None:
        self._bus = bus
        self._folder = folder
        self._control = folder.control
        self._control_bytes = 0

    async def for_runs(self, runs: Sequence[str], gpus_needed: str | None) -> None:
        pending, last_wait = [AwaitedRun(run) for run in runs], None
        while True:
            for run in pending:
                await run.look()
                if run.failure:
                    raise _CancelledError(f"{run.name} {run.failure}, so this run never started")
            if not (pending := [run for run in pending if not run.has_succeeded]):
                return
            need = f"waiting for {_names_of(pending)} to succeed"
            if gpus_needed:
                priority = read_standing(self._folder).priority
                wait = leases.Wait(f"{need}, then {gpus_needed}", priority=priority)
            else:
                wait = leases.Wait(need)
            if wait != last_wait:
                self._report(last_wait := wait)
            await self._pause(POLL_S)

    async def for_gpus(self, count: int, memory_bytes: int | None) -> leases.Lease:
        started = self._folder.started()
        return await leases.acquire(
            count,
            name=started.name if started else self._folder.id,
            on_wait=self._report,
            memory_bytes=memory_bytes,
            run=self._folder.id,
            pause=self._pause,
        )

    def _report(self, wait: leases.Wait) -> None:
        self._bus.publish(wait.status_of(self._folder.id))

    async def _pause(self, seconds: float) -> None:
        """Sleep, and then give up if the run was stopped or deleted. One timer serves for all."""
        await anyio.sleep(seconds)
        if self._folder.is_deleted():
            raise _CancelledError
        try:
            size = self._control.path.stat().st_size
        except OSError:
            return
        if size != self._control_bytes and any(each.ends for each in self._control.so_far()):
            raise _CancelledError
        self._control_bytes = size


def _names_of(runs: Sequence[AwaitedRun]) -> str:
    names = [run.name for run in runs]
    if len(names) > _MOST_NAMES:
        names[_MOST_NAMES - 1 :] = [f"{len(names) - _MOST_NAMES + 1} more runs"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
