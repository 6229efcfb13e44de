"""Sends models, variables and shared failures to one worker process, each only once."""

import json
from dataclasses import dataclass, field
from typing import Any

import anyio

from tuiwatch.core.errors import UsageError
from tuiwatch.core.faults import ignoring
from tuiwatch.executor import protocol
from tuiwatch.executor.backends.base import Worker, WorkerDiedError
from tuiwatch.executor.limits import CLEAR_LIMIT_S
from tuiwatch.executor.protocol import Message, Request
from tuiwatch.executor.trial_spec import TrialSpec


def to_json(values: dict[str, Any], what: str) -> bytes:
    try:
        return json.dumps(values, default=_plain).encode()
    except (TypeError, ValueError) as error:
        raise UsageError(f"The {what} must be plain data, as JSON holds: {error}.") from error


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):  # numpy's and torch's numbers.
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} is not")


@dataclass
class SharedState:
    """The state that all workers of a pool share."""

    variables: dict[str, Any] = field(default_factory=dict)
    failures: dict[tuple[str, str], Message] = field(default_factory=dict)
    """By scope and id, in the order of their first report."""
    stop_grace_s: float | None = None
    """Set once every running trial is to stop: how long each has to end by itself."""


class WorkerClient:
    def __init__(self, worker: Worker, shared: SharedState) -> None:
        self.worker = worker
        self.shared = shared
        self._variables_sent: dict[str, Any] = {}
        self._failures_sent = 0
        self.attempts = 0
        self._loaded: dict[str, tuple[str | None, str | None, bool]] = {}

    async def sync(self, *, ping: bool = False) -> None:
        """Send new variables and failures. With `ping`, always call, to check that it is alive."""
        if ping or self._variables_sent != self.shared.variables:
            variables = dict(self.shared.variables)
            encoded = to_json(variables, "variables")
            await self.worker.call(Request(sync_variables={"variables": encoded}))
            self._variables_sent = variables
        while self._failures_sent < len(self.shared.failures):
            failure = list(self.shared.failures.values())[self._failures_sent]
            await self.worker.call(Request(exception_notify=failure))
            self._failures_sent += 1

    async def load(self, spec: TrialSpec) -> str | None:
        """Have the worker load the trial's model. Returns the error message if that fails."""
        wanted = spec.setup, spec.data, spec.use_gpu
        if spec.command or self._loaded.get(spec.model) == wanted:
            return None
        if self._loaded.pop(spec.model, None):  # First, since two may not fit.
            await self.worker.call(Request(unload={"models": [spec.model]}))
        model = {
            "name": spec.model,
            "setup": spec.setup,
            "data_source": spec.data,
            "use_gpu": spec.use_gpu,
        }
        reply = await self.worker.call(Request(load={"models": [model]}))
        if reply.code != protocol.OK:
            return str(reply.message)
        self._loaded[spec.model] = wanted
        return None

    async def unload(self) -> None:
        """Unload all models, waiting briefly for their set-up data to close."""
        if self._loaded:
            with anyio.move_on_after(CLEAR_LIMIT_S), ignoring(WorkerDiedError):
                await self.worker.call(Request(unload={"models": list(self._loaded)}))
