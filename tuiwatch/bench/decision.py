"""Decides whether to train here or to rent a GPU, and explains why."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec

from tuiwatch.core.units import format_hours, format_usd

Recommendation = Literal["local_gpu", "cloud_gpu", "either"]


class Policy(msgspec.Struct, frozen=True, kw_only=True):
    """The thresholds and prices that the decision uses."""

    local_below_hours: float = 24.0
    cloud_above_hours: float = 48.0
    electricity_usd_per_kwh: float = 0.15
    fallback_power_watts: float = 150.0
    cloud_usd_per_hour: float = 0.526
    cloud_speedup: float = 1.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Forecast:
    """What a benchmark expects of the full run."""

    hours: float
    margin_hours: float | None = 0.0
    """Half the width of the 95% range; None if too little was timed to give one."""
    power_watts: float | None = None
    on_cpu: bool = False
    instabilities: Sequence[str] = ()
    """The ways in which training was unstable, such as `diverging loss`."""
    caveats: Sequence[str] = ()
    """Other reasons to doubt the estimate, as sentences."""


class Decision(msgspec.Struct, frozen=True, kw_only=True):
    recommendation: Recommendation
    rationale: str
    estimated_local_hours: float
    estimated_local_hours_range: tuple[float, float] | None
    estimated_cloud_hours: float
    estimated_cost_local_usd: float
    estimated_cost_cloud_usd: float
    measured_power_watts: float | None


def decide(forecast: Forecast, policy: Policy) -> Decision:
    hours, margin = forecast.hours, forecast.margin_hours
    span = None if margin is None else (max(hours - margin, 0.0), hours + margin)
    recommendation, verdict = _recommend(hours, policy)
    watts = forecast.power_watts or policy.fallback_power_watts
    local_usd = hours * watts / 1000 * policy.electricity_usd_per_kwh
    cloud_hours = hours / policy.cloud_speedup
    cloud_usd = cloud_hours * policy.cloud_usd_per_hour
    power = f"{'the measured' if forecast.power_watts else 'an assumed'} {watts:.0f} W"
    sentences = [
        f"The full run takes about {format_hours(hours)} here{_range_text(span)}, {verdict}.",
        *_close_call_warning(span, policy),
        *_warnings(forecast),
        f"It costs {format_usd(local_usd)} here at {power}, or {format_usd(cloud_usd)} rented.",
        _time_saved(hours, cloud_hours, policy),
    ]
    return Decision(
        recommendation=recommendation,
        rationale=" ".join(sentences),
        estimated_local_hours=hours,
        estimated_local_hours_range=span,
        estimated_cloud_hours=cloud_hours,
        estimated_cost_local_usd=local_usd,
        estimated_cost_cloud_usd=cloud_usd,
        measured_power_watts=forecast.power_watts,
    )


def _recommend(hours: float, policy: Policy) -> tuple[Recommendation, str]:
    low, high = policy.local_below_hours, policy.cloud_above_hours
    if hours < low:
        return "local_gpu", f"which is under {low:g} h: train here"
    if hours > high:
        return "cloud_gpu", f"which is over {high:g} h: rent"
    return "either", f"which is between {low:g} h and {high:g} h: either will do"


def _range_text(span: tuple[float, float] | None) -> str:
    if span is None:
        return " (too little was timed to give a range)"
    low, high = span
    return "" if low == high else f" (95% range {format_hours(low)} to {format_hours(high)})"


def _close_call_warning(span: tuple[float, float] | None, policy: Policy) -> list[str]:
    limits = sorted({policy.local_below_hours, policy.cloud_above_hours})
    crossed = [f"{limit:g} h" for limit in limits if span and span[0] < limit < span[1]]
    if not crossed:
        return []
    thresholds = " and ".join(crossed) + (" thresholds" if len(crossed) > 1 else " threshold")
    return [f"That range crosses the {thresholds}, so it is a close call: more --epochs narrow it."]


def _warnings(forecast: Forecast) -> list[str]:
    warnings = list(forecast.caveats)
    if forecast.instabilities:
        instabilities = "; ".join(forecast.instabilities)
        warnings.append(f"Training was unstable ({instabilities}): mend that before a long run.")
    if forecast.on_cpu:
        warnings.append("It ran on a CPU, so a GPU may be much faster.")
    return warnings


def _time_saved(hours: float, cloud_hours: float, policy: Policy) -> str:
    if policy.cloud_speedup == 1:
        return "Renting saves no time at equal speed; give --cloud-speedup for a faster GPU."
    change = "saves" if cloud_hours <= hours else "loses"
    return (
        f"At {policy.cloud_speedup:g} times the speed, renting takes {format_hours(cloud_hours)}"
        f" and {change} {format_hours(abs(hours - cloud_hours))}."
    )
