"""Keeps the Compare screen's ranking up to date, without ranking many runs for every frame."""

import functools
import math
import time
from dataclasses import dataclass

from tuiwatch.core.errors import UsageError
from tuiwatch.state import Run, State
from tuiwatch.state.comparison import (
    Comparison,
    UnknownDirectionError,
    compare,
    metric_for,
    rankable_runs,
)
from tuiwatch.state.direction import Direction
from tuiwatch.state.names import meaning
from tuiwatch.state.run_filter import RunFilter
from tuiwatch.views.dashboard.memo import Memo
from tuiwatch.views.dashboard.parts.ranking import Ranking
from tuiwatch.views.dashboard.text import Line
from tuiwatch.views.ranking import explanation

_PAUSE_FACTOR = 50
"""While runs change, the next ranking waits this many times as long as the last one took."""


@dataclass(frozen=True, slots=True)
class Choices:
    """What the user has chosen. None leaves the choice to `compare`."""

    filter: str = ""
    metric: str | None = None
    direction: Direction | None = None
    by_last: bool = False
    over: str | None = None


class Ranker:
    def __init__(self, state: State) -> None:
        self.choices = Choices()
        self.ranking: Ranking | None = None
        self.sentence: Line = []
        """How the runs are ranked, or why they cannot be."""
        self._state = state
        self._ranked_choices: Choices | None = None
        self._ranked_revision: object = None
        self._known_runs = Memo[tuple[list[Run], str]]()
        self._paused_until = 0.0

    def pause(self) -> None:
        """Keep the last ranking although runs change, until `resume`."""
        self._paused_until = math.inf

    def resume(self) -> None:
        self._paused_until = 0.0

    def update(self, now: float) -> None:
        """Rank again if the choices have changed, or if the runs have and the pause is over."""
        runs, began = self._state.runs, time.monotonic()
        revision = len(runs), sum(run.revision for run in runs.values())
        if self.choices == self._ranked_choices and (
            revision == self._ranked_revision
            or (began < self._paused_until and not self._lists_a_removed_run())
        ):
            return
        self._ranked_choices, self._ranked_revision = self.choices, revision
        try:
            # Finding the runs and their metric is half of the work, and most keys change neither.
            basis = self.choices.filter, self.choices.metric, revision
            listed, metric = self._known_runs.get(basis, self._runs_and_metric)
            comparison, self.sentence = self._compare(listed, metric)
            self.ranking = Ranking(self._state, comparison, now)
        except UsageError as error:
            self.ranking, self.sentence = None, [(f" {error.message}", "warn")]
        self._paused_until = began + _PAUSE_FACTOR * (time.monotonic() - began)

    def metrics(self) -> list[str]:
        """The metrics that the listed runs can be ranked by, each in one spelling."""
        runs = reversed(self._listed_runs())
        names = [series.name for run in runs for series in run.curves.by_prominence]
        if self.ranking:
            names.append(self.ranking.comparison.metric)
        return list({meaning(name): name for name in names}.values())

    def _lists_a_removed_run(self) -> bool:
        results = self.ranking.comparison.results if self.ranking else []
        return any(result.run.id not in self._state.runs for result in results)

    def _listed_runs(self) -> list[Run]:
        state, wanted = self._state, RunFilter(self.choices.filter)
        return [run for run in rankable_runs(state.runs.values()) if wanted.matches(state, run)]

    def _runs_and_metric(self) -> tuple[list[Run], str]:
        runs = self._listed_runs()
        return runs, metric_for(self._state, runs, self.choices.metric)

    def _compare(self, runs: list[Run], metric: str) -> tuple[Comparison, Line]:
        chosen = self.choices
        rank = functools.partial(
            compare, self._state, runs, metric=metric, by_last=chosen.by_last, over=chosen.over
        )
        try:
            comparison = rank(direction=chosen.direction)
        except UnknownDirectionError as error:
            return rank(direction="min"), [(f" {error.message} Lowest first; i inverts.", "warn")]
        return comparison, [(f" {explanation(comparison)}", "dim")]
