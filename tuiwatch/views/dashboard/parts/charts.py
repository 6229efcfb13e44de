"""Which charts runs have, and which of their series are shown as numbers instead."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from tuiwatch.core.events import SweepStatus
from tuiwatch.core.events.runs import UNREADABLE_OUTPUT
from tuiwatch.state import Run, Series, State
from tuiwatch.state.attempts import lines_of
from tuiwatch.state.comparison import Comparison, same_metric
from tuiwatch.state.headline import headline, leaderboard
from tuiwatch.state.names import is_evaluation, quantity
from tuiwatch.views import formatting, ranking
from tuiwatch.views.dashboard.charts.derived import (
    against,
    counts_other_steps,
    rising_series,
    speed_of,
)
from tuiwatch.views.dashboard.charts.model import (
    MOST_CURVES,
    STEPS,
    TIME,
    Chart,
    Curve,
    Look,
    look_of,
)
from tuiwatch.views.dashboard.memo import revision_of
from tuiwatch.views.dashboard.text import Line, flowed, paragraph

GIB = 2.0**-30
GAUGES = {
    "utilization_percent": ("utilisation", 1.0, "%"),
    "memory_used_bytes": ("memory", GIB, "G"),
    "power_watts": ("power", 1.0, "W"),
    "temperature_c": ("temperature", 1.0, "°C"),
}
SPEED = "speed (steps/s)"
BEST_TRIALS = 6
MOST_PREVIEWED = 6
"""How many charts fit below a list of runs."""
_BEST_ROWS = 5
_PREVIEW_GRID_FROM_WIDTH = 98


@dataclass(frozen=True, slots=True)
class ChartedRuns:
    """The runs that a screen draws."""

    runs: Sequence[Run]
    looks: Mapping[str, Look]
    labels: Mapping[str, str]
    first_metric: str
    """The one to chart first."""
    is_overlay: bool

    @property
    def basis(self) -> object:
        """All that its charts and numbers depend on."""
        return self, revision_of(self.runs)


def overlay_of(state: State, runs: Sequence[Run], first_metric: str) -> ChartedRuns:
    looks = {run.id: look_of(index, len(runs)) for index, run in enumerate(runs)}
    return ChartedRuns(runs, looks, {run.id: state.label(run) for run in runs}, first_metric, True)


def charted_runs(state: State, run: Run, marked: Sequence[Run] = ()) -> ChartedRuns:
    """The run among the marked ones. A sweep stands for its best trials."""
    leading = headline(state, run)
    first = leading.name if leading else ""
    if run.latest(SweepStatus) or run.is_array:
        trials = (trial for trial in leaderboard(state, run) if trial.series)
        return overlay_of(state, list(itertools.islice(trials, BEST_TRIALS)), first)
    runs = list(dict.fromkeys([*marked, run]))
    return replace(overlay_of(state, runs, first), is_overlay=len(runs) > 1)


def best_or_marked(
    state: State, comparison: Comparison | None, marked: Sequence[Run]
) -> ChartedRuns:
    """A ranking's marked rows, or else its best. The runs of a group share its look and label."""
    if comparison is None:
        return overlay_of(state, [], "")
    metric, groups = comparison.metric, comparison.groups
    if not groups:
        scored = (result.run for result in comparison.results if result.series)
        return overlay_of(state, marked or list(itertools.islice(scored, _BEST_ROWS)), metric)
    chosen = [group for group in groups if any(each.run in marked for each in group.results)]
    chosen = chosen or groups[:_BEST_ROWS]
    members = [(at, result.run) for at, group in enumerate(chosen) for result in group.results]
    members = members[: 2 * MOST_CURVES]
    looks = {run.id: look_of(at, len(chosen)) for at, run in members}
    labels = {run.id: ranking.group_label(state, chosen[at]) for at, run in members}
    return ChartedRuns([run for _, run in members], looks, labels, metric, is_overlay=True)


def charts_of(charted: ChartedRuns, x: str = STEPS, named: str = "") -> Iterator[Chart]:
    """The charts whose titles have `named`, the most important first. Each is made when asked for.

    Series that `numbers_of` shows are left out, and so are runs whose points are not loaded yet.
    """
    runs = [run for run in charted.runs if run.has_all_points]
    if not runs:
        return
    maker = _ChartMaker(charted, runs, x)
    yield from maker.overlaid(named) if charted.is_overlay else maker.of_one_run(runs[0], named)
    if named.casefold() in SPEED and (speed := maker.speed()):
        yield speed
    if not charted.is_overlay:
        yield from (chart for chart in maker.usage(runs[0]) if named.casefold() in chart.title)


def x_axes_of(charted: ChartedRuns) -> list[str]:
    names = (name for run in charted.runs if run.has_all_points for name in rising_series(run))
    return [STEPS, TIME, *dict.fromkeys(names)]


class _ChartMaker:
    def __init__(self, charted: ChartedRuns, runs: Sequence[Run], x: str) -> None:
        self._charted, self._runs = charted, runs
        found = {} if x in (STEPS, TIME) else {run: rising_series(run).get(x) for run in runs}
        self._x_by_run = {run: series for run, series in found.items() if series}
        self._x_name = x if self._x_by_run else ""

    def of_one_run(self, run: Run, named: str) -> Iterator[Chart]:
        """An evaluation shares a chart with its training curve."""
        groups: dict[str, list[Series]] = {quantity(self._charted.first_metric): []}
        for series in _matching(run, named):
            # An evaluation's first point is worth seeing against its training curve.
            if series.name != self._x_name and (not series.is_flat or is_evaluation(series.name)):
                groups.setdefault(quantity(series.name), []).append(series)
        for group in (part for each in groups.values() for part in _by_their_steps(each)):
            if not all(series.is_flat for series in group):
                looks = (look_of(index, len(group)) for index in range(len(group)))
                curves = [
                    self._curve(run, s, s.name, look) for s, look in zip(group, looks, strict=True)
                ]
                yield self._chart(group[0].name, curves)

    def overlaid(self, named: str) -> Iterator[Chart]:
        first = self._charted.first_metric
        names = (series.name for run in self._runs for series in _matching(run, named))
        seen: set[Series] = set()
        for name in itertools.chain([first] if named.casefold() in first.casefold() else [], names):
            found = {run: series for run in self._runs if (series := same_metric(run, name))}
            is_new = not seen.issuperset(found.values()) and name != self._x_name
            if is_new and not all(series.is_flat for series in found.values()):
                yield self._chart(name, self._one_for_each_run(found))
            seen.update(found.values())

    def speed(self) -> Chart | None:
        speeds = {run: speed for run in self._runs if len(speed := speed_of(run)) > 1}
        curves = self._one_for_each_run(speeds)
        if not self._charted.is_overlay:
            curves = [replace(curve, label=SPEED) for curve in curves]
        return replace(self._chart(SPEED, curves), starts_at_zero=True) if curves else None

    def usage(self, run: Run) -> Iterator[Chart]:
        for gauge, (title, scale, unit) in GAUGES.items():
            histories = [series for (_, name), series in run.usage.history.items() if name == gauge]
            curves = [
                replace(self._curve(run, s, s.name, look_of(index, len(histories))), scale=scale)
                for index, s in enumerate(histories)
            ]
            if curves:
                ceiling = 100.0 if unit == "%" else None
                yield replace(self._chart(title, curves), ceiling=ceiling, unit=unit)

    def _one_for_each_run(self, found: Mapping[Run, Series]) -> list[Curve]:
        """A run that lacks the x axis is left out, since its steps would not line up."""
        labels, looks = self._charted.labels, self._charted.looks
        return [
            self._curve(run, series, labels[run.id], looks[run.id])
            for run, series in found.items()
            if run in self._x_by_run or not self._x_name
        ]

    def _curve(self, run: Run, series: Series, label: str, look: Look) -> Curve:
        lines = lines_of(series)
        if x := self._x_by_run.get(run):
            mapped = against(lines.taken, x, is_epoch=x is run.epochs)
            return Curve(label, mapped, look=look)
        return Curve(label, lines.taken, run.started_at, 1.0, tuple(lines.superseded), look)

    def _chart(self, title: str, curves: Sequence[Curve]) -> Chart:
        is_final = not any(
            run.status == "running" or run.is_being_written or run.loading for run in self._runs
        )
        return Chart(tuple(curves), title, is_final, self._x_name)


def _matching(run: Run, named: str) -> list[Series]:
    wanted = named.casefold()
    return [series for series in run.curves.by_prominence if wanted in series.name.casefold()]


def numbers_of(charted: ChartedRuns, named: str, width: int, most_rows: int) -> list[Line]:
    """The series with one point, or one value throughout, which a chart would say no more of."""
    lines: list[Line] = []
    for run in charted.runs:
        entries: list[Line] = [
            [(f"{series.name} ", "dim"), (f"{formatting.value(series.last)}  ", "plain")]
            for series in _matching(run, named)
            if series.is_flat
        ]
        if entries and charted.is_overlay:
            look = charted.looks[run.id]
            entries.insert(0, [(f"{look.marker} {charted.labels[run.id]}  ", look.style)])
        lines += flowed(entries, width - 1)
    if len(lines) > most_rows > 0:
        return [*lines[: most_rows - 1], [*lines[most_rows - 1][:-2], ("…", "dim")]]
    return lines[:most_rows]


def why_no_charts(run: Run, width: int) -> list[Line]:
    if not run.has_all_points and not all(series.is_flat for series in run.series.values()):
        return paragraph("Reading its points…", width, "dim")
    if run.job and run.job.detail and run.finished:
        return paragraph(run.job.detail[:1].upper() + run.job.detail[1:], width, "bad")
    if run.waiting_for:
        return paragraph(f"It is queued: {run.waiting_for}.", width, "dim")
    if run.series or run.loading or run.kind != "train" or run.stages or run.exit_code:
        return []
    if unreadable := run.notices.get(UNREADABLE_OUTPUT):
        return paragraph(unreadable.message, width, "warn")
    hint = "Print lines such as `step 10 loss 0.5`, or give --pattern REGEX."
    return paragraph(f"No metrics {'were found' if run.finished else 'yet'}. {hint}", width, "dim")


def grid_shape(width: int, height: int, count: int, curves: int = 1) -> tuple[int, int]:
    """How many columns and rows of readable charts to show. Many curves need a wider legend."""
    narrowest = max(38 if width < 130 else 50, min(11 * curves, 76))
    most_columns, most_rows = min(max(width // narrowest, 1), 4), min(max(height // 12, 1), 4)
    columns = max(min(most_columns, count if most_rows == 1 else math.ceil(math.sqrt(count))), 1)
    return columns, max(min(most_rows, math.ceil(count / columns)), 1)


def preview_shape(width: int, height: int, curves: int, *, side_width: int = 0) -> tuple[int, int]:
    """As `grid_shape`, for the charts below a list of runs, which are fewer and taller."""
    if width < _PREVIEW_GRID_FROM_WIDTH:
        return 1, 1
    return grid_shape(width - side_width, height * 3 // 4, MOST_PREVIEWED, curves)


def _by_their_steps(group: list[Series]) -> list[list[Series]]:
    """An evaluation that counts epochs would be squeezed against an axis of training steps."""
    apart = [s for s in group if any(counts_other_steps(s, other) for other in group)]
    return [[series for series in group if series not in apart], apart]
