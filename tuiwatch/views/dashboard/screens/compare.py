"""The runs ranked by one metric, above the curves of the marked ones."""

import functools
import itertools
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from tuiwatch.core.errors import UsageError
from tuiwatch.state import Run
from tuiwatch.state.comparison import (
    Comparison,
    UnknownDirectionError,
    compare,
    contestants,
    metric_for,
)
from tuiwatch.state.direction import Direction
from tuiwatch.state.names import meaning
from tuiwatch.state.run_filter import RunFilter
from tuiwatch.state.run_settings import is_seed
from tuiwatch.views import ranking
from tuiwatch.views.dashboard.charts.model import MOST_CURVES, look_of
from tuiwatch.views.dashboard.context import Context
from tuiwatch.views.dashboard.keys import key
from tuiwatch.views.dashboard.parts import charts
from tuiwatch.views.dashboard.parts.ranking import Ranking
from tuiwatch.views.dashboard.screens.base import (
    BACK,
    GLOBAL_KEYS,
    Command,
    DashboardScreen,
    MainScreen,
)
from tuiwatch.views.dashboard.screens.overview import FILTER_EXAMPLE
from tuiwatch.views.dashboard.screens.run_actions import (
    RUN_KEYS,
    WHY_HELP,
    ChartActions,
    RunActions,
    chart_keys,
)
from tuiwatch.views.dashboard.table import Sorting, Table
from tuiwatch.views.dashboard.text import Line, side_notes, spread
from tuiwatch.views.dashboard.widgets.bars import KeyFooter, SearchBar
from tuiwatch.views.dashboard.widgets.charts import ChartGrid
from tuiwatch.views.dashboard.widgets.lines import Lines, set_height
from tuiwatch.views.dashboard.widgets.rows import RowList

_DRAWN_UNMARKED = 5
"""Without marks, the curves of this many of the best rows are drawn."""
_MOST_CHARTS = 6
_MANY_RUNS = 300
"""With more, the screen opens with its last ranking, and ranks again once that is painted."""
_REST_FACTOR = 50
"""While runs change, ranking them again gets one part of the time to this many."""


@dataclass(frozen=True, slots=True)
class _Question:
    """What the user has chosen. None leaves the choice to `compare`."""

    filter: str = ""
    metric: str | None = None
    direction: Direction | None = None
    by_last: bool = False
    over: str | None = None


class CompareScreen(MainScreen, ChartActions, RunActions):
    TAB = "compare"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("space", "mark", "Mark the row, to draw its curves", "mark"),
        key("slash", "search", "Filter the runs by name, tag or setting", "filter"),
        key("greater_than_sign", "sort(1)", "Sort by the next column", "sort"),
        key("less_than_sign", "sort(-1)", "Sort by the column before"),
        key("S", "reverse", "Sort the other way round"),
        key("g", "group", "Group runs that differ only in their seed, or list each", "seeds"),
        key("D", "diff", "Diff two marked runs, or the selected one against the best", "diff"),
        key("m", "next_metric", "Rank by the next metric"),
        key("b", "toggle_last", "Rank by the best value, or by the last"),
        key("i", "invert", "Invert the direction: lower is better, or higher"),
        key("u", "unmark", "Unmark every run"),
        key("enter", "open", "Open the run"),
        key("w", "why", WHY_HELP),
        key("x", "stop", "Stop the run, after a confirmation"),
        *RUN_KEYS,
        *chart_keys(in_footer=False),
        BACK,
        *GLOBAL_KEYS,
    ]

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._explanation = Lines("The ranking", classes="line")
        self._rows = RowList("The ranking")
        self._charts = ChartGrid(_MOST_CHARTS)
        self._numbers = Lines("The numbers", classes="panel")
        self._search = SearchBar()
        self._question, self._sorting = _Question(), Sorting("rank")
        self._filter_for_sweep = ""
        self._ranking: Ranking | None = None
        self._sentence: Line = []
        self._ranked_for: tuple[_Question, object] | None = None
        self._field_for: object = None
        self._known_field: tuple[list[Run], str] = [], ""
        self._rests_until = 0.0
        self._order: list[int] = []

    def compose(self) -> ComposeResult:
        yield from super().compose()
        yield from (
            self._explanation,
            self._rows,
            self._charts,
            self._numbers,
            self._search,
            KeyFooter(),
        )

    def prepare(self, *subject: Any) -> None:
        """Takes the screen beneath. From a sweep, its trials are compared."""
        self.context.load(None)
        run = subject[0].current_run()
        trials = f"{run.name}/" if run and run.kind == "sweep" else ""
        if trials != self._filter_for_sweep:
            self._filter_for_sweep, self._question = trials, _Question(filter=trials)
            self._rows.wanted = None
        if len(self.state.runs) > _MANY_RUNS:
            self._rests_until = math.inf
            self.call_after_refresh(self._catch_up)

    def rehearse(self, beneath: DashboardScreen) -> None:
        self._catch_up()

    def current_run(self) -> Run | None:
        """Of a group, its best run."""
        return next(iter(self._current_members()), None)

    def reported(self) -> Comparison:
        """The marked runs, or else all that are listed."""
        if self._ranking is None:
            raise UsageError("There is no ranking to report on.")
        listed = self._ranking.comparison
        if not (marked := self.context.marked):
            return listed
        direction = listed.direction if listed.direction_source == "asked" else None
        return compare(
            self.state,
            marked,
            metric=listed.metric,
            direction=direction,
            by_last=listed.by_last,
            over=listed.over,
        )

    def update(self) -> None:
        super().update()
        self._rank()
        found, width = self._ranking, self.inner_width
        room = self.app.size.height - 3 - (1 if self._search.display else 0)
        self._order = order = found.order(self._sorting) if found else []
        self._rows.set_keys([found.members[index][0].id for index in order] if found else [])
        rows = max(min(len(order), room * 2 // 5), 1)
        set_height(self._rows, rows + self.frame_height)
        self.subject = subject = self._subject()
        table = found.table(self._sorting, width - 1) if found else Table([])
        self._rows.show_rows(
            table,
            lambda at: found.row(table, order[at], subject.looks) if found else [],
            [("#", "bold")],
        )
        notes = [
            *([f"/{self._question.filter}"] if self._question.filter else []),
            *self.context.options.notes,
        ]
        right = side_notes(notes)
        self._explanation.show(lambda width, _: [spread(self._sentence, right, width)])
        self._show_charts(subject, room - rows - self.frame_height)

    def commands(self) -> Iterator[Command]:
        yield from super().commands()
        for name in self._metrics():
            yield Command(
                f"Rank by {name}", functools.partial(self._ask_for, metric=name, direction=None)
            )
        for name in self._ranking.comparison.differing if self._ranking else ():
            yield Command(f"Average over {name}", functools.partial(self._ask_for, over=name))

    def on_row_list_moved(self) -> None:
        self.draw()

    async def on_row_list_chosen(self) -> None:
        await self.action_open()

    def on_row_list_heading_clicked(self, event: RowList.HeadingClicked) -> None:
        self._sort(self._sorting.by(event.key))

    async def action_open(self) -> None:
        if run := self.current_run():
            await self.open_run(run)

    def action_back(self) -> None:
        """As on the overview, a filter that was typed goes first."""
        if self._question.filter in ("", self._filter_for_sweep):
            super().action_back()
        else:
            self._ask_for(filter=self._filter_for_sweep)

    def action_mark(self) -> None:
        self.context.toggle_marks(self._current_members())
        self.draw()

    def action_unmark(self) -> None:
        self.context.clear_marks()
        self.draw()

    def action_search(self) -> None:
        self._search.open(
            "Filter", self._question.filter, FILTER_EXAMPLE, lambda text: self._ask_for(filter=text)
        )
        self.draw()

    def action_sort(self, by: int) -> None:
        if self._ranking:
            self._sort(self._sorting.moved(self._ranking.sort_keys, by))

    def action_reverse(self) -> None:
        self._sort(self._sorting.by(self._sorting.key))

    def action_group(self) -> None:
        seeds = filter(is_seed, self._ranking.comparison.differing if self._ranking else ())
        if self._question.over:
            self._ask_for(over=None)
        elif seed := next(seeds, None):
            self._ask_for(over=seed)
        else:
            self.context.say(
                "These runs do not differ in a seed. ctrl+p averages over any setting."
            )

    def action_next_metric(self) -> None:
        if metrics := self._metrics():
            now = self._ranking.comparison.metric if self._ranking else None
            at = metrics.index(now) + 1 if now in metrics else 0
            self._ask_for(metric=metrics[at % len(metrics)], direction=None)

    def action_toggle_last(self) -> None:
        self._ask_for(by_last=not self._question.by_last)

    def action_invert(self) -> None:
        if self._ranking:
            self._ask_for(direction="max" if self._ranking.comparison.direction == "min" else "min")

    async def action_diff(self) -> None:
        marked, current = self.context.marked, self.current_run()
        best = self._ranking.comparison.results[0].run if self._ranking else None
        pair = marked if len(marked) == 2 else [marked[0] if len(marked) == 1 else best, current]
        if None in pair or pair[0] is pair[1]:
            self.context.say("Mark two runs, or select one that is not the best.")
        else:
            await self.navigator.show("diff", *pair)

    def _catch_up(self) -> None:
        self._rests_until = 0.0
        self.draw()

    def _ask_for(self, **changes: Any) -> None:
        self._question = replace(self._question, **changes)
        self.draw()
        self._rows.reveal_cursor()

    def _sort(self, sorting: Sorting) -> None:
        """The cursor goes to the top, since that is what the sorting is to show."""
        self._sorting, self._rows.wanted = sorting, None
        self.draw()
        self._rows.reveal_cursor()

    def _current_members(self) -> list[Run]:
        at = self._rows.cursor
        return self._ranking.members[self._order[at]] if self._ranking and at is not None else []

    def _listed_runs(self) -> list[Run]:
        wanted = RunFilter(self._question.filter)
        return [
            run for run in contestants(self.state.runs.values()) if wanted.matches(self.state, run)
        ]

    def _metrics(self) -> list[str]:
        runs = reversed(self._listed_runs())
        by_meaning = {meaning(s.name): s.name for run in runs for s in run.curves.by_prominence}
        if self._ranking:
            by_meaning[meaning(self._ranking.comparison.metric)] = self._ranking.comparison.metric
        return list(by_meaning.values())

    def _rank(self) -> None:
        """Rank the runs again if the question has changed, or the runs have and it is time."""
        runs, began = self.state.runs, time.monotonic()
        basis = self._question, (len(runs), sum(run.revision for run in runs.values()))
        is_same_question = self._ranked_for and self._ranked_for[0] == self._question
        is_intact = not self._ranking or all(
            r.run.id in runs for r in self._ranking.comparison.results
        )
        if basis == self._ranked_for or (
            is_same_question and is_intact and began < self._rests_until
        ):
            return
        self._ranked_for = basis
        try:
            comparison, self._sentence = self._compare(*self._field(basis[1]))
            self._ranking = Ranking(self.state, comparison, self.context.now)
        except UsageError as error:
            self._ranking, self._sentence = None, [(f" {error.message}", "warn")]
        self._rests_until = began + _REST_FACTOR * (time.monotonic() - began)

    def _field(self, revision: object) -> tuple[list[Run], str]:
        """The listed runs and their metric. Finding these is half of the work of ranking them."""
        basis = self._question.filter, self._question.metric, revision
        if self._field_for != basis:
            runs = self._listed_runs()
            self._known_field = runs, metric_for(self.state, runs, self._question.metric)
            self._field_for = basis
        return self._known_field

    def _compare(self, runs: list[Run], metric: str) -> tuple[Comparison, Line]:
        asked = self._question
        rank = functools.partial(
            compare, self.state, runs, metric=metric, by_last=asked.by_last, over=asked.over
        )
        try:
            comparison = rank(direction=asked.direction)
        except UnknownDirectionError as error:
            return rank(direction="min"), [(f" {error.message} Lowest first; i inverts.", "warn")]
        return comparison, [(f" {ranking.explanation(comparison)}", "dim")]

    def _subject(self) -> charts.Subject:
        """The marked rows, or else the best. The runs of a group share its look and its label."""
        found, marked = self._ranking, self.context.marked
        if found is None:
            return charts.overlay_of(self.state, [], "")
        metric, groups = found.comparison.metric, found.comparison.groups
        if not groups:
            scored = (result.run for result in found.comparison.results if result.series)
            return charts.overlay_of(
                self.state, marked or list(itertools.islice(scored, _DRAWN_UNMARKED)), metric
            )
        chosen = [g for g in groups if any(result.run in marked for result in g.results)]
        chosen = chosen or groups[:_DRAWN_UNMARKED]
        members = [
            (index, group, result.run)
            for index, group in enumerate(chosen)
            for result in group.results
        ]
        members = members[: 2 * MOST_CURVES]
        looks = {run.id: look_of(index, len(chosen)) for index, _, run in members}
        labels = {run.id: ranking.group_label(self.state, group) for _, group, run in members}
        return charts.Subject(
            [run for _, _, run in members], looks, labels, metric, is_overlay=True
        )

    def _show_charts(self, subject: charts.Subject, room: int) -> None:
        if self.is_current:  # Long runs are not read for a screen that may never be opened.
            for run in subject.runs:
                self.context.load(run)
        options, width = self.context.options, self.inner_width
        shape = charts.grid_shape(
            width, room * 3 // 4, _MOST_CHARTS, len(set(subject.looks.values()))
        )
        columns, rows = (1, 1) if width < 98 else shape
        found = list(itertools.islice(charts.charts_of(subject, options.x), columns * rows))
        self._charts.show_charts(found, options, columns)
        self._charts.display = bool(found)
        set_height(self._numbers, 0 if found else room)
        self._numbers.show_lines([] if found else charts.numbers_of(subject, "", width, room))
