"""Draws a chart: it chooses the axes, and joins the legend, the curves and the ticks."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tuiwatch.core.units import format_local
from tuiwatch.state.names import is_evaluation
from tuiwatch.views.dashboard.charts import axes
from tuiwatch.views.dashboard.charts.axes import LABEL_WIDTH, Axis
from tuiwatch.views.dashboard.charts.binning import LARGEST_X, Along, Bins, Floats, index_of
from tuiwatch.views.dashboard.charts.legend import legend
from tuiwatch.views.dashboard.charts.model import SMOOTHING, TIME, Chart, Curve, Options
from tuiwatch.views.dashboard.charts.raster import Raster
from tuiwatch.views.dashboard.text import Line, padded

_X_ENDS = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10)
"""A growing axis jumps from one of these to the next, so its points fill three quarters or more."""
_ROWS_FOR_AXIS_LINE = 10
_MOST_CURVES_WITH_POINTS = 3
_OUTLIER_FENCE = 2.0
"""How many interquartile ranges beyond the quartiles a value counts as an outlier."""


def draw(
    chart: Chart, options: Options, width: int, height: int, *, with_title: bool = True
) -> list[Line]:
    """Exactly `height` lines."""
    revision = tuple((len(curve.series), curve.series.generation) for curve in chart.curves)
    with np.errstate(all="ignore"):  # A diverged loss overflows whatever is done with it.
        return _draw(chart, options, (width, height), with_title, revision)


@functools.lru_cache(maxsize=32)
def _draw(
    chart: Chart, options: Options, size: tuple[int, int], with_title: bool, _: object
) -> list[Line]:
    width, height = size
    along = _along(chart, options)
    extent = _extent_of_all(chart, along)
    cursor = None
    if extent and options.cursor is not None:
        cursor = extent[0] + options.cursor * (extent[1] - extent[0])
    values, place = _readout(chart, along, cursor)
    names, are_named = legend(chart, values, place, (width, max(height // 3, 1)), with_title)
    has_axis_line = height >= _ROWS_FOR_AXIS_LINE
    rows, columns = height - len(names) - (2 if has_axis_line else 1), width - LABEL_WIDTH - 3
    if extent is None or rows < 1 or columns < 4:
        return padded(names, height)
    low, high = _range(chart, options, extent, cursor)
    x = axes.horizontal(
        low, high, columns // 10 + 1, seconds=along == "times", whole=not chart.x_name
    )
    curves = list(itertools.compress(chart.curves, are_named))
    binned = [_bins(curve, along, x, 2 * columns) for curve in curves]
    dimmed = [_bins(part, along, x, 2 * columns) for part in _superseded(curves)]
    y = _vertical(chart, options, binned if options.ignores_outliers else binned + dimmed, rows)
    raster = Raster(rows, columns, y, log=options.log and y is not None and chart.ceiling is None)
    if cursor is not None:
        raster.mark_column(round(x.share(cursor) * (2 * columns - 1)))
    for bins in dimmed:
        raster.add_dim(bins)
    for curve, bins in reversed(list(zip(curves, binned, strict=True))):
        marks = is_evaluation(curve.series.name) and len(curves) <= _MOST_CURVES_WITH_POINTS
        raster.add(bins, curve.look, SMOOTHING[options.smoothing], marks_each_point=marks)
    axis_line: Line = [(" " * (LABEL_WIDTH + 1) + "└" + "─" * columns, "faint")]
    return [*names, *raster.lines(), *([axis_line] if has_axis_line else []), _ticks(x, columns)]


def _superseded(curves: Sequence[Curve]) -> list[Curve]:
    return [replace(curve, series=part) for curve in curves for part in curve.superseded]


def _along(chart: Chart, options: Options) -> Along:
    """Points that have no steps, or all the same one, go by time or else by their order."""
    by_time = options.x == TIME or chart.last_s
    wanted: list[Along] = ["times", "steps"] if by_time else ["steps", "times"]
    for along in wanted:
        if extent := _extent_of_all(chart, along):
            is_spread = extent[1] > extent[0] or all(len(c.series) < 2 for c in chart.curves)
            return along if is_spread or chart.last_s else "order"
    return "order"


def _origin(curve: Curve, along: Along) -> float:
    if along != "times":
        return 0.0
    if curve.origin is not None and abs(curve.origin) < LARGEST_X:
        return curve.origin
    extent = index_of(curve.series, along).extent
    return extent[0] if extent else 0.0


def _extent_of_all(chart: Chart, along: Along) -> tuple[float, float] | None:
    ends = []
    for curve in (*chart.curves, *_superseded(chart.curves)):
        if extent := index_of(curve.series, along).extent:
            ends += [end - _origin(curve, along) for end in extent]
    return (min(ends), max(ends)) if ends else None


def _range(
    chart: Chart, options: Options, extent: tuple[float, float], cursor: float | None
) -> tuple[float, float]:
    first, last = extent
    least = 1e-3 if chart.x_name else 1
    if chart.last_s:
        return -chart.last_s, 0.0
    if options.zoom:
        span = max((last - first) / 2**options.zoom, 4 * least)
        centre = last if cursor is None else cursor
        # In quarters, so that the cursor moves across a chart that stays put.
        low = math.floor((centre - span / 2) / (span / 4) + 0.5) * span / 4
        low = max(min(low, last - span), first)
        return low, low + span
    grain = axes.round_above(max(last - first, least)) / 10
    low = 0.0 if 0 <= first <= (last - first) / 8 else math.floor(first / grain) * grain
    span = max(last - low, least)
    return low, low + (span if chart.is_final else axes.round_above(span, _X_ENDS))


def _bins(curve: Curve, along: Along, x: Axis, columns: int) -> Bins:
    origin, scale = _origin(curve, along), curve.scale
    b = index_of(curve.series, along).bins(curve.series, x.low + origin, x.high + origin, columns)
    return Bins(b.low * scale, b.high * scale, b.mean * scale, b.count, b.non_finite)


def _vertical(chart: Chart, options: Options, binned: Sequence[Bins], rows: int) -> Axis | None:
    if chart.ceiling:
        return axes.gauge(chart.ceiling, rows)
    ends = np.concatenate([_ends(bins, options.ignores_outliers) for bins in binned])
    ends = ends[ends > 0] if options.log else ends
    if not len(ends):
        return None
    low, high = float(ends.min()), float(ends.max())
    if options.log:
        return axes.logarithmic(low, high, rows // 2 + 2)
    return axes.linear(min(low, 0) if chart.starts_at_zero else low, high, rows)


def _ends(bins: Bins, ignores_outliers: bool) -> Floats:
    """The values that the axis must reach. A curve's last is never an outlier."""
    drawn = bins.count > 0
    ends = np.concatenate([bins.low[drawn], bins.high[drawn]])
    if not (ignores_outliers and len(ends)):
        return ends
    lower, upper = np.quantile(ends, [0.25, 0.75])
    reach = _OUTLIER_FENCE * (upper - lower)
    return np.append(ends[(ends >= lower - reach) & (ends <= upper + reach)], bins.mean[drawn][-1])


def _readout(chart: Chart, along: Along, cursor: float | None) -> tuple[list[float | None], str]:
    """Each curve's last value, or the one at the cursor, and where the cursor is."""
    if cursor is None:
        return [c.series.last * c.scale if c.series else None for c in chart.curves], ""
    points = [_point_near(curve, along, cursor) for curve in chart.curves]
    values = [None if point is None else point.value for point in points]
    nearest = min(filter(None, points), key=lambda point: abs(point.x - cursor), default=None)
    if nearest is None:
        return values, ""
    text = f"{chart.x_name} {nearest.x:.4g}" if chart.x_name else str(int(nearest.x))
    place = f"at {axes.duration(nearest.x) if along == 'times' else text}"
    is_dated = math.isfinite(nearest.time) and len({c.origin for c in chart.curves}) == 1
    return values, f"{place}, {format_local(nearest.time)[5:]}" if is_dated else place


class _Point(NamedTuple):
    x: float
    time: float
    value: float


def _point_near(curve: Curve, along: Along, x: float) -> _Point | None:
    """None if `x` is further beyond the curve's ends than its points are apart."""
    series, origin = curve.series, _origin(curve, along)
    index = index_of(series, along)
    extent, at = index.extent, index.nearest(series, x + origin)
    if extent is None or at is None:
        return None
    spacing = (extent[1] - extent[0]) / (len(series) - 1) if len(series) > 1 else math.inf
    if not extent[0] - spacing <= x + origin <= extent[1] + spacing:
        return None
    place = at if along == "order" else getattr(series, along)[at] - origin
    return _Point(place, series.times[at], series.values[at] * curve.scale)


def _ticks(x: Axis, columns: int) -> Line:
    labels = ""
    for place, text in x.ticks:
        start = round(x.share(place) * (columns - 1)) + LABEL_WIDTH + 2 - len(text) // 2
        start = min(start, columns + LABEL_WIDTH + 2 - len(text))
        if start > len(labels):
            labels = labels.ljust(start) + text
    return [(labels, "dim")]
