"""What the pool needs of a back end, and how workers are shared out among GPUs."""

import math
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from tuiwatch.core.control import DEFAULT_GRACE_S
from tuiwatch.core.errors import UsageError
from tuiwatch.core.text import plural
from tuiwatch.executor.limits import DEFAULT_LINGER_S, MAX_WORKERS
from tuiwatch.executor.protocol import Message
from tuiwatch.jobs.waits import Wait

OnUpdate = Callable[[Message], Awaitable[None]]
OnWait = Callable[[Wait], None]


class WorkerDiedError(Exception):
    """The worker is gone, or never came up. The message says how."""


class Worker(ABC):
    """The executor's end of one running worker."""

    gpu: str | None = None
    node: str | None = None
    """Its machine, in a cluster."""
    devices: tuple[str, ...] = ()
    """The ids of its GPUs, if they are this machine's."""
    settings: "WorkerSettings"
    pid: int | None = None
    """On this machine: the root of the worker's process tree."""

    @abstractmethod
    async def call(self, request: Message, on_update: OnUpdate | None = None) -> Message:
        """Returns the last reply; earlier ones go to `on_update`. Raises WorkerDiedError."""

    @abstractmethod
    async def close(self, grace_s: float | None = None) -> None:
        """End the worker and all that it started: TERM, then KILL. Harmless to repeat."""


class Backend(ABC):
    """Starts workers. Each has an index, which its replacements keep."""

    @abstractmethod
    async def open(self) -> int:
        """Returns the number of workers. Raises if the resource request can never be met."""

    @abstractmethod
    async def start(self, index: int, on_wait: OnWait) -> Worker:
        """Start a worker once its resources are free. `on_wait` gets each reason to wait."""

    @abstractmethod
    def retire(self, index: int) -> None:
        """Note that this worker will not be started again, so that its GPUs can be released."""

    @abstractmethod
    async def close(self) -> None: ...


@dataclass(frozen=True, slots=True)
class WorkerSettings:
    """Where workers find the user's code, and how long they wait for it to end."""

    cwd: str = field(default_factory=os.getcwd)
    import_path: tuple[str, ...] = field(default_factory=lambda: tuple(sys.path))
    grace_s: float = DEFAULT_GRACE_S
    linger_s: float = DEFAULT_LINGER_S


@dataclass(frozen=True, slots=True)
class Layout:
    """Worker `i` uses the GPUs of share `i % shares`."""

    workers: int
    shares: int = 0
    gpus_per_share: int = 0

    @property
    def workers_per_share(self) -> int:
        return math.ceil(self.workers / self.shares)


@dataclass(frozen=True, slots=True, kw_only=True)
class ResourceRequest:
    """The workers and GPUs that the user asked for. None is chosen to fit the hardware."""

    workers: int | None = None
    gpus_per_trial: int | None = None
    trials_per_gpu: int | None = None
    trials: int | None = None
    """The number of trials, if known: more workers would only hold GPUs."""

    def __post_init__(self) -> None:
        for name, least in ("workers", 1), ("gpus_per_trial", 0), ("trials_per_gpu", 1):
            value = getattr(self, name)
            if value is not None and not (type(value) is int and least <= value <= MAX_WORKERS):
                raise UsageError(
                    f"`{name}` must be at least {least}, and a whole number up to {MAX_WORKERS}; "
                    f"it is {value!r}."
                )

    def lay_out(self, gpus: int, where: str) -> Layout:
        """Share `gpus` GPUs among workers. `where` follows "2 GPUs" in error messages."""
        each = min(gpus, 1) if self.gpus_per_trial is None else self.gpus_per_trial
        if each > gpus:
            raise UsageError(
                f"`gpus_per_trial` is {each}, with {plural(gpus, 'GPU')} {where}.",
                hint="Lower it, or leave it out.",
            )
        if each == 0:
            return Layout(min(self.workers or 1, self.trials or MAX_WORKERS))
        shares, sharing = gpus // each, self.trials_per_gpu or 1
        workers = min(self.workers or shares * sharing, self.trials or MAX_WORKERS)
        if self.trials_per_gpu and workers > shares * sharing:
            raise UsageError(
                f"`workers` is {self.workers}, but `trials_per_gpu` leaves room for only "
                f"{shares * sharing} on the {plural(gpus, 'GPU')} {where}."
            )
        return Layout(workers, min(shares, math.ceil(workers / sharing)), each)
