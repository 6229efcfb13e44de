"""Assesses whether training was stable, from its losses and gradient norms.

Each series is cut into a few parts, and their medians compared, so that a spike or an overflow
that loss scaling recovers from decides nothing.
"""

import math
import statistics
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import msgspec

GradientHealth = Literal["healthy", "exploding", "vanishing"]
LossTrend = Literal["converging", "stagnant", "diverging"]

MIN_POINTS = 3
PARTS = 5
DIVERGING_RISE = 0.25
CONVERGING_FALL = 0.02
"""The rise and the fall are shares of the first part's loss."""
EXPLODING_GROWTH = 10.0
LARGE_NORM = 10.0
HUGE_NORM = 1e4
VANISHING_SHRINKAGE = 1e-4
TINY_NORM = 1e-6


class Stability(msgspec.Struct, frozen=True, kw_only=True):
    """Means and spreads leave out non-finite values. A field is None without enough points."""

    is_stable: bool | None
    gradient_norm_mean: float | None
    gradient_norm_std: float | None
    loss_variance: float | None
    gradient_health: GradientHealth | None
    loss_trend: LossTrend | None

    @property
    def instabilities(self) -> list[str]:
        loss = ["diverging loss"] if self.loss_trend == "diverging" else []
        unhealthy = self.gradient_health in ("exploding", "vanishing")
        return [*loss, f"{self.gradient_health} gradients"] if unhealthy else loss


def assess_stability(
    losses: Sequence[float], gradient_norms: Sequence[float], *, loss_may_rise: bool = False
) -> Stability:
    """An agent's or an adversary's `loss_may_rise` as it learns, and a rise then has no verdict."""
    trend, health = _trend(losses, may_rise=loss_may_rise), _health(gradient_norms)
    stable = trend != "diverging" and health in (None, "healthy")
    norms, norm_variance = _finite(gradient_norms), _variance(gradient_norms)
    return Stability(
        is_stable=stable if trend or health else None,
        gradient_norm_mean=_mean(norms) if norms else None,
        gradient_norm_std=None if norm_variance is None else math.sqrt(norm_variance),
        loss_variance=_variance(losses),
        gradient_health=health,
        loss_trend=trend,
    )


def _trend(losses: Sequence[float], *, may_rise: bool) -> LossTrend | None:
    if not all(map(math.isfinite, losses[len(losses) // 2 :])):
        return "diverging"
    losses = _finite(losses)
    if len(losses) < MIN_POINTS:
        return None
    parts, noise = _part_medians(losses), _noise(losses)
    first, last = parts[0], parts[-1]
    if last - min(parts) > max(DIVERGING_RISE * abs(first), 4 * noise):
        return None if may_rise else "diverging"
    standard_error = noise / math.sqrt(len(losses) / len(parts))
    falling = first - last > max(CONVERGING_FALL * abs(first), 3 * standard_error)
    return "converging" if falling else "stagnant"


def _health(norms: Sequence[float]) -> GradientHealth | None:
    if len(norms) < MIN_POINTS:
        return None
    parts = _part_medians([norm if math.isfinite(norm) else math.inf for norm in norms])
    first, last = next(filter(math.isfinite, parts), 0.0), parts[-1]
    if last > HUGE_NORM or last > max(EXPLODING_GROWTH * first, LARGE_NORM):
        return "exploding"
    # Start-up norms can be enormous, and a fall from those is healthy.
    if last < max(VANISHING_SHRINKAGE * min(first, LARGE_NORM), TINY_NORM):
        return "vanishing"
    return "healthy"


def _part_medians(values: Sequence[float]) -> list[float]:
    count = min(max(len(values) // 3, MIN_POINTS), PARTS)
    edges = [round(part * len(values) / count) for part in range(count + 1)]
    return [statistics.median(values[start:end]) for start, end in pairwise(edges)]


def _noise(values: Sequence[float]) -> float:
    """An estimate of the points' standard deviation about their trend that ignores outliers."""
    changes = [after - before for before, after in pairwise(values)]
    usual = statistics.median(changes)
    deviation = statistics.median(abs(change - usual) for change in changes)
    return deviation / statistics.NormalDist().inv_cdf(0.75) / math.sqrt(2)


def _finite(values: Sequence[float]) -> list[float]:
    return list(filter(math.isfinite, values))


def _mean(values: Sequence[float]) -> float:
    return sum(value / len(values) for value in values)


def _variance(values: Sequence[float]) -> float | None:
    # By hand, because `statistics` raises where a diverging run's squares overflow.
    finite = _finite(values)
    if len(finite) < 2:
        return None
    mean = _mean(finite)
    return sum((value - mean) * (value - mean) for value in finite) / (len(finite) - 1)
