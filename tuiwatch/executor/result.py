"""How a trial ended."""

from dataclasses import dataclass, field
from typing import Any, Literal

TrialState = Literal["complete", "pruned", "failed", "cancelled"]
Cause = Literal[
    "error",
    "out_of_memory",
    "diverged",
    "timeout",
    "crash",
    "load",
    "stop",
    "shutdown",
    "unrecorded",
]


@dataclass(frozen=True, slots=True, kw_only=True)
class TrialResult:
    """What awaiting a submitted trial gives. A trial that failed has a result too."""

    id: str | None
    """The trial's run; None if it never started."""
    state: TrialState
    params: dict[str, Any]
    """As really used: after running out of memory, with the smaller batch size."""
    objective: float | None = None
    training_loss: float | None = None
    validation_metrics: dict[str, float] = field(default_factory=dict)
    duration_s: float = 0.0
    """The time spent training, over all attempts."""
    error: str | None = None
    cause: Cause | None = None
    """Why it failed or was cancelled."""

    @property
    def success(self) -> bool:
        return self.state == "complete"
