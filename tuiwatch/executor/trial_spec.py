"""One trial, as it is asked for."""

from dataclasses import dataclass, field
from typing import Any

from tuiwatch.executor.limits import DEFAULT_TIMEOUT_S
from tuiwatch.executor.result import TrialResult


class TrialObserver:
    """Follows a trial on behalf of whoever ordered it. This one lets it be."""

    async def started(self, run: str) -> None:
        """The trial has a run, and is about to train."""

    async def should_prune(self, scores: dict[int, float]) -> bool:
        """Given the metric's new values, by their place among the trial's."""
        return False

    def retrying(self, reason: str) -> None:
        """An attempt failed, and there will be another."""

    async def finished(self, result: TrialResult) -> None:
        """Comes before the trial's journal says so: what it shows as finished is never lost."""


@dataclass(frozen=True, slots=True, kw_only=True)
class TrialSpec:
    name: str
    """The name of its run."""
    model: str
    """`module:function`; with a `command`, any name."""
    command: tuple[str, ...] = ()
    """With `{name}` for each parameter."""
    params: dict[str, Any] = field(default_factory=dict)
    cwd: str | None = None
    """The folder that the workers run in, for the trial's record."""
    setup: str | None = None
    data: str | None = None
    use_gpu: bool = True
    metric: str | None = None
    patterns: tuple[str, ...] = ()
    scope: str | None = None
    """By default the data source, or else the model."""
    timeout_s: float = DEFAULT_TIMEOUT_S
    oom_parameter: str = "batch_size"
    oom_floor: int = 1
    parent: str | None = None
    run: str | None = None
    """The run of an earlier, interrupted attempt, to carry on in."""
    observer: TrialObserver = field(default_factory=TrialObserver)
