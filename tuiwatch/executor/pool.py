"""A queue of trials, first in and first out, and the slots that take from it."""

import contextlib
from collections import Counter, deque
from collections.abc import AsyncIterator
from typing import Self

import anyio

from tuiwatch.core.bus import Bus
from tuiwatch.core.errors import TuiwatchError, leaves
from tuiwatch.core.events import PoolStats
from tuiwatch.core.tasks import Changes
from tuiwatch.executor.backends.base import Backend
from tuiwatch.executor.limits import CLEAR_LIMIT_S
from tuiwatch.executor.order import Order
from tuiwatch.executor.result import TrialResult
from tuiwatch.executor.session import Shared
from tuiwatch.executor.slot import STARTING, Slot
from tuiwatch.executor.submission import Submission
from tuiwatch.jobs.leases import Wait


class Pool:
    """`async with pool.running(): ...`. Leaving the block stops whatever still runs."""

    def __init__(self, backend: Backend, bus: Bus, shared: Shared) -> None:
        self.bus = bus
        self.shared = shared
        self.changes = Changes()
        self.problem: str | None = None
        """Why it cannot go on, once every slot has given up."""
        self.wait: Wait | None = None
        """What a worker was last kept waiting by."""
        self._backend = backend
        self._slots: list[Slot] = []
        self._queue: deque[Submission] = deque()
        self._ended: Counter[str] = Counter()
        self.accepting = True
        self._shutting_down = False
        self._serving = anyio.CancelScope()

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[Self]:
        try:
            size = await self._backend.open()
            self._slots = [Slot(index, self, self._backend) for index in range(size)]
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._serve)
                try:
                    yield self
                finally:
                    self._refuse_and_cancel()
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
            completed=self._ended["complete"] + self._ended["pruned"],
            failed=self._ended["failed"],
            cancelled=self._ended["cancelled"],
            workers=tuple(slot.stats for slot in self._slots),
        )

    @property
    def devices(self) -> tuple[str, ...]:
        """The ids of this machine's GPUs that the workers have."""
        return tuple(dict.fromkeys(device for slot in self._slots for device in slot.devices))

    @property
    def has_vacancy(self) -> bool:
        """Whether a trial that was submitted now would start at once."""
        idle = [slot for slot in self._slots if not (slot.stats.busy or slot.stats.waiting)]
        return len(idle) > len(self._queue)

    @property
    def settled(self) -> bool:
        """Whether each worker is up, or else waits for something."""
        return all(slot.stats.waiting != STARTING for slot in self._slots)

    @property
    def may_have_work(self) -> bool:
        return self.accepting or bool(self._queue)

    def submit(self, order: Order) -> Submission:
        if not self.accepting:
            raise TuiwatchError(self.problem or "The executor is shut down, and takes no trials.")
        self._queue.append(trial := Submission(order, self.bus, self.shared.variables))
        self.changes.notify()
        return trial

    def close(self) -> None:
        """Take no more trials. Workers leave, and free their GPUs, as the queue runs out."""
        self.accepting = False
        self.changes.notify()

    async def shutdown(self, wait_s: float, grace_s: float) -> None:
        """Let running trials go on for `wait_s`. Then stop them, with `grace_s` to end."""
        self._refuse_and_cancel()
        with anyio.move_on_after(wait_s):
            await self._until_workers_have_left()
        self.shared.stop_grace_s = grace_s
        with anyio.move_on_after(grace_s + 2 * CLEAR_LIMIT_S):
            await self._until_workers_have_left()
        self._serving.cancel()
        await self.changes.until(lambda: all(slot.retired for slot in self._slots))

    # What follows is for the slots.

    async def take(self) -> Submission | None:
        """The next trial; None if there will be no more."""
        await self.changes.until(lambda: self._queue or not self.accepting)
        return self._queue.popleft() if self._queue else None

    def put_back(self, trial: Submission) -> None:
        self._queue.appendleft(trial)
        if self._shutting_down:
            self._refuse_and_cancel()
        self.changes.notify()

    def finish(self, trial: Submission, result: TrialResult, exit_code: int | None = None) -> None:
        self._ended[result.state] += 1
        trial.finish(result, exit_code)
        self.changes.notify()

    def slot_retired(self) -> None:
        problems = [slot.problem for slot in self._slots if slot.problem]
        if problems and all(slot.retired for slot in self._slots):
            self.problem, self.accepting = problems[0], False
            while self._queue:
                trial = self._queue.popleft()
                self.finish(trial, trial.result("failed", "crash", self.problem))
        self.changes.notify()

    async def _until_workers_have_left(self) -> None:
        await self.changes.until(lambda: not any(slot.has_worker for slot in self._slots))

    async def _serve(self) -> None:
        try:
            with self._serving:
                async with anyio.create_task_group() as tasks:
                    for slot in self._slots:
                        tasks.start_soon(slot.serve)
        finally:
            self._refuse_and_cancel()

    def _refuse_and_cancel(self) -> None:
        self._shutting_down = True
        self.close()
        while self._queue:
            trial = self._queue.popleft()
            self.finish(trial, trial.result("cancelled", "shutdown", "the executor shut down"))
