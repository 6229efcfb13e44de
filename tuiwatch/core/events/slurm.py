"""What Slurm says of a job."""

import msgspec

from tuiwatch.core.events.base import RunEvent


class SlurmStatus(RunEvent, frozen=True, kw_only=True, tag="slurm"):
    """Its `time` is when Slurm was asked, and the durations count from then."""

    job_id: str
    """As `squeue` shows it: `41` or, for an array's task, `41_3`."""
    state: str
    """Slurm's own word, such as `PENDING` or `TIMEOUT`; `UNKNOWN` if it cannot tell."""
    reason: str | None = None
    nodes: str | None = None
    """In Slurm's short form, such as `gpu[01-03]`."""
    gpus: int | None = None
    time_left_s: float | None = None
    starts_in_s: float | None = None
    """Slurm's estimate, for a pending job."""
    tasks: dict[str, int] = msgspec.field(default_factory=dict)
    """For an array: how many of its tasks are in each state."""
    is_forgotten: bool = False
    """The job has ended, and nothing can tell how any more."""

    @property
    def expected_start(self) -> float | None:
        return None if self.starts_in_s is None else (self.time or 0.0) + self.starts_in_s

    def left_at(self, now: float) -> float | None:
        """How long a running job has until its limit."""
        if self.time_left_s is None or self.state != "RUNNING":
            return self.time_left_s
        return max(self.time_left_s - (now - (self.time or now)), 0.0)
