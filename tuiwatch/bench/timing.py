"""The mean, percentiles and confidence interval of a sample of durations."""

import math
import statistics
from collections.abc import Sequence

import msgspec

CONFIDENCE = 0.95


class Statistics(msgspec.Struct, frozen=True, kw_only=True):
    """In seconds, unless named otherwise. With only one duration, the spreads are None."""

    mean_seconds: float
    mean_ms: float
    std_dev_seconds: float | None
    std_dev_ms: float | None
    p50_median: float
    p95: float
    p99: float
    ci_lower: float | None
    ci_upper: float | None

    @property
    def margin_s(self) -> float | None:
        """Half the width of the confidence interval."""
        return None if self.ci_upper is None else self.ci_upper - self.mean_seconds


def summarize(seconds: Sequence[float], weights: Sequence[float] | None = None) -> Statistics:
    """`weights` are the number of steps behind each duration. They affect only the mean."""
    mean = statistics.fmean(seconds, weights)
    deviation = margin = None
    if len(seconds) > 1:
        deviation = statistics.stdev(seconds)
        margin = student_t(len(seconds) - 1) * deviation / math.sqrt(len(seconds))
    percentiles = (
        statistics.quantiles(seconds, n=100, method="inclusive") if deviation else [seconds[0]] * 99
    )
    return Statistics(
        mean_seconds=mean,
        mean_ms=mean * 1000,
        std_dev_seconds=deviation,
        std_dev_ms=None if deviation is None else deviation * 1000,
        p50_median=percentiles[49],
        p95=percentiles[94],
        p99=percentiles[98],
        ci_lower=None if margin is None else mean - margin,
        ci_upper=None if margin is None else mean + margin,
    )


def student_t(degrees: int) -> float:
    """The two-sided critical value of Student's t at `CONFIDENCE`, found without SciPy."""
    low, high = 0.0, math.pi / 2
    for _ in range(48):
        angle = (low + high) / 2
        low, high = (angle, high) if _mass_within(angle, degrees) < CONFIDENCE else (low, angle)
    return math.sqrt(degrees) * math.tan(low)


def _mass_within(angle: float, degrees: int) -> float:
    """P(|T| < sqrt(degrees) tan(angle)), which is a finite series for whole degrees."""
    odd = degrees % 2
    total, term = 0.0, math.cos(angle) ** odd
    for power in range(odd, degrees - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    total *= math.sin(angle)
    return (angle + total) * 2 / math.pi if odd else total
