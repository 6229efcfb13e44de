"""A run's series from every source, and the choice of which to show."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter, itemgetter

from tuiwatch.core.events import Metric, Retraction
from tuiwatch.core.events.blocks import MetricBlock
from tuiwatch.core.events.metrics import Origin
from tuiwatch.core.events.summaries import SeriesSummary
from tuiwatch.state.names import canonical, describe, is_evaluation, prominence
from tuiwatch.state.series import UNKNOWN, Series

PRECEDENCE: tuple[Origin, ...] = ("log", "file", "console")
_LONGEST_LAG_S = 120.0
_BULK_THRESHOLD = 6
"""From this many events with the same metric names, adding whole columns is faster."""


class Curves:
    """Keeps series by source, since a script may log, write and print the same metric."""

    def __init__(self, keep_points: int | None = None) -> None:
        self.keep_points = keep_points
        self._by_source: dict[Origin, dict[str, Series]] = {source: {} for source in PRECEDENCE}
        self.file_lags = False
        self._precedence = PRECEDENCE
        self._shown: dict[str, Series] | None = None
        self._by_prominence: list[Series] | None = None

    @property
    def shown(self) -> dict[str, Series]:
        """One series per metric: from `log()` if possible, else a file, else the console."""
        if self._shown is None:
            self._shown, taken = {}, set[str]()
            for by_name in map(self._by_source.__getitem__, self._precedence):
                self._shown |= {n: s for n, s in by_name.items() if canonical(n) not in taken}
                taken.update(map(canonical, by_name))
                # A printed table shows `rollout/reward` as just `reward`, so hide that name too.
                taken.update(
                    canonical(n.partition("/")[2]) for n in by_name if not is_evaluation(n)
                )
        return self._shown

    @property
    def by_prominence(self) -> list[Series]:
        """The shown series, the most important first."""
        if self._by_prominence is None:
            self._by_prominence = sorted(self.shown.values(), key=lambda s: prominence(s.name))
        return self._by_prominence

    def find(self, name: str) -> Series | None:
        """The shown series with this name, or else with an equivalent name."""
        if series := self.shown.get(name):
            return series
        shown = self.shown.values()
        same_name = (s for s in shown if canonical(s.name) == canonical(name))
        same_meaning = (s for s in shown if describe(s.name) == describe(name))
        return next(same_name, None) or next(same_meaning, None)

    def is_shown(self, name: str, source: Origin) -> bool:
        series = self.shown.get(name)
        return series is not None and series is self._by_source[source].get(name)

    def shown_by_source(self) -> Iterator[tuple[Origin, Series]]:
        for source, by_name in self._by_source.items():
            yield from ((source, s) for name, s in by_name.items() if self.is_shown(name, source))

    def has_series_from(self, source: Origin) -> bool:
        return bool(self._by_source[source])

    def last_step(self, source: Origin) -> int | None:
        """The highest step among the source's points of the newest attempt."""
        all_series = self._by_source[source].values()
        known = (
            step for s in all_series for step in s.steps[s.newest_attempt_start :] if step >= 0
        )
        last = max(known, default=None)
        return None if last is None else int(last)

    def add(self, metrics: Sequence[Metric]) -> None:
        """Add the points of `metrics`, which must all have the same source."""
        by_name = self._by_source[metrics[0].source]
        end = 0
        for names, group in groupby(map(tuple, map(attrgetter("values"), metrics))):
            events = metrics[end : (end := end + len(list(group)))]
            columns = [by_name.get(name) or self._create(by_name, name) for name in names]
            if len(events) >= _BULK_THRESHOLD:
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
        if self.file_lags and metrics[0].source == "console":
            self._prefer_what_is_printed(metrics[-1].time)

    def add_block(self, block: MetricBlock) -> None:
        by_name = self._by_source[block.source]
        for name, column in block.columns.items():
            series = by_name.get(name) or self._create(by_name, name)
            series.steps += column.steps
            series.times += column.times
            series.values += column.values
            if self.keep_points:
                series.forget_beyond(self.keep_points)
        if self.file_lags and block.source == "console":
            self._prefer_what_is_printed(block.times[-1])

    def restore(self, summaries: Iterable[SeriesSummary]) -> None:
        self._shown = self._by_prominence = None
        for summary in summaries:
            self._by_source[summary.source][summary.name] = Series.from_summary(summary)

    def begin_attempt(self, *, starts_over: bool) -> None:
        for by_name in self._by_source.values():
            for series in by_name.values():
                series.later_attempts.append((len(series), starts_over))

    def restart(self, source: Origin) -> None:
        for series in self._by_source[source].values():
            series.restart()

    def retract(self, event: Retraction) -> None:
        by_name = self._by_source[event.source]
        for name in [name for name in by_name if event.name in (None, name)]:
            by_name[name].retract(event.from_step)
            if not by_name[name]:
                del by_name[name]
                self._shown = self._by_prominence = None

    def _prefer_what_is_printed(self, printed_at: float | None) -> None:
        """From the moment when the file proves to be far behind the output."""
        if printed_at is None or self._precedence != PRECEDENCE:
            return
        latest = (series.times[-1] for series in self._by_source["file"].values())
        if printed_at - max(latest, default=printed_at) > _LONGEST_LAG_S:
            self._precedence = "log", "console", "file"
            self._shown = self._by_prominence = None

    def _create(self, by_name: dict[str, Series], name: str) -> Series:
        self._shown = self._by_prominence = None
        by_name[name] = Series(name)
        return by_name[name]


def _extend(columns: list[Series], events: Sequence[Metric]) -> None:
    steps = array("d", [UNKNOWN if event.step is None else event.step for event in events])
    times = array("d", [UNKNOWN if event.time is None else event.time for event in events])
    rows = [event.values for event in events]
    for series in columns:
        series.steps += steps
        series.times += times
        series.values.fromlist(list(map(itemgetter(series.name), rows)))
