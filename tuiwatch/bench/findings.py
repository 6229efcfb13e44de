"""What a runner hands to the coordinator."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tuiwatch.bench.report import DataInfo, GpuInfo, Results


class StoppedError(Exception):
    """The user stopped the benchmark."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Findings:
    results: dict[str, Results]
    gpu_info: GpuInfo
    hours: float
    margin_hours: float | None
    on_cpu: bool
    data_info: DataInfo | None = None
    caveats: Sequence[str] = ()
    assumptions: dict[str, float] = field(default_factory=dict)
