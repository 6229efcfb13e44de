"""One attempt at a trial on one worker: its time limit, control requests and pruning."""

import contextlib
import functools
import time
from dataclasses import dataclass

import anyio

from tuiwatch.core import codec, control
from tuiwatch.core.bus import Bus
from tuiwatch.core.events import TrialStatus
from tuiwatch.core.faults import ignoring
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.tasks import background_tasks
from tuiwatch.devices.usage import record_usage
from tuiwatch.executor import templates
from tuiwatch.executor.backends.base import WorkerDiedError
from tuiwatch.executor.limits import CLEAR_LIMIT_S, DEFAULT_TIMEOUT_S, format_limit
from tuiwatch.executor.protocol import Message, Request
from tuiwatch.executor.result import Cause, TrialState
from tuiwatch.executor.submission import Submission
from tuiwatch.executor.worker_client import WorkerClient, to_json
from tuiwatch.jobs.code.recording import recording_code

TICK_S = 0.05
USAGE_AFTER_S = 1.0
"""A shorter trial is over before its GPU has a reading to give."""


@dataclass(frozen=True, slots=True)
class EarlyEnd:
    """Why the executor ends a trial early."""

    state: TrialState
    cause: Cause | None = None
    error: str | None = None
    grace_s: float | None = None
    """Overrides the worker's grace period."""


class Attempt:
    """Runs a trial once. After `run`, `early_end` is set, or `result`, or both."""

    def __init__(
        self, trial: Submission, folder: RunFolder, client: WorkerClient, bus: Bus
    ) -> None:
        self.result: Message | None = None
        self.early_end: EarlyEnd | None = None
        self.worker_usable = False
        self.had_fresh_process = bool(trial.spec.command) or client.attempts == 0
        self._trial = trial
        self._spec = trial.spec
        self._folder = folder
        self._client = client
        self._bus = bus
        self._target: dict[str, object] = {"model": trial.spec.model, "trial_id": folder.id}
        self._started_at: float | None = None
        self._has_started = anyio.Event()
        self._paused = self._profiling = False
        self._cancel_scope = anyio.CancelScope()

    @property
    def duration_s(self) -> float:
        if self.result is not None:
            return float(self.result.duration_s)
        return 0.0 if self._started_at is None else time.monotonic() - self._started_at

    async def run(self) -> None:
        """Load the model and train. Raises WorkerDiedError if the worker dies."""
        with self._cancel_scope:
            async with background_tasks(
                self._enforce_limits,
                self._handle_requests,
                self._sync_shared_state,
                self._record_usage,
            ):
                if error := await self._client.load(self._spec):
                    self._end(EarlyEnd("failed", "load", error))
                    self.worker_usable = True
                else:
                    async with self._recording_code():
                        await self._train()
                    # A worker that gave no result has itself failed, and might do so again.
                    self.worker_usable = self.result is not None and not self.result.needs_restart

    def _recording_code(self) -> contextlib.AbstractAsyncContextManager[object]:
        """A command reads its files anew. A function has the code that its sweep recorded."""
        if not self._spec.command:
            return contextlib.nullcontext()
        return recording_code(self._trial.record, self._folder, self._trial.command, self._spec.cwd)

    async def _train(self) -> None:
        spec, request = self._spec, self._train_request()
        self._client.attempts += 1
        await self._client.sync()
        self._started_at = time.monotonic()
        reply = await self._client.worker.call(request, self._on_update)
        self._apply_reply(reply)
        if not reply.HasField("result"):
            self._end(EarlyEnd("failed", "error", reply.message))
            return
        if spec.objective != "last" and not reply.result.HasField("scored_by"):
            # A cluster's node may have an older tuiwatch, which scores by the last value.
            error = 'The tuiwatch on a node is too old for `objective = "best"`. Upgrade it.'
            self._end(EarlyEnd("failed", "load", error))
            return
        self.result = reply.result
        # Too late to prune this one, but later trials are compared with it.
        await spec.observer.should_prune(dict(reply.scores))

    def _train_request(self) -> Message:
        spec, params = self._spec, self._trial.params
        values = self._client.shared.variables | params
        scope = spec.data or spec.model
        if spec.scope:
            scope = templates.fill(spec.scope, values, spec.number)
        train = {
            "trial_id": self._folder.id,
            "model": spec.model,
            "hyperparameters": to_json(params, "parameters"),
            "data_source": spec.data,
            "use_gpu": spec.use_gpu,
            "folder": str(self._folder.path),
            "metric": spec.metric,
            "objective": spec.objective.upper(),
            "scope": scope,
            "command": self._trial.command,
            "patterns": spec.patterns,
            "grace_s": self._client.worker.settings.grace_s,
            "linger_s": self._client.worker.settings.linger_s,
        }
        return Request(train=train)

    async def _on_update(self, reply: Message) -> None:
        self._has_started.set()
        self._apply_reply(reply)
        if reply.scores and await self._spec.observer.should_prune(dict(reply.scores)):
            self._end(EarlyEnd("pruned"))

    def _apply_reply(self, reply: Message) -> None:
        events, _ = codec.decode(reply.events)
        self._bus.publish(*events)
        for event in events:
            if isinstance(event, TrialStatus):
                self._paused, self._profiling = event.state == "paused", event.profiling
        for failure in reply.failures:
            self._client.shared.failures.setdefault((failure.scope, failure.id), failure)

    def _end(self, early_end: EarlyEnd) -> None:
        self.early_end = self.early_end or early_end

    async def _enforce_limits(self) -> None:
        """Watch the time limits. Once the trial must end, stop it, or else give up on it."""
        loading_s = training_s = 0.0
        limit_s = self._spec.timeout_s
        while not self.early_end:
            before = time.monotonic()
            await anyio.sleep(TICK_S)
            if self._started_at is None:
                loading_s += time.monotonic() - before
            elif not self._paused:
                training_s += time.monotonic() - max(before, self._started_at)
            if (grace_s := self._client.shared.stop_grace_s) is not None:
                self._end(EarlyEnd("cancelled", "shutdown", "the executor shut down", grace_s))
            elif loading_s > (allowed_s := max(limit_s, DEFAULT_TIMEOUT_S)):
                error = f"{self._spec.model} did not load within {_limit(allowed_s)}"
                self._end(EarlyEnd("failed", "load", error))
            elif training_s > limit_s:
                self._end(
                    EarlyEnd("failed", "timeout", f"timed out: it ran past {_limit(limit_s)}")
                )
        if self._started_at is not None:
            grace_s = self.early_end.grace_s
            grace_s = self._client.worker.settings.grace_s if grace_s is None else grace_s
            with anyio.move_on_after(grace_s + CLEAR_LIMIT_S):
                await self._send_once_started(Request(clear=self._target | {"grace_s": grace_s}))
                await anyio.sleep_forever()
        self._cancel_scope.cancel()

    async def _handle_requests(self) -> None:
        """Act on the requests in the trial's control file."""
        seen = 0
        async for request in self._folder.control.requests():
            seen += 1
            if seen <= self._trial.requests_handled:
                continue
            self._trial.requests_handled = seen
            if request.ends:
                self._end(
                    EarlyEnd("cancelled", "stop", "stopped on request", chosen_grace_s(request))
                )
            elif request.action == "pause":
                await self._send_once_started(Request(stop=self._target))
            elif request.action == "resume":
                await self._send_once_started(Request(resume=self._target))
            elif request.action == "profile":
                self._profiling = not self._profiling
                profiling = {"target": self._target, "enabled": self._profiling}
                await self._send_once_started(Request(update_profiling=profiling))

    async def _sync_shared_state(self) -> None:
        await self._has_started.wait()
        while True:
            await anyio.sleep(TICK_S)
            with ignoring(WorkerDiedError):  # If it has really died, the `train` call says so.
                await self._client.sync()

    async def _record_usage(self) -> None:
        worker, own = self._client.worker, Bus()
        if not worker.pid:
            return
        await anyio.sleep(USAGE_AFTER_S)
        record = functools.partial(
            record_usage, own, self._folder.id, worker.pid, leased=worker.devices
        )
        with own.subscribe() as batches:
            async with background_tasks(record):
                async for batch in batches:
                    self._trial.record(*batch)

    async def _send_once_started(self, request: Message) -> None:
        await self._has_started.wait()
        with ignoring(WorkerDiedError):  # The pending `train` call reports the death.
            await self._client.worker.call(request)


def chosen_grace_s(request: control.Request) -> float | None:
    """The grace of a stop request, unless it was left at the default."""
    return None if request.grace_s == control.DEFAULT_GRACE_S else request.grace_s


def _limit(seconds: float) -> str:
    return f"the time limit of {format_limit(seconds)}, which `timeout` sets"
