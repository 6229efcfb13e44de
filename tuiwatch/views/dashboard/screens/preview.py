"""The overview's lower part: the selected run's charts, facts and output."""

import functools
import itertools
from collections.abc import Sequence
from typing import cast

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from tuiwatch.state import Run, State
from tuiwatch.views.dashboard.charts.model import Chart
from tuiwatch.views.dashboard.context import Context
from tuiwatch.views.dashboard.memo import Memo
from tuiwatch.views.dashboard.parts import charts, details, output
from tuiwatch.views.dashboard.screens.base import DashboardScreen
from tuiwatch.views.dashboard.text import Line
from tuiwatch.views.dashboard.widgets.charts import ChartGrid
from tuiwatch.views.dashboard.widgets.lines import Lines, set_height

_SIDE_FROM_WIDTH, _SIDE_WIDTH = 110, 36
_OUTPUT_FROM_HEIGHT = 21
"""With less room than this, the output is shown below the charts only if the job failed."""
_FAILURE_FROM_HEIGHT, _STAGES_FROM_HEIGHT = 13, 17
_LOWEST_CHART = 5
_CHART_REPAINT_S = 4.5
"""The overview stays open for days, and its charts are most of what it sends to the terminal."""


class RunPreview(Vertical):
    def __init__(self) -> None:
        super().__init__(classes="fill")
        self._facts = Lines("This run", classes="panel")
        self._charts = ChartGrid(charts.MOST_PREVIEWED, repaint_s=_CHART_REPAINT_S)
        self._side = Lines("This run", id="side", classes="panel")
        self._middle = Horizontal(self._charts, self._side, classes="fill")
        self._output = Lines("The output", classes="panel")
        self._known_charts, self._known_numbers = Memo[list[Chart]](), Memo[list[Line]]()

    def compose(self) -> ComposeResult:
        yield from (self._facts, self._middle, self._output)

    def show_message(self, lines: Sequence[Line], room: int) -> None:
        fits = self._framed(len(lines)) <= room
        self._show_facts("", lines if fits else [line for line in lines if line], room)
        self._show_output((), 0)
        self._middle.display = False

    def show_run(self, context: Context, run: Run, charted: charts.ChartedRuns, room: int) -> None:
        """The charts get the `room` that the run's stages and its output leave."""
        screen, label = cast(DashboardScreen, self.screen), context.state.label(run)
        width = screen.inner_width
        for each in dict.fromkeys([run, *charted.runs]):
            context.load(each)
        last_lines = run.last_lines
        printed = context.output_of(run).scrollback.written() or last_lines
        facts = _fact_lines(run, context.now, width, room)
        least_room = _FAILURE_FROM_HEIGHT if last_lines else _OUTPUT_FROM_HEIGHT
        has_output = printed and room >= least_room
        output_height = self._framed(min(room // 5, 10)) if has_output else 0
        chart_room = room - self._framed(len(facts)) - output_height
        has_side = width >= _SIDE_FROM_WIDTH and not screen.is_small
        columns, rows = charts.preview_shape(
            width, chart_room, len(charted.runs), side_width=_SIDE_WIDTH if has_side else 0
        )
        found = self._first_charts(charted, context.options.x, columns * rows)
        self._middle.display = bool(found) and (chart_room >= _LOWEST_CHART or not last_lines)
        if not self._middle.display:
            facts += self._numbers(charted, width, max(room // 3, 1))
            facts += [] if found else charts.why_no_charts(run, width)
            facts_height = self._framed(len(facts)) if printed else room
            self._show_facts(label, facts, facts_height)
            self._show_output(printed, room - facts_height)
            return
        if not has_side and chart_room > 9:
            facts += self._numbers(charted, width, 1)
        self._show_facts(label, facts, self._framed(len(facts)))
        self._show_output(printed, output_height)
        self._charts.show_charts(found, context.options, columns)
        self._side.display = has_side
        if has_side:
            self._side.set_titles([(label, "bold")])
            self._side.show(functools.partial(_side_lines, context.state, run))

    def _first_charts(self, charted: charts.ChartedRuns, x: str, count: int) -> list[Chart]:
        return self._known_charts.get(
            (charted.basis, x, count),
            lambda: list(itertools.islice(charts.charts_of(charted, x), count)),
        )

    def _numbers(self, charted: charts.ChartedRuns, width: int, most_rows: int) -> list[Line]:
        return self._known_numbers.get(
            (charted.basis, width, most_rows),
            lambda: charts.numbers_of(charted, "", width, most_rows),
        )

    def _framed(self, rows: int) -> int:
        return rows + cast(DashboardScreen, self.screen).frame_height if rows > 0 else 0

    def _show_facts(self, title: str, lines: Sequence[Line], height: int) -> None:
        set_height(self._facts, height)
        self._facts.set_titles([(title, "bold")])
        self._facts.show_lines(lines)

    def _show_output(self, printed: Sequence[str], height: int) -> None:
        set_height(self._output, height if height >= self._framed(1) else 0)
        self._output.set_titles([("Output", "bold")])
        self._output.show(functools.partial(output.tail, printed))


def _fact_lines(run: Run, now: float, width: int, room: int) -> list[Line]:
    """What stands above the charts: the run's pod, its verdict, its nodes and its stages."""
    lines = [*details.pod_line(run, now), *details.decision_card(run, width)]
    lines += details.slurm_lines(run, now)[: max(room // 3, 1)]
    if not run.series or room >= _STAGES_FROM_HEIGHT:
        lines += list(details.stages(run, width, failures=False))[-3:]
    return lines


def _side_lines(state: State, run: Run, width: int, height: int) -> list[Line]:
    alone = charts.charted_runs(state, run)
    if alone.is_overlay and alone.runs:  # A sweep.
        best = alone.runs[0]
        return [
            [(" leading: ", "dim"), (state.label(best), "bold")],
            *details.at_a_glance(state, best, width),
        ]
    lines = details.at_a_glance(state, run, width)
    return [*lines, [], *details.latest_values(run, width, height - len(lines) - 1)]
