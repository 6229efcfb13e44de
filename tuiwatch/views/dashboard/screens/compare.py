"""The runs ranked by one metric, above the curves of the marked ones."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from tuiwatch.core.errors import UsageError
from tuiwatch.state import Run
from tuiwatch.state.comparison import Comparison, compare
from tuiwatch.state.run_settings import is_seed
from tuiwatch.views.dashboard.context import Context
from tuiwatch.views.dashboard.keys import in_footer, key
from tuiwatch.views.dashboard.parts import charts
from tuiwatch.views.dashboard.parts.ranker import Choices, Ranker
from tuiwatch.views.dashboard.parts.ranking import Ranking
from tuiwatch.views.dashboard.screens.base import BACK, GLOBAL_KEYS, Command, DashboardScreen
from tuiwatch.views.dashboard.screens.chart_actions import chart_keys
from tuiwatch.views.dashboard.screens.run_actions import RUN_KEYS, STOP, WHY
from tuiwatch.views.dashboard.screens.run_list import FILTER, MORE_SORT_KEYS, SORT, RunListScreen
from tuiwatch.views.dashboard.table import Sorting, Table
from tuiwatch.views.dashboard.text import side_notes, spread
from tuiwatch.views.dashboard.widgets.bars import KeyFooter
from tuiwatch.views.dashboard.widgets.charts import ChartGrid
from tuiwatch.views.dashboard.widgets.lines import Lines, set_height
from tuiwatch.views.dashboard.widgets.rows import RowList

_MANY_RUNS = 300
"""With more, the screen opens with its last ranking, and ranks again once that is painted."""


class CompareScreen(RunListScreen):
    TAB = "compare"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("space", "mark", "Mark the row, to draw its curves", "mark"),
        in_footer(FILTER, "filter"),
        in_footer(SORT, "sort"),
        *MORE_SORT_KEYS,
        key("g", "group", "Group runs that differ only in their seed, or list each", "seeds"),
        key("D", "diff", "Diff two marked runs, or the selected one against the best", "diff"),
        key("m", "next_metric", "Rank by the next metric"),
        key("b", "toggle_last", "Rank by the best value, or by the last"),
        key("i", "invert", "Invert the direction: lower is better, or higher"),
        key("u", "unmark", "Unmark every run"),
        key("enter", "open", "Open the run"),
        WHY,
        STOP,
        *RUN_KEYS,
        *chart_keys(fills_footer=False),
        BACK,
        *GLOBAL_KEYS,
    ]

    def __init__(self, context: Context) -> None:
        super().__init__(context, RowList("The ranking"), Sorting("rank"))
        self._explanation = Lines("The ranking", classes="line")
        self._charts = ChartGrid(charts.MOST_PREVIEWED)
        self._numbers = Lines("The numbers", classes="panel")
        self._ranker = Ranker(self.state)
        self._filter_for_sweep = ""
        self._order: list[int] = []
        """For each row from the top, its index in the ranking."""

    @property
    def _ranking(self) -> Ranking | None:
        return self._ranker.ranking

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

    def prepare(self, *arguments: Any) -> None:
        """Takes the screen beneath. From a sweep, its trials are compared."""
        self.context.load(None)
        run = arguments[0].current_run()
        trials = f"{run.name}/" if run and run.kind == "sweep" else ""
        if trials != self._filter_for_sweep:
            self._filter_for_sweep, self._ranker.choices = trials, Choices(filter=trials)
            self._rows.wanted = None
        if len(self.state.runs) > _MANY_RUNS:
            self._ranker.pause()
            self.call_after_refresh(self._catch_up)

    def draw_ahead(self, beneath: DashboardScreen) -> None:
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

    def sort_keys(self) -> list[str]:
        return self._ranking.sort_keys if self._ranking else []

    def update(self) -> None:
        super().update()
        self._ranker.update(self.context.now)
        found, width = self._ranking, self.inner_width
        room = self.app.size.height - 3 - (1 if self._search.display else 0)
        self._order = order = found.order(self._sorting) if found else []
        self._rows.set_keys([found.members[index][0].id for index in order] if found else [])
        rows = max(min(len(order), room * 2 // 5), 1)
        set_height(self._rows, rows + self.frame_height)
        comparison = found.comparison if found else None
        self.charted = charted = charts.best_or_marked(self.state, comparison, self.context.marked)
        table = found.table(self._sorting, width - 1) if found else Table([])
        self._rows.show_rows(
            table,
            lambda at: found.row(table, order[at], charted.looks) if found else [],
            [("#", "bold")],
        )
        typed, notes = self._ranker.choices.filter, self.context.options.notes
        right = side_notes([f"/{typed}", *notes] if typed else notes)
        self._explanation.show(lambda width, _: [spread(self._ranker.sentence, right, width)])
        self._show_charts(charted, room - rows - self.frame_height)

    def commands(self) -> Iterator[Command]:
        yield from super().commands()
        for name in self._ranker.metrics():
            yield Command(
                f"Rank by {name}", functools.partial(self._choose, metric=name, direction=None)
            )
        for name in self._ranking.comparison.differing if self._ranking else ():
            yield Command(f"Average over {name}", functools.partial(self._choose, over=name))

    def action_back(self) -> None:
        """As on the overview, a filter that was typed goes first."""
        if self._ranker.choices.filter in ("", self._filter_for_sweep):
            super().action_back()
        else:
            self._choose(filter=self._filter_for_sweep)

    def action_mark(self) -> None:
        self.context.toggle_marks(self._current_members())
        self.draw()

    def action_unmark(self) -> None:
        self.context.clear_marks()
        self.draw()

    def action_search(self) -> None:
        self._open_filter(self._ranker.choices.filter, lambda text: self._choose(filter=text))

    def action_group(self) -> None:
        seeds = filter(is_seed, self._ranking.comparison.differing if self._ranking else ())
        if self._ranker.choices.over:
            self._choose(over=None)
        elif seed := next(seeds, None):
            self._choose(over=seed)
        else:
            self.context.say(
                "These runs do not differ in a seed. ctrl+p averages over any setting."
            )

    def action_next_metric(self) -> None:
        if metrics := self._ranker.metrics():
            now = self._ranking.comparison.metric if self._ranking else None
            at = metrics.index(now) + 1 if now in metrics else 0
            self._choose(metric=metrics[at % len(metrics)], direction=None)

    def action_toggle_last(self) -> None:
        self._choose(by_last=not self._ranker.choices.by_last)

    def action_invert(self) -> None:
        if self._ranking:
            self._choose(direction="max" if self._ranking.comparison.direction == "min" else "min")

    async def action_diff(self) -> None:
        marked, current = self.context.marked, self.current_run()
        best = self._ranking.comparison.results[0].run if self._ranking else None
        pair = marked if len(marked) == 2 else [marked[0] if len(marked) == 1 else best, current]
        if None in pair or pair[0] is pair[1]:
            self.context.say("Mark two runs, or select one that is not the best.")
        else:
            await self.navigator.show("diff", *pair)

    def _catch_up(self) -> None:
        self._ranker.resume()
        self.draw()

    def _choose(self, **changes: Any) -> None:
        self._ranker.choices = replace(self._ranker.choices, **changes)
        self._draw_at_cursor()

    def _sort(self, sorting: Sorting) -> None:
        """The cursor goes to the top, since that is what the sorting is to show."""
        self._rows.wanted = None
        super()._sort(sorting)

    def _current_members(self) -> list[Run]:
        at = self._rows.cursor
        return self._ranking.members[self._order[at]] if self._ranking and at is not None else []

    def _show_charts(self, charted: charts.ChartedRuns, room: int) -> None:
        if self.is_current:  # Long runs are not read for a screen that may never be opened.
            for run in charted.runs:
                self.context.load(run)
        options, width = self.context.options, self.inner_width
        curves = len(set(charted.looks.values()))
        columns, rows = charts.preview_shape(width, room, curves)
        found = list(itertools.islice(charts.charts_of(charted, options.x), columns * rows))
        self._charts.show_charts(found, options, columns)
        self._charts.display = bool(found)
        set_height(self._numbers, 0 if found else room)
        self._numbers.show_lines([] if found else charts.numbers_of(charted, "", width, room))
