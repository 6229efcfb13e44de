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
from tuiwatch.executor.limits import DEFAULT_LINGER_S, MOST_WORKERS
from tuiwatch.executor.protocol import Message
from tuiwatch.jobs.leases import Wait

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
    """On this machine: the process that all of the worker's descend from."""

    @abstractmethod
    async def call(self, request: Message, on_update: OnUpdate | None = None) -> Message:
        """Returns the last reply, and hands over any before it. Raises WorkerDiedError."""

    @abstractmethod
    async def close(self, grace_s: float | None = None) -> None:
        """End the worker and all that it started: TERM, then KILL. Harmless to repeat."""


class Backend(ABC):
    """Starts workers. Each has an index, which its replacements keep."""

    @abstractmethod
    async def open(self) -> int:
        """How many workers there are to be. Raises if the demand can never be met."""

    @abstractmethod
    async def start(self, index: int, on_wait: OnWait) -> Worker:
        """Start one, once there is room for it. `on_wait` is told what that waits for."""

    @abstractmethod
    def retire(self, index: int) -> None:
        """This one will not be started again, so others may have its GPUs."""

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
    """What the user asked for. None leaves it to the hardware."""

    workers: int | None = None
    gpus_per_trial: int | None = None
    trials_per_gpu: int | None = None
    trials: int | None = None
    """How many there will be, if that is known: more workers would only hold GPUs."""

    def __post_init__(self) -> None:
        for name, least in ("workers", 1), ("gpus_per_trial", 0), ("trials_per_gpu", 1):
            value = getattr(self, name)
            if value is not None and not (type(value) is int and least <= value <= MOST_WORKERS):
                raise UsageError(
                    f"`{name}` must be at least {least}, and a whole number up to {MOST_WORKERS}; "
                    f"it is {value!r}."
                )

    def lay_out(self, gpus: int, where: str) -> Layout:
        """`where` completes "but there are only 2 GPUs ..."."""
        each = min(gpus, 1) if self.gpus_per_trial is None else self.gpus_per_trial
        if each > gpus:
            raise UsageError(
                f"`gpus_per_trial` is {each}, with {plural(gpus, 'GPU')} {where}.",
                hint="Lower it, or leave it out.",
            )
        if each == 0:
            return Layout(min(self.workers or 1, self.trials or MOST_WORKERS))
        shares, sharing = gpus // each, self.trials_per_gpu or 1
        workers = min(self.workers or shares * sharing, self.trials or MOST_WORKERS)
        if self.trials_per_gpu and workers > shares * sharing:
            raise UsageError(
                f"`workers` is {self.workers}, but `trials_per_gpu` leaves room for only "
                f"{shares * sharing} on the {plural(gpus, 'GPU')} {where}."
            )
        return Layout(workers, min(shares, math.ceil(workers / sharing)), each)
