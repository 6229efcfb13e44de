import math
import random

import numpy as np
import pytest

from tuiwatch.state import Series
from tuiwatch.views.dashboard.charts import axes
from tuiwatch.views.dashboard.charts.binning import index_of
from tuiwatch.views.dashboard.charts.model import Chart, Curve, Options, look_of
from tuiwatch.views.dashboard.charts.plot import draw


def series_of(points):
    series = Series("loss")
    for step, value in points:
        series.append(step, math.nan, value)
    return series


def rows(series, **options):
    lines = draw(Chart((Curve("loss", series),)), Options(**options), 60, 12)
    return ["".join(text for text, _ in line) for line in lines]


@pytest.mark.parametrize("seed", range(5))
def test_summaries_of_blocks_give_what_every_point_would(seed):
    rng = random.Random(seed)
    steps = [*range(20_000), *range(15_000, 30_000)]  # It went back to a checkpoint.
    points = [(step, rng.choice([rng.random()] * 999 + [math.nan])) for step in steps]
    series = series_of(points[:9999])
    index_of(series, "steps")
    for point in points[9999:]:
        series.append(point[0], math.nan, point[1])
    low = rng.randrange(10_000)
    bins = index_of(series, "steps").bins(series, low, 28_000, 20)
    xs, values = np.array(points).T
    columns = np.floor((xs - low) * (19 / (28_000 - low)) + 0.5)
    for column in range(20):
        own = values[columns == column]
        assert (bins.low[column], bins.high[column]) == (np.nanmin(own), np.nanmax(own))
        assert (bins.mean[column], bins.non_finite[column]) == (
            pytest.approx(np.nanmean(own)),
            np.isnan(own).any(),
        )


def test_the_extent_and_the_bins_follow_a_series_that_grows():
    series = series_of([(1, 5.0), (2, 4.0)])
    assert index_of(series, "steps").bins(series, 0, 10, 2).count.sum() == 2
    series.append(9, math.nan, 3.0)
    summary = index_of(series, "steps")
    assert (summary.extent, summary.bins(series, 0, 10, 2).count.sum()) == ((1, 9), 3)


@pytest.mark.parametrize("smoothing", [0, 3])
def test_a_one_step_spike_and_a_nan_both_show(smoothing):
    odd = {30_000: 9.0, 60_000: math.nan}
    drawn = rows(
        series_of((step, odd.get(step, 1.0)) for step in range(100_000)), smoothing=smoothing
    )
    near_the_top = [len(row[8:].replace("×", "").split()) for row in drawn[2:4]]
    assert (near_the_top, drawn[1].count("×")) == ([1, 1], 1)


def test_axes_hold_still_while_points_arrive():
    series = series_of((step, 4 - step / 20_000) for step in range(51_000))
    before = rows(series)
    for step in range(51_000, 51_500):
        series.append(step, math.nan, 1.45)
    changed = sum(
        a != b
        for old, new in zip(before[1:], rows(series)[1:], strict=True)
        for a, b in zip(old, new, strict=True)
    )
    assert changed <= 3


@pytest.mark.parametrize("rows", range(20, 70, 7))
@pytest.mark.parametrize("high", [1.1, 2.3, 57, 1020])
def test_a_tall_chart_has_a_tick_every_twelve_rows_at_least(rows, high):
    axis = axes.linear(0.01, high, rows)
    (first, _), (second, _), *_ = axis.ticks
    assert round((axis.share(second) - axis.share(first)) * (rows - 1)) <= 12


@pytest.mark.parametrize("rows", range(11, 20))
def test_a_chart_of_middling_height_has_three_ticks_at_least(rows):
    assert all(len(axes.linear(0.1, high, rows).ticks) >= 3 for high in (1.1, 3, 7.5, 2300))


def test_ticks_are_round():
    assert [text for _, text in axes.linear(0.93, 3.87, 13).ticks] == ["1", "2", "3", "4"]
    assert [text for _, text in axes.linear(0.93, 3.87, 5).ticks] == ["0.8", "4"]
    assert [text for _, text in axes.logarithmic(2e-5, 0.3, 7).ticks] == [
        "1e-5",
        "1e-4",
        "0.001",
        "0.01",
        "0.1",
        "1",
    ]
    assert [text for _, text in axes.horizontal(0, 7200, 5, seconds=True).ticks] == [
        "0s",
        "30m",
        "1h",
        "1h30m",
        "2h",
    ]


@pytest.mark.parametrize("seed", range(5))
def test_the_y_axis_holds_the_values_and_leaves_little_of_its_height_unused(seed):
    rng = random.Random(seed)
    for _ in range(200):
        low = rng.choice([0, rng.uniform(-5, 5)]) * 10 ** rng.randrange(-6, 7)
        high = low + rng.uniform(0.01, 9) * (abs(low) or 1)
        axis = axes.linear(low, high, rng.randrange(2, 60))
        assert -1e-9 <= axis.share(low) < axis.share(high) <= 1 + 1e-9
        assert axis.share(high) - axis.share(low) > 0.55
        assert (low < 0 or axis.low >= 0, len(axis.ticks) >= 2) == (True, True)


def dots_in(row):
    return [x for x, glyph in enumerate(row) if "\u2800" < glyph <= "\u28ff"]


@pytest.mark.parametrize("steps", [7, 310, 1201, 4001, 80_001])
def test_the_points_so_far_get_most_of_the_width(steps):
    drawn = rows(series_of((step, -step) for step in range(steps)))
    assert max(x for row in drawn for x in dots_in(row)) >= 8 + 0.7 * 51


def test_points_that_share_one_step_are_drawn_in_order():
    drawn = [dots_in(row) for row in rows(series_of((5, 9.0 - at) for at in range(9)))]
    starts = [dots[0] for dots in drawn if dots]
    assert (starts, starts[-1] - starts[0] > 30) == (sorted(starts), True)


def test_without_outliers_the_first_steps_do_not_flatten_the_rest():
    series = series_of((step, 900 if step < 3 else 2 - step / 1000) for step in range(1000))

    def rows_used(**options):
        return sum(bool(dots_in(row[20:])) for row in rows(series, **options))

    assert (rows_used(), rows_used(ignores_outliers=True) >= 6) == (1, True)
    assert "↑" in rows(series, ignores_outliers=True)[1]


def test_smoothing_does_not_move_a_peak():
    series = series_of((step, -abs(step - 500)) for step in range(1001))
    top = next(filter(None, map(dots_in, rows(series, smoothing=0))))
    drawn = draw(Chart((Curve("loss", series),)), Options(smoothing=2), 60, 12)
    line = ["".join(t if s == "curve0" else " " * len(t) for t, s in row) for row in drawn]
    smoothed_top = next(filter(None, map(dots_in, line)))
    assert np.mean(smoothed_top) == pytest.approx(np.mean(top), abs=1)


@pytest.mark.parametrize("count", [2, 6, 9, 25])
def test_every_drawn_curve_has_its_marker_in_the_legend_and_on_its_line(count):
    looks = [look_of(index, count) for index in range(count)]
    curves = tuple(
        Curve(f"run{at}", series_of((step, at // 2) for step in range(99)), look=look)
        for at, look in enumerate(looks)
    )
    drawn = ["".join(t for t, _ in line) for line in draw(Chart(curves), Options(), 120, 30)]
    plotted = "".join(row[8:] for row in drawn if row[7:8] in ("│", "┤"))
    assert len({look.marker for look in looks}) == count
    for curve in curves:
        assert f"{curve.look.marker} {curve.label} " in "".join(drawn)
        assert curve.look.marker in plotted


@pytest.mark.parametrize(
    ("ceiling", "rows", "labels"),
    [
        (100, 7, "0 50 100"),
        (100, 17, "0 25 50 75 100"),
        (700, 17, "0 175 350 525 700"),
        (79.6, 17, "0 20 40 60 80"),
        (100, 3, "0 100"),
        (1, 17, "0 1"),
    ],
)
def test_a_gauges_axis_has_the_ticks_that_its_height_allows(ceiling, rows, labels):
    assert [text for _, text in axes.gauge(ceiling, rows).ticks] == labels.split()
