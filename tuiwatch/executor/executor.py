"""`TrialExecutor`, the public interface to the pool of workers."""

import contextlib
import itertools
import json
import os
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from tuiwatch.core.bus import Bus
from tuiwatch.core.control import DEFAULT_GRACE_S
from tuiwatch.core.errors import TuiwatchError, UsageError
from tuiwatch.core.events import PoolStats
from tuiwatch.core.faults import ignoring
from tuiwatch.core.runs import RUN_VARIABLE, default_name
from tuiwatch.core.units import parse_duration
from tuiwatch.executor import names, templates
from tuiwatch.executor.backends import choose_backend
from tuiwatch.executor.backends.base import ResourceRequest, WorkerSettings
from tuiwatch.executor.limits import DEFAULT_LINGER_S, DEFAULT_TIMEOUT_S, SHUTDOWN_GRACE_S
from tuiwatch.executor.pool import Pool
from tuiwatch.executor.result import TrialResult
from tuiwatch.executor.trial_spec import TrialSpec
from tuiwatch.executor.worker_client import SharedState, to_json

Function = str | Callable[..., Any]


class TrialExecutor:
    """Runs trials on warm worker processes: one for each visible GPU, or one on the CPU.

        async with TrialExecutor() as executor:
            result = await executor.submit("train:objective", {"lr": 1e-3})

    `timeout` is each trial's time limit, in seconds or as `"30m"`. A trial that is stopped has
    `grace` from TERM to KILL, and a trial's children have `linger` to finish after it. A trial that
    runs out of memory is tried again with its `oom_parameter` halved, down to `oom_floor`. Trials
    read `variables`, and their events go to `bus`. With `ray`, an address, the workers run on that
    cluster.
    """

    def __init__(
        self,
        workers: int | None = None,
        *,
        gpus_per_trial: int | None = None,
        trials_per_gpu: int | None = None,
        timeout: float | str = DEFAULT_TIMEOUT_S,
        oom_parameter: str = "batch_size",
        oom_floor: int = 1,
        variables: Mapping[str, Any] | None = None,
        bus: Bus | None = None,
        ray: str | None = None,
        grace: float | str = DEFAULT_GRACE_S,
        linger: float | str = DEFAULT_LINGER_S,
    ) -> None:
        if oom_floor < 1:
            raise UsageError(f"`oom_floor` must be at least 1; it is {oom_floor!r}.")
        self._resources = ResourceRequest(
            workers=workers, gpus_per_trial=gpus_per_trial, trials_per_gpu=trials_per_gpu
        )
        self._timeout_s = _seconds(timeout, "timeout")
        self._oom_parameter, self._oom_floor = oom_parameter, oom_floor
        self._bus = bus or Bus()
        self._ray = ray
        self._settings = WorkerSettings(
            grace_s=_seconds(grace, "grace"), linger_s=_seconds(linger, "linger")
        )
        self._shared = SharedState()
        self._numbers = itertools.count()
        self._stack = contextlib.AsyncExitStack()
        self._pool: Pool | None = None
        self.sync_variables(variables or {})

    async def __aenter__(self) -> Self:
        """Returns once each worker is up, or in the queue for its GPU."""
        if self._pool:
            raise TuiwatchError("An executor can be started only once.")
        if names.is_importing():
            raise TuiwatchError(
                "Importing the model started another executor.",
                hint='Put that code under `if __name__ == "__main__":`.',
            )
        # Workers get the folder and the import path as they are now, not as at the construction.
        self._settings = WorkerSettings(
            grace_s=self._settings.grace_s, linger_s=self._settings.linger_s
        )
        backend = choose_backend(default_name(sys.argv), self._ray, self._resources, self._settings)
        async with contextlib.AsyncExitStack() as stack:
            pool = await stack.enter_async_context(Pool(backend, self._bus, self._shared).running())
            await pool.changes.until(lambda: pool.settled)
            if pool.problem:
                raise TuiwatchError(pool.problem)
            self._pool, self._stack = pool, stack.pop_all()
        return self

    async def __aexit__(self, kind: Any, error: BaseException | None, traceback: Any) -> bool:
        """Shuts down. After an error or Ctrl-C, running trials are stopped at once."""
        if error is not None:
            return bool(await self._stack.__aexit__(kind, error, traceback))
        async with self._stack:
            await self.shutdown()
        return False

    def submit(
        self,
        model: Function | Sequence[str],
        params: Mapping[str, Any] | None = None,
        *,
        setup: Function | None = None,
        data: str | os.PathLike[str] | None = None,
        use_gpu: bool = True,
        metric: str | None = None,
        scope: str | None = None,
        timeout: float | str | None = None,
        name: str | None = None,
    ) -> Awaitable[TrialResult]:
        """Queue a trial, and return at once with something to await for its result.

        `model` is a function that takes a `Trial`, its name as `module:function`, or a command as
        a list with `{name}` for each parameter and `{trial}` for the trial's number. `setup` is
        called with `data` once in each worker, and what it returns is `trial.data`. The objective
        is what the model returns, or else the last value of `metric`.
        """
        plain = json.loads(to_json(dict(params or {}), "parameters"))
        try:
            model, label, command = _identify(model)
            written = (*command, scope or "")
            for template in written:
                templates.fill(template, self._shared.variables | plain, trial_number=0)
        except ValueError as error:
            raise UsageError(f"Cannot submit this trial: {error}.") from error
        # A trial that has its own name takes a number only if it has a use for one.
        is_numbered = not name or any(templates.TRIAL in templates.names_in(t) for t in written)
        number = next(self._numbers) if is_numbered else 0
        spec = TrialSpec(
            name=name or f"{label}/{number}",
            number=number,
            model=model,
            command=command,
            params=plain,
            cwd=self._settings.cwd,
            setup=None if setup is None else names.name_of(setup),
            data=None if data is None else os.fspath(data),
            use_gpu=use_gpu,
            metric=metric,
            scope=scope,
            timeout_s=self._timeout_s if timeout is None else _seconds(timeout, "timeout"),
            oom_parameter=self._oom_parameter,
            oom_floor=self._oom_floor,
            parent=Path(os.environ.get(RUN_VARIABLE, "")).name or None,
        )
        return self._started().submit(spec)

    def sync_variables(self, variables: Mapping[str, Any]) -> None:
        """Add to what trials read as `trial.variables`, the running ones too."""
        self._shared.variables |= json.loads(to_json(dict(variables), "variables"))

    @property
    def stats(self) -> PoolStats:
        """The pool's counts and each worker's, as they are now."""
        return self._started().stats

    async def shutdown(self, grace: float = SHUTDOWN_GRACE_S) -> None:
        """Refuse new trials and cancel queued ones; stop running ones after `grace` seconds."""
        if self._pool:
            await self._pool.shutdown(grace, self._settings.grace_s)

    def _started(self) -> Pool:
        if self._pool is None:
            raise TuiwatchError(
                "The executor has not been started.",
                hint="Use it as: async with TrialExecutor() as executor: ...",
            )
        return self._pool


def _identify(model: Function | Sequence[str]) -> tuple[str, str, tuple[str, ...]]:
    """The model's name, the label of its trials, and its command if any. Raises ValueError."""
    if isinstance(model, str) or callable(model):
        name = names.name_of(model)
        return name, names.split(name)[1], ()
    if not (command := tuple(map(os.fspath, model))):
        raise ValueError("the command is empty")
    program = Path(next((word for word in command if word.endswith(".py")), command[0])).stem
    return program, program, command


def _seconds(duration: float | str, setting: str) -> float:
    with ignoring(ValueError):
        if (seconds := parse_duration(duration) if isinstance(duration, str) else duration) > 0:
            return seconds
    raise UsageError(f"`{setting}` must be above 0, in seconds or as '30m'; it is {duration!r}.")
