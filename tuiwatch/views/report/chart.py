"""What the chart of one metric shows, before it is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from tuiwatch.state.attempts import AttemptLines, lines_of
from tuiwatch.state.comparison import same_metric
from tuiwatch.state.direction import Direction
from tuiwatch.state.series import Series
from tuiwatch.views.report.curves import (
    Band,
    Curve,
    curve_of,
    mean_and_band,
    missing_steps,
    needs_order,
    parts_outside,
    within_bounds,
)
from tuiwatch.views.report.entries import Entry
from tuiwatch.views.report.scale import Scale, scale_for

Ring = Literal["best", "last"]


@dataclass(slots=True)
class Trace:
    """All that is drawn for one run or group."""

    entry: Entry
    runs: list[Curve]
    """The line that each of its runs took."""
    superseded: list[Curve]
    line: Curve | None = None
    """The run's line, or the group's mean. None if the group's runs share no steps."""
    band: Band | None = None
    unaveraged: list[Curve] = field(default_factory=list)
    """The parts of a group's runs that the mean does not cover."""
    averaged_count: int = 1
    """How many runs `line` stands for."""
    ringed: Curve | None = None
    """The point that the run is ranked by."""


@dataclass(frozen=True, slots=True)
class Chart:
    metric: str
    traces: list[Trace]
    """Best first. Entries without the metric have none."""
    scale: Scale
    by_order: bool
    has_placed_points: bool
    """Whether some points have no step, and were put between their neighbours."""
    ring: Ring | None


def has_curve(entries: Sequence[Entry], metric: str) -> bool:
    """False if each run has at most one value, which is better shown as a number."""
    return any(_is_curve(lines.taken) for entry in entries for lines in _lines(entry, metric))


def chart_of(
    entries: Sequence[Entry], metric: str, direction: Direction | None, ring: Ring | None = None
) -> Chart:
    found = [(entry, lines) for entry in entries if (lines := _lines(entry, metric))]
    taken = [each.taken for _, lines in found for each in lines]
    # Steps and places in order cannot share an axis.
    by_order = any(map(needs_order, taken))
    traces = []
    for entry, lines in found:
        lines = [e for e in lines if by_order or missing_steps(e.taken) < len(e.taken)]
        if lines:
            traces.append(_trace(entry, lines, by_order=by_order))
    for trace in traces:
        if ring:
            trace.ringed = _ranked_point(trace.runs[0], direction, ring)
    main = [c.y for t in traces for c in ([t.line] if t.line else []) + t.unaveraged]
    extras = [c.y for t in traces for c in t.superseded]
    extras += [edge for t in traces if t.band for edge in (t.band.low, t.band.high)]
    has_placed = not by_order and any(0 < missing_steps(each) < len(each) for each in taken)
    return Chart(metric, traces, scale_for(main, direction, extras), by_order, has_placed, ring)


def _lines(entry: Entry, metric: str) -> list[AttemptLines]:
    found = (same_metric(result.run, metric) for result in entry.results)
    return [lines for series in found if series and (lines := lines_of(series)).taken]


def _is_curve(series: Series) -> bool:
    return not series.is_flat and bool(np.isfinite(np.array(series.values)).any())


def _trace(entry: Entry, lines: Sequence[AttemptLines], *, by_order: bool) -> Trace:
    runs = [curve_of(each.taken, by_order=by_order) for each in lines]
    superseded = [
        _branch(part, each.taken, by_order=by_order)
        for each in lines
        for part in each.superseded
        if by_order or missing_steps(part) < len(part)
    ]
    if len(runs) == 1:
        return Trace(entry, runs, superseded, line=runs[0])
    # A run with a single point would shrink the mean to that point.
    averaged = [curve for curve in runs if len(curve.finite().x) > 1]
    if len(averaged) < 2 or not (found := mean_and_band(averaged)):
        return Trace(entry, runs, superseded, unaveraged=runs)
    mean, band = found[0], within_bounds(found[1], averaged)
    rest = [curve for curve in runs if len(curve.finite().x) <= 1]
    for curve in averaged:
        rest += parts_outside(curve, mean.x[0], mean.x[-1])
    return Trace(entry, runs, superseded, mean, band, rest, len(averaged))


def _branch(superseded: Series, taken: Series, *, by_order: bool) -> Curve:
    curve = curve_of(superseded, by_order=by_order)
    if not by_order:
        return curve
    points_before = np.count_nonzero(np.array(taken.steps) < superseded.steps[0])
    return Curve(curve.x + points_before, curve.y)


def _ranked_point(curve: Curve, direction: Direction | None, ring: Ring) -> Curve | None:
    if ring == "last":
        return curve.at(np.array([-1])) if np.isfinite(curve.y[-1]) else None
    finite = curve.finite()
    if not len(finite.y):
        return None
    return finite.at(np.array([finite.y.argmax() if direction == "max" else finite.y.argmin()]))
