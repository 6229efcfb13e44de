"""One place in the pool: it keeps a worker alive there, and runs trials on it one by one."""

from typing import Any

import anyio
import msgspec

from tuiwatch.core.bus import Bus
from tuiwatch.core.errors import TuiwatchError, describe
from tuiwatch.core.events import WorkerStats
from tuiwatch.core.runs import RunFolder
from tuiwatch.executor.attempt import Attempt, EarlyEnd
from tuiwatch.executor.backends.base import Backend, WorkerDiedError
from tuiwatch.executor.limits import MAX_CRASHES
from tuiwatch.executor.protocol import Message, TrainResult, optional
from tuiwatch.executor.queue import TrialQueue
from tuiwatch.executor.result import Cause, TrialResult
from tuiwatch.executor.submission import Submission
from tuiwatch.executor.worker_client import SharedState, WorkerClient
from tuiwatch.jobs.waits import Wait

STARTING = "starting"
_CAUSES: dict[int, Cause] = {
    TrainResult.OUT_OF_MEMORY: "out_of_memory",
    TrainResult.DIVERGED: "diverged",
    TrainResult.UNRECORDED: "unrecorded",
}


class Slot:
    def __init__(
        self, index: int, queue: TrialQueue, backend: Backend, bus: Bus, shared: SharedState
    ) -> None:
        self.stats = WorkerStats(index=index, waiting=STARTING)
        self.devices: tuple[str, ...] = ()
        self.has_worker = self.retired = False
        self.problem: str | None = None
        """Why the slot stopped running trials, if an error made it."""
        self.wait: Wait | None = None
        self._queue = queue
        self._bus = bus
        self._shared = shared
        self._backend = backend
        self._crashes = 0

    async def serve(self) -> None:
        """Run trials until the queue is finished, or this slot's workers keep crashing."""
        try:
            while self._queue.may_have_work:
                try:
                    await self._use_one_worker()
                except WorkerDiedError as death:
                    self._crashes += 1
                    if self._crashes == MAX_CRASHES:
                        self.problem = (
                            f"Worker {self.stats.index} crashed {MAX_CRASHES} times in a row; "
                            f"the last time, it {death}."
                        )
                        return
        except (OSError, TuiwatchError) as error:
            self.problem = describe(error)
        finally:
            self._backend.retire(self.stats.index)
            self.retired, self.devices = True, ()
            self._update(waiting="gave up" if self.problem else "finished")

    async def _use_one_worker(self) -> None:
        self._update(waiting=STARTING)
        worker = await self._backend.start(self.stats.index, self._on_wait)
        grace_s = None
        try:
            self.has_worker, self.devices = True, worker.devices
            self._update(waiting=None, gpu=worker.gpu, node=worker.node)
            client = WorkerClient(worker, self._shared)
            while trial := await self._queue.take():
                self._update(busy=True)
                if not await self._run_to_completion(trial, client):
                    grace_s = 0.0  # The trial has already had its grace period.
                    return
            await client.unload()
        finally:
            self.has_worker = False
            self._update(waiting=STARTING)
            await worker.close(grace_s)

    def _on_wait(self, wait: Wait) -> None:
        self.wait = wait
        self._update(waiting=wait.need)

    async def _run_to_completion(self, trial: Submission, client: WorkerClient) -> bool:
        """Finish the trial, or put it back in the queue. False if the worker must be replaced."""
        try:
            # A worker that died while idle is not this trial's fault.
            await client.sync(ping=True)
            folder = await trial.open()
        except BaseException:
            self._put_back(trial)
            raise
        self._update(trial=folder.id)
        while True:
            attempt = await self._attempt(trial, folder, client)
            if not self._retry_after_oom(trial, attempt):
                await self._finish(trial, _result(trial, attempt), attempt.result)
                return attempt.worker_usable
            if not attempt.worker_usable:
                self._put_back(trial)
                return False

    async def _attempt(self, trial: Submission, folder: RunFolder, client: WorkerClient) -> Attempt:
        attempt = Attempt(trial, folder, client, self._bus)
        trial.begin_attempt(client.worker.pid, client.worker.devices)
        try:
            try:
                await attempt.run()
            finally:
                trial.duration_s += attempt.duration_s
                self._update(training_time_s=self.stats.training_time_s + attempt.duration_s)
        except WorkerDiedError as death:
            if attempt.early_end:  # It was to end anyway.
                return attempt
            await self._crashed(trial, death)
            raise
        except BaseException:
            self._put_back(trial)  # The pool is closing, and cancels whatever it holds.
            raise
        self._crashes = 0
        return attempt

    async def _crashed(self, trial: Submission, death: WorkerDiedError) -> None:
        trial.crashes += 1
        if trial.crashes == 1:
            trial.retry(f"its worker {death}; trying once more")
            self._put_back(trial)
        else:
            error = f"its worker crashed twice; the second time, it {death}"
            await self._finish(trial, trial.result("failed", "crash", error))

    def _retry_after_oom(self, trial: Submission, attempt: Attempt) -> bool:
        if attempt.result is None or attempt.result.outcome != TrainResult.OUT_OF_MEMORY:
            return False
        self._update(out_of_memory=self.stats.out_of_memory + 1)
        if not attempt.early_end and not attempt.had_fresh_process:
            trial.retry("out of memory, perhaps after earlier trials; trying a fresh worker")
            return True
        name, floor = trial.spec.oom_parameter, trial.spec.oom_floor
        size = trial.params.get(name)
        if attempt.early_end or type(size) is not int or size <= floor:
            return False
        trial.params[name] = max(size // 2, floor)
        trial.retry(f"out of memory with {name} {size}; trying {trial.params[name]}")
        return True

    async def _finish(
        self, trial: Submission, result: TrialResult, message: Message = None
    ) -> None:
        try:
            with anyio.CancelScope(shield=True):
                await trial.spec.observer.finished(result)
        finally:
            self._update(
                busy=False,
                trial=None,
                completed=self.stats.completed + (result.state in ("complete", "pruned")),
                failed=self.stats.failed + (result.state == "failed"),
            )
            self._queue.finish(trial, result, optional(message, "exit_code") if message else None)

    def _put_back(self, trial: Submission) -> None:
        self._update(busy=False, trial=None, waiting=STARTING)
        self._queue.put_back(trial)

    def _update(self, **changes: Any) -> None:
        self.stats = msgspec.structs.replace(self.stats, **changes)
        self._queue.changes.notify()


def _result(trial: Submission, attempt: Attempt) -> TrialResult:
    message, early_end = attempt.result, attempt.early_end
    if message is None:
        assert early_end, "an attempt ends with one or the other"
        return trial.result(early_end.state, early_end.cause, early_end.error)
    if message.outcome == TrainResult.COMPLETE:  # Even if it was about to be ended.
        early_end = EarlyEnd("complete")
    elif early_end is None:
        early_end = EarlyEnd("failed", _CAUSES.get(message.outcome, "error"), message.error)
    return trial.result(
        early_end.state,
        early_end.cause,
        early_end.error,
        objective=optional(message, "objective"),
        training_loss=optional(message, "training_loss"),
        validation_metrics=dict(sorted(message.validation_metrics.items())),
    )
