"""What a benchmark concludes."""

from typing import Literal

from tuiwatch.core.events.base import RunEvent


class BenchDecision(RunEvent, frozen=True, kw_only=True, tag="decision"):
    """Whether to train here or rent."""

    recommendation: Literal["local_gpu", "cloud_gpu", "either"]
    rationale: str
    estimated_local_hours: float
    estimated_cost_local_usd: float
    estimated_cost_cloud_usd: float
    report: str | None = None
    """Where the JSON report was written."""
