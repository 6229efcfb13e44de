"""A queue of trials, and the slots that take from it."""

import contextlib
from collections.abc import AsyncIterator
from typing import Self

import anyio

from tuiwatch.core.bus import Bus
from tuiwatch.core.errors import TuiwatchError, leaves
from tuiwatch.core.events import PoolStats
from tuiwatch.core.tasks import ChangeNotifier
from tuiwatch.executor.backends.base import Backend
from tuiwatch.executor.limits import CLEAR_LIMIT_S
from tuiwatch.executor.queue import TrialQueue
from tuiwatch.executor.slot import STARTING, Slot
from tuiwatch.executor.submission import Submission
from tuiwatch.executor.trial_spec import TrialSpec
from tuiwatch.executor.worker_client import SharedState
from tuiwatch.jobs.waits import Wait


class Pool:
    """`async with pool.running(): ...`. Leaving the block stops whatever still runs."""

    def __init__(self, backend: Backend, bus: Bus, shared: SharedState) -> None:
        self.bus = bus
        self.shared = shared
        self.changes = ChangeNotifier()
        self.problem: str | None = None
        """Why the pool cannot go on, once every slot has given up."""
        self._backend = backend
        self._slots: list[Slot] = []
        self._queue = TrialQueue(self.changes)
        self._serving = anyio.CancelScope()

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[Self]:
        try:
            size = await self._backend.open()
            self._slots = [
                Slot(index, self._queue, self._backend, self.bus, self.shared)
                for index in range(size)
            ]
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._serve)
                try:
                    yield self
                finally:
                    self._queue.cancel()
                    self._serving.cancel()
        except BaseExceptionGroup as group:
            first = leaves(group)[0]
            raise first from first.__cause__
        finally:
            await self._backend.close()

    @property
    def stats(self) -> PoolStats:
        return PoolStats(
            size=len(self._slots),
            queued=len(self._queue),
            active=sum(slot.stats.busy for slot in self._slots),
            completed=self._queue.ended["complete"] + self._queue.ended["pruned"],
            failed=self._queue.ended["failed"],
            cancelled=self._queue.ended["cancelled"],
            workers=tuple(slot.stats for slot in self._slots),
        )

    @property
    def devices(self) -> tuple[str, ...]:
        """The ids of this machine's GPUs that the workers have."""
        return tuple(dict.fromkeys(device for slot in self._slots for device in slot.devices))

    @property
    def has_idle_worker(self) -> bool:
        """Whether a trial that was submitted now would start at once."""
        idle = [slot for slot in self._slots if not (slot.stats.busy or slot.stats.waiting)]
        return len(idle) > len(self._queue)

    @property
    def settled(self) -> bool:
        """Whether each worker is up, or else waits for something."""
        return all(slot.stats.waiting != STARTING for slot in self._slots)

    @property
    def accepting(self) -> bool:
        return self._queue.accepting

    @property
    def wait(self) -> Wait | None:
        """The first worker's latest reason to wait."""
        return self._slots[0].wait

    def submit(self, spec: TrialSpec) -> Submission:
        if not self.accepting:
            raise TuiwatchError(self.problem or "The executor is shut down, and takes no trials.")
        self._queue.add(trial := Submission(spec, self.bus, self.shared.variables))
        return trial

    def close(self) -> None:
        """Take no more trials. Workers exit, and free their GPUs, as the queue runs out."""
        self._queue.close()

    async def shutdown(self, wait_s: float, grace_s: float) -> None:
        """Let running trials go on for `wait_s`. Then stop them, with `grace_s` to end."""
        self._queue.cancel()
        with anyio.move_on_after(wait_s):
            await self._until_workers_have_left()
        self.shared.stop_grace_s = grace_s
        with anyio.move_on_after(grace_s + 2 * CLEAR_LIMIT_S):
            await self._until_workers_have_left()
        self._serving.cancel()
        await self.changes.until(lambda: all(slot.retired for slot in self._slots))

    async def _until_workers_have_left(self) -> None:
        await self.changes.until(lambda: not any(slot.has_worker for slot in self._slots))

    async def _serve(self) -> None:
        try:
            with self._serving:
                async with anyio.create_task_group() as tasks:
                    for slot in self._slots:
                        tasks.start_soon(self._serve_slot, slot)
        finally:
            self._queue.cancel()

    async def _serve_slot(self, slot: Slot) -> None:
        await slot.serve()
        problems = [slot.problem for slot in self._slots if slot.problem]
        if problems and all(slot.retired for slot in self._slots):
            self.problem = problems[0]
            self._queue.end_waiting("failed", "crash", self.problem)
