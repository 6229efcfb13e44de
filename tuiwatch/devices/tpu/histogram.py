"""Percentiles of libtpu's histograms."""

import math
from collections.abc import Sequence
from typing import Any

from tuiwatch.core.events import HloTiming

_QUANTILES = {"p50": 0.5, "p90": 0.9, "p95": 0.95, "p999": 0.999}


def timing(distribution: Any) -> HloTiming | None:
    """The mean and percentiles of a `Distribution` in `tpu_metrics.proto`. None if it is empty."""
    counts = list(distribution.bucket_counts)
    if distribution.count <= 0 and not any(counts):
        return None
    mean = distribution.mean if math.isfinite(distribution.mean) else None
    layout = distribution.buckets.exponential
    if not (layout.scale > 0 and layout.growth > 1 and any(counts) and min(counts) >= 0):
        return HloTiming(mean=mean)
    low, high = distribution.min, distribution.max
    if not 0 <= low <= high > 0:  # Not filled in.
        low, high = 0, math.inf
    values, at_least = {}, []
    for name, quantile in _QUANTILES.items():
        bucket, share = _locate(counts, quantile)
        try:
            value = _edge(layout, min(bucket, layout.finite_count + 1))
            if bucket > layout.finite_count:
                at_least.append(name)
            else:
                value += (_edge(layout, bucket + 1) - value) * share
        except OverflowError:
            return HloTiming(mean=mean)
        values[name] = min(max(value, low), high)
    return HloTiming(mean=mean, at_least=tuple(at_least), **values)


def _locate(counts: Sequence[int], quantile: float) -> tuple[int, float]:
    """The bucket that the quantile falls in, and how far into it."""
    rank, bucket = quantile * sum(counts), 0
    while rank > counts[bucket]:
        rank -= counts[bucket]
        bucket += 1
    return bucket, rank / counts[bucket]


def _edge(layout: Any, bucket: int) -> float:
    """A bucket's lower edge."""
    return float(layout.scale * layout.growth ** (bucket - 1)) if bucket else 0.0
