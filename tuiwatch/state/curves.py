"""A run's series from every source, and which of them are shown."""

from array import array
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter, itemgetter

from tuiwatch.core.events import Metric, Retraction
from tuiwatch.core.events.metrics import Origin
from tuiwatch.state.names import canonical, describe, is_evaluation, prominence
from tuiwatch.state.series import UNKNOWN, Series

PRECEDENCE: tuple[Origin, ...] = ("log", "file", "console")
_BULK = 6
"""From this many like events on, whole columns are quicker than single points."""


class Curves:
    def __init__(self, keep_points: int | None = None) -> None:
        self.keep_points = keep_points
        self._by_source: dict[Origin, dict[str, Series]] = {source: {} for source in PRECEDENCE}
        self._shown: dict[str, Series] | None = None
        self._leading: list[Series] | None = None

    @property
    def shown(self) -> dict[str, Series]:
        """One curve for each quantity: the logged one, else a file's, else the printed one."""
        if self._shown is None:
            self._shown, taken = {}, set[str]()
            for named in self._by_source.values():
                self._shown |= {n: s for n, s in named.items() if canonical(n) not in taken}
                taken.update(map(canonical, named))
                # A printed table gives `rollout/reward` as `reward`, under a heading.
                taken.update(canonical(n.partition("/")[2]) for n in named if not is_evaluation(n))
        return self._shown

    @property
    def leading(self) -> list[Series]:
        """The shown curves, the most telling first."""
        if self._leading is None:
            self._leading = sorted(self.shown.values(), key=lambda s: prominence(s.name))
        return self._leading

    def find(self, name: str) -> Series | None:
        """The shown curve with this name, or else with one that means the same."""
        shown = self.shown.values()
        respelled = (s for s in shown if canonical(s.name) == canonical(name))
        reworded = (s for s in shown if describe(s.name) == describe(name))
        return self.shown.get(name) or next(respelled, None) or next(reworded, None)

    def is_shown(self, name: str, source: Origin) -> bool:
        series = self.shown.get(name)
        return series is not None and series is self._by_source[source].get(name)

    def last_step(self, source: Origin) -> int | None:
        known = (step for s in self._by_source[source].values() for step in s.steps if step >= 0)
        last = max(known, default=None)
        return None if last is None else int(last)

    def add(self, metrics: Sequence[Metric]) -> None:
        """Add the points of events that all have one source."""
        named = self._by_source[metrics[0].source]
        end = 0
        for names, alike in groupby(map(tuple, map(attrgetter("values"), metrics))):
            events = metrics[end : (end := end + len(list(alike)))]
            columns = [named.get(name) or self._create(named, name) for name in names]
            if len(events) >= _BULK:
                _extend(columns, events)
            else:
                for event in events:
                    step = UNKNOWN if event.step is None else event.step
                    time = UNKNOWN if event.time is None else event.time
                    for series, value in zip(columns, event.values.values(), strict=True):
                        series.append(step, time, value)
            if self.keep_points:
                for series in columns:
                    series.forget_beyond(self.keep_points)

    def retract(self, event: Retraction) -> None:
        named = self._by_source[event.source]
        for name in [name for name in named if event.name in (None, name)]:
            named[name].retract(event.from_step)
            if not named[name]:
                del named[name]
                self._shown = self._leading = None

    def _create(self, named: dict[str, Series], name: str) -> Series:
        self._shown = self._leading = None
        named[name] = Series(name)
        return named[name]


def _extend(columns: list[Series], events: Sequence[Metric]) -> None:
    steps = array("d", [UNKNOWN if event.step is None else event.step for event in events])
    times = array("d", [UNKNOWN if event.time is None else event.time for event in events])
    rows = [event.values for event in events]
    for series in columns:
        series.steps += steps
        series.times += times
        series.values.fromlist(list(map(itemgetter(series.name), rows)))
