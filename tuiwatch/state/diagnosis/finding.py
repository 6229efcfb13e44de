"""The answer to why a job is stuck or slow."""

from dataclasses import dataclass, field
from typing import Literal

from tuiwatch.state.diagnosis.activities import Activity

Verdict = Literal[
    "hung_rank",
    "slow_rank",
    "data",
    "checkpoint",
    "logging",
    "compile",
    "blocked",
    "compute",
    "unknown",
]


@dataclass(frozen=True, slots=True)
class Finding:
    verdict: Verdict
    summary: str
    """One sentence."""
    brief: str | None = None
    """A few words for a table row. None if it found no cause."""
    ranks: tuple[int, ...] = ()
    """The suspects."""
    where: str | None = None
    """The line to look at, as in `train.py:88`."""
    advice: tuple[str, ...] = ()
    shares: dict[Activity, float] = field(default_factory=dict)
    evidence: tuple[str, ...] = ()
    """Lines of text. Those that begin with a space belong to the one above."""
