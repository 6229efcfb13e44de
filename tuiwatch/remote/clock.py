"""Corrects another machine's times for the difference between its clock and this one's."""

import time
from array import array
from collections.abc import Sequence

from msgspec.structs import replace

from tuiwatch.core.events import DevicesSampled, Event, PodStatus, RunSummarised
from tuiwatch.core.events.blocks import MetricBlock
from tuiwatch.core.journal import shifted

SKEW_S = 2.0
"""A smaller difference between the clocks cannot be told from the link's delay."""


def clock_ahead_s(host_time: float) -> float:
    """How far the host's clock is ahead of this machine's; 0 if within `SKEW_S`."""
    return ahead if abs(ahead := host_time - time.time()) > SKEW_S else 0.0


def by_local_clock(event: Event, ahead_s: float) -> Event:
    """A host's event, with each of its times by this machine's clock.

    A process keeps its `started`, by which the host recognises it when it is to be signalled.
    """
    if not ahead_s:
        return event

    def one(moment: float | None) -> float | None:
        return None if moment is None else moment - ahead_s

    def each(moments: Sequence[float]) -> "array[float]":
        return array("d", [moment - ahead_s for moment in moments])

    match event:
        case MetricBlock():
            columns = {name: c._replace(times=each(c.times)) for name, c in event.columns.items()}
            event = replace(event, columns=columns, times=each(event.times))
        case RunSummarised():
            event = replace(
                event,
                series=tuple(replace(series, times=each(series.times)) for series in event.series),
                started_at=one(event.started_at),
                running_since=one(event.running_since),
                last_activity_at=one(event.last_activity_at),
            )
        case DevicesSampled():
            devices = (replace(device, read_at=one(device.read_at)) for device in event.devices)
            event = replace(event, devices=tuple(devices))
        case PodStatus():
            event = replace(event, deadline=one(event.deadline))
    return shifted(event, -ahead_s)
