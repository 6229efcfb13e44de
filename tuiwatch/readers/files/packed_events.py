"""A log's events so far, in a form that is small to store and quick to apply again."""

import math
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from operator import attrgetter, itemgetter
from typing import cast

from tuiwatch.core.events import EvaluationMark, Event, Metric, OtherWorkSeen, Progress
from tuiwatch.core.events.blocks import LARGEST_STEP, Column, MetricBlock

_UNPACKED_EVENTS = 256
"""The newest events stay as they are, since they decide the pace and the phase."""
_PACK_AT_POINTS = 100_000
_FEWEST_ROWS = 16
_THINNED_EVENTS = 1024
_SUPERSEDED = Progress, EvaluationMark, OtherWorkSeen
"""A progress bar gives one of these for each frame, and each outdates the one before."""


class PackedEvents:
    """Keeps every point, in blocks, and only some of the frames of progress bars."""

    def __init__(self, packed: Iterable[Event] = ()) -> None:
        self._packed = list(packed)
        self._newest: list[Event] = []
        self._new_points = 0

    def add(self, events: Sequence[Event]) -> None:
        self._newest += events
        self._new_points += sum(len(e.values) if type(e) is Metric else 1 for e in events)
        if self._new_points >= _PACK_AT_POINTS:
            self._pack()

    def all(self) -> list[Event]:
        self._pack()
        return self._packed + self._newest

    def _pack(self) -> None:
        older, self._newest = self._newest[:-_UNPACKED_EVENTS], self._newest[-_UNPACKED_EVENTS:]
        self._packed += _in_blocks(_thinned(older))
        self._new_points = 0


def _thinned(events: Iterable[Event]) -> Iterator[Event]:
    """Of the marks that outdate each other, keep the first and the last of each stretch."""
    for _, group in groupby(events, lambda event: isinstance(event, (Metric, *_SUPERSEDED))):
        alike = list(group)
        for start in range(0, len(alike), _THINNED_EVENTS):
            stretch = alike[start : start + _THINNED_EVENTS]
            marks = {at: e for at, e in enumerate(stretch) if isinstance(e, _SUPERSEDED)}
            kinds = [((type(e), getattr(e, "source", None)), at) for at, e in marks.items()]
            kept = {*dict(kinds).values(), *dict(reversed(kinds)).values()}
            yield from (e for at, e in enumerate(stretch) if at not in marks or at in kept)


def _in_blocks(events: Iterable[Event]) -> Iterator[Event]:
    for kind, same_type in groupby(events, type):
        if kind is not Metric:
            yield from same_type
            continue
        for _, group in groupby(cast(Iterable[Metric], same_type), attrgetter("run", "source")):
            metrics = list(group)
            counts = (abs(count or 0) for m in metrics for count in (m.step, m.total))
            if len(metrics) >= _FEWEST_ROWS and max(counts) < LARGEST_STEP:
                yield _block_of(metrics)
            else:
                yield from metrics


def _block_of(metrics: Sequence[Metric]) -> MetricBlock:
    steps, times, epochs = (
        array("d", [math.nan if n is None else n for n in map(attrgetter(field), metrics)])
        for field in ("step", "time", "epoch")
    )
    rows = [metric.values for metric in metrics]
    names = dict.fromkeys(chain.from_iterable(rows))
    if sum(map(len, rows)) == len(names) * len(rows):
        columns = {n: Column(steps, times, array("d", map(itemgetter(n), rows))) for n in names}
    else:
        columns = {name: Column(array("d"), array("d"), array("d")) for name in names}
        for step, time, row in zip(steps, times, rows, strict=True):
            for name, value in row.items():
                column = columns[name]
                column.steps.append(step)
                column.times.append(time)
                column.values.append(value)
    totals = (m.total for m in reversed(metrics) if m.total is not None and m.total >= 0)
    return MetricBlock(
        run=metrics[0].run,
        time=None,
        source=metrics[0].source,
        columns=columns,
        steps=steps,
        times=times,
        epochs=array("d") if all(map(math.isnan, epochs)) else epochs,
        total=next(totals, None),
    )
