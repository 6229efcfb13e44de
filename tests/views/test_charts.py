import math
import random

import numpy as np
import pytest

from tuiwatch.state import Series
from tuiwatch.views.dashboard.charts import axes
from tuiwatch.views.dashboard.charts.binning import summary_of
from tuiwatch.views.dashboard.charts.model import Chart, Curve, Options
from tuiwatch.views.dashboard.charts.plot import draw


def series_of(points):
    series = Series("loss")
    for step, value in points:
        series.append(step, math.nan, value)
    return series


def rows(series, **options):
    lines = draw(Chart((Curve("loss", series),), total=100_000), Options(**options), 60, 12)
    return ["".join(text for text, _ in line) for line in lines]


@pytest.mark.parametrize("seed", range(5))
def test_summaries_of_blocks_give_what_every_point_would(seed):
    rng = random.Random(seed)
    steps = [*range(20_000), *range(15_000, 30_000)]  # It went back to a checkpoint.
    points = [(step, rng.choice([rng.random()] * 999 + [math.nan])) for step in steps]
    series = series_of(points[:9999])
    summary_of(series, "steps")
    for point in points[9999:]:
        series.append(point[0], math.nan, point[1])
    low = rng.randrange(10_000)
    bins = summary_of(series, "steps").bins(series, low, 28_000, 20)
    xs, values = np.array(points).T
    columns = np.floor((xs - low) * (19 / (28_000 - low)) + 0.5)
    for column in range(20):
        own = values[columns == column]
        assert (bins.low[column], bins.high[column]) == (np.nanmin(own), np.nanmax(own))
        assert (bins.mean[column], bins.non_finite[column]) == (
            pytest.approx(np.nanmean(own)),
            np.isnan(own).any(),
        )


@pytest.mark.parametrize("smoothing", [0, 3])
def test_a_one_step_spike_and_a_nan_both_show(smoothing):
    odd = {30_000: 9.0, 60_000: math.nan}
    drawn = rows(
        series_of((step, odd.get(step, 1.0)) for step in range(100_000)), smoothing=smoothing
    )
    near_the_top = [len(row[8:].replace("×", "").split()) for row in drawn[2:4]]
    assert (near_the_top, drawn[1].count("×")) == ([1, 1], 1)


def test_axes_hold_still_while_points_arrive():
    series = series_of((step, 4 - step / 20_000) for step in range(50_000))
    before = rows(series)
    for step in range(50_000, 50_500):
        series.append(step, math.nan, 1.5)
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
    assert [text for _, text in axes.linear(0.93, 3.87, 13).ticks] == ["0", "1", "2", "3", "4"]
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
