"""Notices when a later event file of a folder goes back to steps that an earlier one has passed."""

import math
from collections.abc import Iterator
from pathlib import Path

from tuiwatch.core.events import Event, Metric, Restarted, Retraction
from tuiwatch.core.events.blocks import MetricBlock

_EVENTS_LOOKED_AT = 256
"""At each end of a file. They hold its frequent series."""


class FileRestarts:
    def __init__(self, run: str) -> None:
        self._run = run
        self._ends: dict[str, tuple[Path, float, float]] = {}
        """For each series: the file, the step and the time of its newest point."""

    def mark(self, path: Path, events: list[Event]) -> list[Event]:
        """`events` of this file, with a `Restarted` before them if they begin a new attempt."""
        for event in events[:_EVENTS_LOOKED_AT]:
            if type(event) is Retraction:  # The file says itself where it resumes.
                self._ends.clear()
            elif time := self._time_of_going_back(path, event):
                self._ends.clear()
                events = [Restarted(run=self._run, time=time, source="file"), *events]
                break
        for event in events[-_EVENTS_LOOKED_AT:]:
            for name, step, time in _points_at(event, -1):
                if step is not None:
                    self._ends[name] = path, step, time
        return events

    def _time_of_going_back(self, path: Path, event: Event) -> float | None:
        """Files that overlap in time are those of several ranks."""
        for name, step, time in _points_at(event, 0):
            file, last_step, last_time = self._ends.get(name, (path, 0, 0))
            if file != path and (step or 0) < last_step and time > last_time + 1:
                return time
        return None


def _points_at(event: Event, end: int) -> Iterator[tuple[str, float | None, float]]:
    """The name, step and time of each series' first point in the event, or with -1 its last."""
    if type(event) is Metric:
        yield from ((name, event.step, event.time or 0.0) for name in event.values)
    elif type(event) is MetricBlock:
        for name, (steps, times, _) in event.columns.items():
            yield name, steps[end], 0.0 if math.isnan(times[end]) else times[end]
