"""A run's headline: the metric that says how well it did."""

import itertools
import math
import re
import weakref
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tuiwatch.core.events import SweepStatus, TrialStatus
from tuiwatch.state import names
from tuiwatch.state.direction import direction_of
from tuiwatch.state.root import State
from tuiwatch.state.runs import Run
from tuiwatch.state.series import Series

_EPISODE = re.compile(r"\bep(?:isode|isodic)?\b")
_THE_REWARD = re.compile(r"(?:mean |avg |average )?reward(?: mean)?")
_REWARD_STATISTIC = re.compile(r"(?:mean|avg|average) reward|reward (?:mean|std)")
_TERM_OF_A_REWARD = re.compile(r"(?i)rewards?/(?!mean\Z)")
_TOP_OF_SEVERAL = re.compile(r"\b(?:top|accuracy) (?:k|[2-9]|\d\d+)\b")
_OF_A_BATCH = re.compile(r"\b(?:step|batch)\b")
_NUMBERED_SET = re.compile(r"valid(?:ation)?_([0-9]{1,3})\b")
"""Boosting libraries number the sets that they score. The first is often the training set."""
_known: "weakref.WeakKeyDictionary[Run, tuple[int, Series | None]]" = weakref.WeakKeyDictionary()


@dataclass(frozen=True, slots=True)
class Headline:
    name: str
    value: float | None
    """The metric's last value, or a sweep's best objective. None if it has none yet."""


class _Drawbacks(NamedTuple):
    """What speaks against a series as the headline, the weightiest first."""

    is_a_tally: bool
    says_little: bool
    is_of_training: bool
    is_of_a_batch: bool
    is_of_the_test: bool
    is_best_so_far: bool
    kind: int
    is_a_side_reward: bool
    is_an_extreme: bool
    is_lenient: bool
    """As `top5` is beside `top1`."""
    has_a_cutoff: bool
    """As `Hits@1` has, beside an `MRR` that takes in the whole ranking."""
    is_named_for_a_batch: bool
    is_a_single_number: bool
    is_of_a_part: bool
    """As `road/IoU` is beside `car/IoU`."""
    earlier_set: int


def headline(state: State, run: Run) -> Headline | None:
    """The requested metric, or else the best candidate. None if no metric is suitable."""
    if sweep_status := run.latest(SweepStatus):
        best = leaderboard(state, run)[:1]
        return Headline(sweep_status.metric, objective(best[0]) if best else None)
    if run.is_array:
        tasks = leaderboard(state, run)
        return headline(state, tasks[0]) if tasks else None
    wanted = wanted_metric(state, run)
    series = find_metric(run, wanted) if wanted else _likeliest(run)
    if series:
        return Headline(series.name, series.last)
    return Headline(wanted, objective(run)) if wanted else None


def find_metric(run: Run, name: str) -> Series | None:
    """The series called `name`. Failing that, a bare `accuracy` finds `eval/accuracy`."""
    wanted = names.describe(name)
    if (series := run.curves.find(name)) or wanted.split != "training":
        return series
    ending = f" {wanted.quantity}"
    matches = [
        s for s in run.curves.by_prominence if f" {_describe(run, s).quantity}".endswith(ending)
    ]
    return _best_candidate(run, matches)


def wanted_metric(state: State, run: Run) -> str | None:
    """The metric that `--metric` or the run's sweep names."""
    sweep_status = sweep_of(state, run)
    return (
        state.headline_metric
        or run.headline_metric
        or (
            parent.headline_metric if (parent := state.parent_of(run)) and parent.is_array else None
        )
        or (sweep_status.metric if sweep_status else None)
    )


def sweep_of(state: State, trial: Run) -> SweepStatus | None:
    parent = state.parent_of(trial)
    return parent.latest(SweepStatus) if parent else None


def objective(trial: Run) -> float | None:
    """A trial's objective value, or None unless the trial is complete."""
    status = trial.latest(TrialStatus)
    return status.objective if status and status.state == "complete" else None


def leaderboard(state: State, sweep: Run) -> list[Run]:
    """A sweep's trials: complete ones first, best to worst, then the rest, newest first."""
    if sweep.is_array:
        return sorted(state.children(sweep), key=lambda task: _task_rank(state, task))
    sweep_status = sweep.latest(SweepStatus)
    sign = -1 if sweep_status and sweep_status.direction == "maximize" else 1

    def sort_key(trial: Run) -> tuple[bool, float]:
        value = objective(trial)
        return value is None, sign * (value or 0.0)

    newest_first = state.children(sweep)[::-1]
    return sorted(newest_first, key=sort_key)


def _task_rank(state: State, task: Run) -> tuple[bool, float, int]:
    """An array's tasks go by their headlines, if it is known which way is better."""
    main = headline(state, task)
    if main is None or main.value is None or not math.isfinite(main.value):
        return True, 0.0, task.own_config.get("task", 0)
    sign = {"min": 1, "max": -1, None: 0}[direction_of(main.name)]
    return False, sign * main.value, task.own_config.get("task", 0)


def _likeliest(run: Run) -> Series | None:
    """The best of all the run's series. A list of many runs asks again on every key."""
    revision, series = _known.get(run, (None, None))
    if revision != run.revision:
        series = _best_candidate(run, run.curves.by_prominence)
        _known[run] = run.revision, series
    return series


def _best_candidate(run: Run, curves: Sequence[Series]) -> Series | None:
    """The main evaluation metric, else the training loss, else the most likely score."""
    described = [(series, _describe(run, series)) for series in curves]
    candidates = [(series, name) for series, name in described if name.kind != "bookkeeping"]
    # A named loss, such as `lm_loss`, is the total loss only if it is the only named loss.
    has_parts = len({name.quantity for _, name in candidates if name.kind == "named_loss"}) > 1
    kinds: list[names.Kind] = (
        ["loss", "reward", "score", "named_loss", "other"]
        if has_parts
        else ["loss", "reward", "named_loss", "score", "other"]
    )
    if has_reward := _trains_a_policy({name.quantity for _, name in described}):
        kinds.sort(key=lambda kind: kind != "reward")

    parts = Counter(filter(None, (_part_measure(series.name) for series, _ in candidates)))

    def rank(candidate: tuple[Series, names.Description]) -> _Drawbacks:
        series, name = candidate
        # A detector prints its mAP with no word for a split, and writes `val/box_loss` to a file.
        is_routine = series.name in run.evaluation_metrics and series.count > 1
        is_unlabelled = is_routine and names.describe(series.name).split == "training"
        validates = is_unlabelled and (has_parts or series.name in run.validation_metrics)
        split = "validation" if validates else name.split
        if has_reward and _TERM_OF_A_REWARD.search(series.name):
            split = names.describe(series.name).split
        is_reward, numbered = name.kind == "reward", _NUMBERED_SET.match(series.name)
        is_stale = name.is_best_so_far and _is_from_before_training(series, run)
        cut = names.SCORE_AT_A_CUTOFF.search(series.name)
        return _Drawbacks(
            is_a_tally=name.kind == "other" and _counts_evenly(series),
            says_little=name.kind == "other" or is_stale,
            is_of_training=split == "training",
            is_of_a_batch=series.name in run.batch_metrics,
            is_of_the_test=split == "test",
            is_best_so_far=name.is_best_so_far,
            kind=kinds.index(name.kind),
            is_a_side_reward=is_reward and has_reward and not _THE_REWARD.fullmatch(name.quantity),
            is_an_extreme=is_reward and name.quantity.endswith((" max", " min")),
            is_lenient=cut["cutoff"] != "1" if cut else bool(_TOP_OF_SEVERAL.search(name.quantity)),
            has_a_cutoff=bool(cut),
            is_named_for_a_batch=name.split != "training"
            and bool(_OF_A_BATCH.search(name.quantity)),
            is_a_single_number=series.count == 1,
            is_of_a_part=parts[_part_measure(series.name)] > 1,
            earlier_set=-int(numbered[1]) if numbered else 0,
        )

    return min(candidates, key=rank)[0] if candidates else None


def _part_measure(name: str) -> str:
    """`IoU` for `eval/road/IoU`. Empty if no more than a split stands before the slash."""
    part, _, measure = name.rpartition("/")
    is_a_part = names.describe(part).quantity and names.describe(measure).quantity
    # `rewards/mean` and `length/mean` are two measures, and no parts of one.
    return measure if is_a_part and measure.lower() not in names.STATISTICS else ""


def _trains_a_policy(quantities: set[str]) -> bool:
    """Then the loss says little.

    A bare `reward` may be one step's, or a term of the loss. A reward model has an accuracy.
    """
    return any(map(_REWARD_STATISTIC.fullmatch, quantities)) and "accuracy" not in quantities


def _counts_evenly(series: Series) -> bool:
    """As the frames or the examples seen so far do."""
    rises = {after - before for before, after in itertools.pairwise(series.opening)}
    return len(series.opening) > 2 and len(rises) == 1 and min(rises) >= 1


def _is_from_before_training(series: Series, run: Run) -> bool:
    return series.count == 1 and run.step is not None and math.isnan(series.steps[-1])


def _describe(run: Run, series: Series) -> names.Description:
    """Classify the series' name, counting episode returns and declared metrics as evaluations."""
    name = names.describe(series.name)
    # In reinforcement learning, episode returns measure success and the loss does not.
    is_episode_return = name.kind == "reward" and _EPISODE.search(name.quantity)
    if name.split == "training" and (is_episode_return or series.name in run.evaluation_metrics):
        return name._replace(split="test")
    return name
