"""Runs ranked by one metric, with the settings in which they differ."""

import math
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from tuiwatch.core.errors import UsageError
from tuiwatch.core.events import SweepStatus
from tuiwatch.state import names
from tuiwatch.state.attempts import lines_of
from tuiwatch.state.direction import Direction, direction_of
from tuiwatch.state.headline import find_metric, headline, objective, sweep_of, wanted_metric
from tuiwatch.state.root import State
from tuiwatch.state.run_settings import (
    SCRIPT,
    differing,
    is_incidental,
    keys_named,
    setting_text,
    short_key,
)
from tuiwatch.state.runs import Run
from tuiwatch.state.series import Point, Series

DirectionSource = Literal["asked", "sweep", "name"]

OVER_SEPARATOR = ","


class UnknownDirectionError(UsageError):
    """Nothing says whether lower or higher is better."""


@dataclass(frozen=True, slots=True)
class Result:
    """How one run did, on the line that its training really took."""

    run: Run
    series: Series | None
    """The metric, by whatever name this run has for it."""
    best: Point | None
    last: float | None
    score: float | None
    """The finite value that it is ranked by, if it has one."""


@dataclass(frozen=True, slots=True)
class Group:
    """Runs that differ only in the key that is averaged over."""

    config: dict[str, Any]
    """The settings that tell it from the other groups."""
    results: list[Result]
    count: int
    """How many of the runs have a score."""
    mean: float | None
    std: float | None
    """The sample standard deviation, which takes two scores."""
    repeats: int = 0
    """How many runs have the same seed, or whatever is averaged over, as an earlier one."""


@dataclass(frozen=True, slots=True)
class Comparison:
    metric: str
    direction: Direction
    direction_source: DirectionSource
    by_last: bool
    results: list[Result]
    """Best first. Those without a score come last."""
    differing: list[str]
    """The keys of `Run.settings` that differ."""
    over: str | None
    """The key that is averaged over, or several with commas between them."""
    groups: list[Group]
    """Best first. Empty unless `over` is set."""


def compare(
    state: State,
    runs: Iterable[Run],
    *,
    metric: str | None = None,
    direction: Direction | None = None,
    by_last: bool = False,
    over: str | None = None,
) -> Comparison:
    """Rank the runs. Raises UsageError if the metric, its direction or `over` is not clear."""
    runs = rankable_runs(runs)
    metric = metric_for(state, runs, metric)
    source: DirectionSource = "asked"
    if direction is None:
        direction, source = _direction(state, runs, metric)
    results = [result_of(state, run, metric, direction, by_last=by_last) for run in runs]
    results.sort(key=lambda result: _rank(result.score, direction))
    keys = differing(run.settings for run in runs)
    over_keys = _find_keys(runs, over) if over else []
    over = OVER_SEPARATOR.join(over_keys) or None
    groups = _groups(results, keys, over_keys) if over_keys else []
    groups.sort(key=lambda group: _rank(group.mean, direction))
    return Comparison(metric, direction, source, by_last, results, keys, over, groups)


def rankable_runs(runs: Iterable[Run]) -> list[Run]:
    """The runs, oldest first, without the sweeps and scripts that stand for their trials."""
    runs = sorted(runs, key=lambda run: run.created_at)
    parents = {run.parent for run in runs}
    return [run for run in runs if run.series or run.id not in parents]


def metric_for(state: State, runs: Sequence[Run], wanted: str | None) -> str:
    """The name of the metric to rank the runs by: `wanted`, or else their usual headline."""
    if not runs:
        raise UsageError("There are no runs to compare.")
    return _resolve(state, runs, wanted or _usual_headline(state, runs))


def result_of(
    state: State, run: Run, metric: str, direction: Direction, *, by_last: bool = False
) -> Result:
    series = same_metric(run, metric)
    if series is None:
        # A trial's function may return its objective without ever logging it.
        returned = objective(run) if _is_objective(state, run, metric) else None
        best = None if returned is None else Point(returned, None)
        return Result(run, None, best, returned, returned)
    line = lines_of(series).taken
    best, last = best_point(line, direction), line.last if line else None
    score = last if by_last else best and best.value
    return Result(run, series, best, last, score if math.isfinite(score or 0.0) else None)


def best_point(line: Series, direction: Direction) -> Point | None:
    """The first point with the best finite value."""
    low, high = line.extreme_points()
    best = low if direction == "min" else high
    if best is None or math.isfinite(best.value):
        return best
    finite = filter(math.isfinite, line.values)
    value = (min if direction == "min" else max)(finite, default=None)
    return None if value is None else line.point(line.values.index(value))


def same_metric(run: Run, name: str) -> Series | None:
    """The run's series for this metric in any spelling, but never for another split."""
    if series := run.curves.find(name):
        return series
    wanted = names.meaning(name)
    return next((s for s in run.curves.by_prominence if names.meaning(s.name) == wanted), None)


def _rank(score: float | None, direction: Direction) -> tuple[bool, float]:
    return score is None, (score or 0.0) * (1 if direction == "min" else -1)


def _usual_headline(state: State, runs: Sequence[Run]) -> str:
    """The metric that most runs were told to use; else the headline that most of them have."""
    requested = [name for run in runs if (name := wanted_metric(state, run))]
    found = requested or [main.name for run in runs if (main := headline(state, run))]
    if not found:
        raise UsageError("None of the runs has a metric to rank them by.", hint=_list_metrics(runs))
    # Runs that died before their first evaluation must not decide for those that got that far.
    found = requested or [n for n in found if names.describe(n).split != "training"] or found
    counts = Counter(map(names.meaning, found))
    spellings = Counter(found)
    return max(
        spellings, key=lambda name: (counts[names.meaning(name)], spellings[name], -len(name))
    )


def _resolve(state: State, runs: Sequence[Run], name: str) -> str:
    """`name` if any run has it. Else a bare `acc` becomes the `eval/accuracy` of some run."""
    if any(same_metric(run, name) or _is_objective(state, run, name) for run in runs):
        return name
    if series := next(filter(None, (find_metric(run, name) for run in runs)), None):
        return series.name
    raise UsageError(f"None of the runs has the metric {name!r}.", hint=_list_metrics(runs))


def _list_metrics(runs: Sequence[Run]) -> str | None:
    known = list(dict.fromkeys(s.name for run in runs for s in run.curves.by_prominence))
    return f"Choose one with --by: {', '.join(known[:20])}." if known else None


def _is_objective(state: State, run: Run, metric: str) -> bool:
    sweep = sweep_of(state, run)
    return sweep is not None and names.meaning(sweep.metric) == names.meaning(metric)


def _direction(state: State, runs: Sequence[Run], metric: str) -> tuple[Direction, DirectionSource]:
    sweeps = (sweep_of(state, run) for run in runs if _is_objective(state, run, metric))
    declared = {sweep_direction(sweep) for sweep in sweeps if sweep}
    if len(declared) == 1:
        return declared.pop(), "sweep"
    if not declared and (direction := direction_of(metric)):
        return direction, "name"
    why = "The sweeps disagree on" if declared else f"The name {metric!r} does not tell"
    raise UnknownDirectionError(
        f"{why} whether lower or higher is better.", hint="Give --min or --max."
    )


def sweep_direction(sweep: SweepStatus) -> Direction:
    return "min" if sweep.direction == "minimize" else "max"


def _find_keys(runs: Sequence[Run], wanted: str) -> list[str]:
    is_one_key = any(wanted in run.settings for run in runs)
    parts = [wanted] if is_one_key else wanted.split(OVER_SEPARATOR)
    return list(dict.fromkeys(_find_key(runs, part.strip()) for part in parts))


def _find_key(runs: Sequence[Run], wanted: str) -> str:
    """The setting that `wanted` names. `seed` also finds a lone `trainer.seed`."""
    keys = dict.fromkeys(key for run in runs for key in run.settings if key != SCRIPT)
    if len(found := keys_named(wanted, keys)) == 1:
        return found[0]
    known = differing(run.settings for run in runs) or list(keys)
    hint = (
        f"Choose from: {', '.join(map(short_key, known[:20]))}."
        if known
        else "They have no settings at all."
    )
    raise UsageError(f"None of the runs has the setting {wanted!r} (--over).", hint=hint)


def _groups(results: Sequence[Result], differing_keys: list[str], over: list[str]) -> list[Group]:
    """Output folders and the like differ with each seed, and so do not split a group."""

    def follows_over(key: str) -> bool:
        return any(
            all(r.run.settings.get(key) == r.run.settings.get(each) for r in results)
            for each in over
        )

    keys = [key for key in differing_keys if not (is_incidental(key) or follows_over(key))]
    members: dict[object, list[Result]] = {}
    for result in results:
        run = result.run
        # Nothing shows that two logs without any settings are of the same experiment.
        members.setdefault(_values(run, keys) if run.settings else run.id, []).append(result)
    return [_group(each, keys, over) for each in members.values()]


def _values(run: Run, keys: list[str]) -> tuple[str, ...]:
    return tuple(setting_text(run.settings.get(key), digits=17) for key in keys)


def _group(results: list[Result], keys: list[str], over: list[str]) -> Group:
    settings = results[0].run.settings
    scores = [result.score for result in results if result.score is not None]
    return Group(
        config={key: settings[key] for key in keys if key in settings},
        results=results,
        count=len(scores),
        mean=statistics.mean(scores) if scores else None,
        std=statistics.stdev(scores) if len(scores) > 1 else None,
        repeats=len(scores) - len({_values(r.run, over) for r in results if r.score is not None}),
    )
