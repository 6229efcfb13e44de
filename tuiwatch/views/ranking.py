"""A comparison as columns and sentences, for `compare` and `report` to lay out."""

import functools
import math
import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tuiwatch.core.events import SweepStatus
from tuiwatch.core.text import plural
from tuiwatch.core.units import UNKNOWN, format_duration
from tuiwatch.state import Run, State, names
from tuiwatch.state.comparison import Comparison, Group, Result, sweep_direction
from tuiwatch.state.direction import direction_of
from tuiwatch.state.headline import objective
from tuiwatch.state.run_settings import (
    ARGUMENTS,
    SCRIPT,
    is_incidental,
    is_seed,
    setting_text,
    short_key,
)
from tuiwatch.views import formatting
from tuiwatch.views.activity import activity

_WHY = {"asked": "as asked", "sweep": "as the sweep says", "name": "going by its name"}
_WHOLE_WORDS = re.compile(r"(.*[\W_])")
_BLOW_UP_FACTOR = 10
_ORDINARY_STATES = ("done", "ended", "read from its log")


@dataclass(frozen=True, slots=True)
class Column:
    heading: str
    key: str
    """Its name in CSV."""
    values: Sequence[Any]
    """A value for each row. None is unknown."""
    format: Callable[[Any], str] = str
    is_number: bool = False
    is_setting: bool = False

    @property
    def texts(self) -> list[str]:
        return list(map(self.text_at, range(len(self.values))))

    def text_at(self, row: int) -> str:
        return UNKNOWN if self.values[row] is None else self.format(self.values[row])


class _LazyStates(Sequence[Any]):
    """Each result's `state_text`, made when it is asked for: a screen shows few of 1,000 rows."""

    def __init__(self, state: State, comparison: Comparison) -> None:
        self._results = comparison.results
        self._text_at = functools.cache(
            lambda row: state_text(state, comparison, self._results[row])
        )

    def __len__(self) -> int:
        return len(self._results)

    def __getitem__(self, row: Any) -> Any:
        return self._text_at(row)


def explanation(comparison: Comparison) -> str:
    """`Ranked by the best val_loss. Lower is better, going by its name.`"""
    ranked_by = f"{'last' if comparison.by_last else 'best'} {comparison.metric}"
    if comparison.over:
        ranked_by = f"mean over {comparison.over} of the {ranked_by}"
    better = "Lower" if comparison.direction == "min" else "Higher"
    return f"Ranked by the {ranked_by}. {better} is better, {_WHY[comparison.direction_source]}."


def caveats(state: State, comparison: Comparison) -> list[str]:
    """Sentences on where the ranking could mislead."""
    if comparison.over:
        if not any(group.repeats for group in comparison.groups):
            return []
        return [
            f"Some runs of one group have the same {comparison.over}. If they are not plain "
            "repeats, the mean mixes different things: `tuiwatch diff A B` shows what is known."
        ]
    trials: dict[Run, list[Result]] = {}
    for result in comparison.results:
        if result.score is not None and (sweep := state.parent_of(result.run)):
            trials.setdefault(sweep, []).append(result)
    found = (_other_winner(state, comparison, *each) for each in trials.items())
    return list(filter(None, found))


def _other_winner(
    state: State, comparison: Comparison, sweep: Run, ranked: Sequence[Result]
) -> str | None:
    """Why the sweep itself does not take the first of these trials for the best, if so."""
    status = sweep.latest(SweepStatus)
    if status is None or sweep_direction(status) != comparison.direction:
        return None
    if names.meaning(status.metric) != names.meaning(comparison.metric):
        return None
    scores = {r.run: value for r in ranked if (value := objective(r.run)) is not None}
    choose = min if comparison.direction == "min" else max
    first, winner = ranked[0].run, choose(scores, key=scores.__getitem__, default=None)
    if winner is None or winner is first:
        return None
    if first not in scores:
        why = "only complete trials count for it"
    elif all(result.last == scores[result.run] for result in ranked if result.run in scores):
        why = "it goes by each trial's last value, as --last does"
    elif sweep.own_config.get("objective") == "best":
        why = "it goes by each trial's best value"
    else:
        why = "it goes by the value that each trial returned"
    return f"The sweep {sweep.name} ranks {state.label(winner)} above {state.label(first)}: {why}."


def run_columns(state: State, comparison: Comparison, now: float) -> list[Column]:
    """A row for each run, best first."""
    results = comparison.results
    runs = [result.run for result in results]
    return [
        rank_column([result.score for result in results]),
        Column("ID", "id", [run.id for run in runs]),
        Column("RUN", "run", [state.label(run) for run in runs]),
        _numbers("BEST", "best", [result.best and result.best.value for result in results]),
        _numbers("AT STEP", "best_step", [r.best and r.best.step for r in results], str),
        _numbers("LAST", "last", [result.last for result in results]),
        _numbers("DURATION", "duration_s", [run.duration_s(now) for run in runs], format_duration),
        _numbers(
            "GPU-HOURS", "gpu_hours", [run.usage.device_hours for run in runs], formatting.hours
        ),
        *_settings(comparison.differing, [run.settings for run in runs]),
        Column("STATE", "state", _LazyStates(state, comparison)),
    ]


def group_columns(state: State, comparison: Comparison) -> list[Column]:
    """A row for each group of `--over`, best first."""
    groups = comparison.groups
    keys = [key for key in comparison.differing if any(key in group.config for group in groups)]
    return [
        rank_column([group.mean for group in groups]),
        Column("RUNS", "runs", [group_name(state, group) for group in groups]),
        *_settings(keys, [group.config for group in groups]),
        _numbers("MEAN", "mean", [group.mean for group in groups]),
        _numbers("STD", "std", [group.std for group in groups]),
        _numbers("COUNT", "count", [group.count for group in groups], str),
        Column("STATE", "state", [_group_state_text(state, comparison, group) for group in groups]),
    ]


def by_importance(columns: Sequence[Column], *, by_last: bool) -> list[int]:
    """The indexes of the columns that a narrow table can do without, the most telling first."""
    labels = next((column.values for column in columns if column.key == "run"), None)
    others = ("best" if by_last else "last", "best_step", "duration_s", "id", "gpu_hours")

    def rank(column: Column) -> int | None:
        if not column.is_setting:
            return 2 + others.index(column.key) if column.key in others else None
        if is_incidental(column.key) or (labels and is_in_labels(labels, column)):
            return 2 + len(others)
        return 1 if is_seed(column.key) else 0

    ranks = {at: found for at, column in enumerate(columns) if (found := rank(column)) is not None}
    return sorted(ranks, key=ranks.__getitem__)


def is_in_labels(labels: Sequence[str], column: Column) -> bool:
    """Whether each run's label already shows this setting."""
    return all(
        value is None or f" {short_key(column.key)}={column.text_at(row)} " in f"{label} "
        for row, (label, value) in enumerate(zip(labels, column.values, strict=True))
    )


def group_name(state: State, group: Group) -> str:
    """The names of the group's runs. Trials go by their sweep's, and logs by what theirs share."""
    runs = [state.parent_of(result.run) or result.run for result in group.results]
    first, *others = dict.fromkeys(
        state.label(run) if run.log_path else state.full_name(run) for run in runs
    )
    shared = os.path.commonprefix([first, *others])  # noqa: RUF071 (a folder's name may be cut)
    if others and all(run.log_path for run in runs) and (start := _WHOLE_WORDS.match(shared)):
        return f"{start[1]}…"
    return ", ".join([first, *others[:1]]) + (f" and {len(others) - 1} more" if others[1:] else "")


def group_label(state: State, group: Group) -> str:
    """The group's name with its settings, for a legend. Logs' paths would crowd those out."""
    settings = [
        setting_text(value) if key == ARGUMENTS else f"{short_key(key)}={setting_text(value)}"
        for key, value in group.config.items()
        if key != SCRIPT
    ]
    if settings and all(result.run.log_path for result in group.results):
        return " ".join(settings)
    return " ".join([group_name(state, group), *settings])


def state_text(state: State, comparison: Comparison, result: Result) -> str:
    """The run's state, and whether it diverged or lacks the metric."""
    parts = [activity(state, result.run)[0]]
    if has_diverged(result):
        parts.insert(0, "diverged")
    if result.last is None:
        parts.append(f"no {comparison.metric}")
    return "; ".join(parts)


def has_diverged(result: Result) -> bool:
    has_alert = any(kind in ("non_finite", "diverged") for kind, _ in result.run.alerts)
    return has_alert or not math.isfinite(result.last or 0.0) or _has_blown_up(result)


def _has_blown_up(result: Result) -> bool:
    """Whether a loss or an error ended far above both its first value and its best."""
    series, best, last = result.series, result.best, result.last
    if not (series and best and last and direction_of(series.name) == "min"):
        return False
    return best.value > 0 and last > _BLOW_UP_FACTOR * max(series.first, best.value)


def _group_state_text(state: State, comparison: Comparison, group: Group) -> str:
    """How many of its runs did not simply finish, as in `1 run failed`, or may be unlike."""
    counts: Counter[str] = Counter()
    for result in group.results:
        run = result.run
        if has_diverged(result):
            counts["diverged"] += 1
        elif run.failed:
            counts["failed"] += 1
        elif (doing := activity(state, run)[0]) not in _ORDINARY_STATES:
            counts[doing if doing == "pruned" or run.finished else "unfinished"] += 1
        if result.last is None:
            counts[f"without {comparison.metric}"] += 1
    if group.repeats:
        counts[f"with a repeated {comparison.over}"] = group.repeats
    parts = [f"{plural(count, 'run')} {what}" for what, count in counts.items()]
    if len(scripts := {result.run.script_digest for result in group.results} - {None}) > 1:
        parts.append(f"{len(scripts)} versions of the script")
    return "; ".join(parts)


def rank_column(scores: Sequence[float | None]) -> Column:
    """Equal scores share a rank, and a row without one has none."""
    first_at: dict[float, int] = {}
    ranks = [
        None if score is None else first_at.setdefault(score, place)
        for place, score in enumerate(scores, 1)
    ]
    return _numbers("#", "rank", ranks, str)


def _numbers(
    heading: str, key: str, values: list[Any], format: Callable[[Any], str] = formatting.value
) -> Column:
    return Column(heading, key, values, format, is_number=True)


def _settings(keys: Sequence[str], rows: Sequence[dict[str, Any]]) -> list[Column]:
    return [
        Column(key, key, [settings.get(key) for settings in rows], setting_text, is_setting=True)
        for key in keys
    ]
