"""What a job waits for before it starts: other runs, and then its GPUs."""

from collections.abc import Sequence

import anyio

from tuiwatch.core.bus import Bus
from tuiwatch.core.events import JobStatus
from tuiwatch.core.locks import Lock
from tuiwatch.core.runs import RunFolder
from tuiwatch.jobs import leases
from tuiwatch.jobs.awaited import POLL_S, AwaitedRun, describe_wait_for_runs
from tuiwatch.jobs.tickets import HeldTicket, Ticket
from tuiwatch.jobs.waits import StopRequests, Wait, WaitCancelledError, describe_need


async def wait_for_turn(
    bus: Bus,
    folder: RunFolder,
    *,
    after: Sequence[str] = (),
    gpus: int = 0,
    memory_bytes: int | None = None,
    held: HeldTicket | None = None,
) -> leases.Lease | JobStatus:
    """The job's lease, once the runs `after` have succeeded; or its ending, if it never starts."""
    waiting = _Waiting(bus, folder)
    try:
        if after or gpus:
            waiting.stop_requests.check()  # One may have come while the supervisor dozed or woke.
        await waiting.for_runs(after, describe_need(gpus, memory_bytes) if gpus else None)
        return await waiting.for_gpus(gpus, memory_bytes, held) if gpus else leases.Lease()
    except WaitCancelledError as cancelled:
        return cancelled.status_of(folder.id)


class _Waiting:
    def __init__(self, bus: Bus, folder: RunFolder) -> None:
        self._bus = bus
        self._folder = folder
        self.stop_requests = StopRequests(folder)

    async def for_runs(self, runs: Sequence[str], gpus_needed: str | None) -> None:
        awaited, last_wait = [AwaitedRun(run) for run in runs], None
        while True:
            for run in awaited:
                await run.look()
            if (wait := describe_wait_for_runs(awaited, self._folder, gpus_needed)) is None:
                return
            if wait != last_wait:
                self._report(last_wait := wait)
            await self._pause(POLL_S)

    async def for_gpus(
        self, count: int, memory_bytes: int | None, held: HeldTicket | None
    ) -> leases.Lease:
        started = self._folder.started()
        return await leases.acquire(
            count,
            name=started.name if started else self._folder.id,
            on_wait=self._report,
            memory_bytes=memory_bytes,
            run=self._folder.id,
            pause=self._pause,
            held=Ticket(held.waiter, Lock(held.fd)) if held else None,
        )

    def _report(self, wait: Wait) -> None:
        self._bus.publish(wait.status_of(self._folder.id))

    async def _pause(self, seconds: float) -> None:
        """Sleep, and then give up if the run was stopped or deleted."""
        await anyio.sleep(seconds)
        self.stop_requests.check()
