"""Points on curves, progress, and the marks that phases are made from."""

from typing import Literal

from tuiwatch.core.events.base import RunEvent

Origin = Literal["log", "file", "console"]


class Metric(RunEvent, frozen=True, kw_only=True, tag="metric"):
    """One point for each of `values`. The run's step rises to `step`."""

    values: dict[str, float]
    step: int | None = None
    total: int | None = None
    """The steps of the whole run, never of one epoch."""
    epoch: float | None = None
    source: Origin = "log"
    incidental: bool = False
    """Read from an evaluation's bar, or repeated in a training bar, so it ends no evaluation."""
    is_late: bool = False
    """Published when its line was read anew, after newer lines."""


class Progress(RunEvent, frozen=True, kw_only=True, tag="progress"):
    """Training stands at exactly `step` of `total`, even if that is less than before.

    A `step` of None withdraws the earlier progress. A step that rises ends an evaluation.
    """

    step: int | None
    total: int | None = None
    epoch: float | None = None
    source: Origin = "log"


class Retraction(RunEvent, frozen=True, kw_only=True, tag="retraction"):
    """Takes back a source's points at `from_step` or later (None: all of them).

    Without a `name` it covers every series of the source, and its progress and restarts too.
    """

    name: str | None = None
    from_step: int | None = None
    source: Origin = "log"


class Restarted(RunEvent, frozen=True, kw_only=True, tag="restarted"):
    """A source's counter went back: training resumed or began anew within the same log."""

    source: Origin = "log"


class PhaseMark(RunEvent, frozen=True, kw_only=True, tag="phase"):
    """The run entered `train`, `merge`, `export`, `compare`, or a phase of the user's."""

    name: str
    detail: str | None = None


class EvaluationMark(RunEvent, frozen=True, kw_only=True, tag="evaluation"):
    """An evaluation reached batch `step` of `total`."""

    step: int
    total: int | None = None


class EndMark(RunEvent, frozen=True, kw_only=True, tag="end"):
    """Training is over; the job may still be saving or evaluating."""

    step: int | None = None
    source: Origin = "log"


class OtherWorkSeen(RunEvent, frozen=True, kw_only=True, tag="other_work"):
    """The output shows work that keeps the next step waiting."""

    is_announced: bool = False
    """The output mentions saving, evaluating or the like."""
    has_advanced: bool = False
    """A count in the output has risen, as that of a progress bar does."""
