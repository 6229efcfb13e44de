"""The executor's events about its workers and trials."""

from typing import Literal

from tuiwatch.core.events.base import Record, RunEvent


class WorkerStats(Record, frozen=True, kw_only=True):
    """One worker's state and counts."""

    index: int
    gpu: str | None = None
    """The ids of its devices, as in `CUDA_VISIBLE_DEVICES`; None for a CPU worker."""
    node: str | None = None
    """Its machine, in a cluster."""
    waiting: str | None = None
    """Why it takes no trial now, such as `waiting for 1 GPU` or `starting`."""
    busy: bool = False
    trial: str | None = None
    """The run id of the trial that it is on."""
    completed: int = 0
    failed: int = 0
    out_of_memory: int = 0
    """Out-of-memory errors, including those after which a smaller batch fitted."""
    training_time_s: float = 0.0


class PoolStats(Record, frozen=True, kw_only=True):
    """The trial counts of the whole pool, and each worker's stats."""

    size: int
    queued: int = 0
    active: int = 0
    completed: int = 0
    """Pruned trials included."""
    failed: int = 0
    cancelled: int = 0
    workers: tuple[WorkerStats, ...] = ()


class SweepStatus(RunEvent, frozen=True, kw_only=True, tag="sweep"):
    """A sweep's goal, and its pool now."""

    metric: str
    direction: Literal["minimize", "maximize"]
    pool: PoolStats
    waiting: int = 0
    """Trials that have yet to start, whether or not they are in the pool's queue."""


class TrialStatus(RunEvent, frozen=True, kw_only=True, tag="trial"):
    """A trial's state. `run` is the id of the trial's run, not of its sweep."""

    state: Literal["running", "paused", "complete", "pruned", "failed", "cancelled"]
    objective: float | None = None
    error: str | None = None
    profiling: bool = False


class Operator(Record, frozen=True, kw_only=True):
    """One operator's share of a profile."""

    name: str
    calls: int
    cpu_time_us: float
    device_time_us: float | None = None


class ProfileCaptured(RunEvent, frozen=True, kw_only=True, tag="profile"):
    """A profile was written, with these as its costliest operators."""

    path: str
    operators: tuple[Operator, ...] = ()
