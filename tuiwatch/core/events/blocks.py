"""Many points at once, as arrays."""

from array import array
from collections.abc import Iterable
from typing import NamedTuple

from tuiwatch.core.events.base import Event, RunEvent
from tuiwatch.core.events.metrics import Metric, Origin

LARGEST_STEP = 2**53
"""A float holds every whole number up to this."""


class Column(NamedTuple):
    """Points of one series. Columns may share their arrays, so nobody may change one."""

    steps: "array[float]"
    times: "array[float]"
    values: "array[float]"


class MetricBlock(RunEvent, frozen=True, kw_only=True, tag="block"):
    """Stands for consecutive `Metric` events, its rows. NaN is an unknown step, time or epoch.

    A source gives blocks only to a viewer that asks for them. They are never journalled.
    """

    source: Origin
    columns: dict[str, Column]
    steps: "array[float]"
    times: "array[float]"
    epochs: "array[float]"
    """These three have an entry for each row, but `epochs` is empty if no row has one."""
    total: int | None = None


def has_points(events: Iterable[Event]) -> bool:
    return any(type(event) is Metric or type(event) is MetricBlock for event in events)
