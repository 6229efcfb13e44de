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
_MOST_CHARTS = 6
_OUTPUT_FROM_HEIGHT = 21
"""With less room than this, the output is shown below the charts only if the job failed."""
_LOWEST_CHART = 5
_CHART_REST_S = 4.5
"""The overview stays open for days, and its charts are most of what it sends to the terminal."""


class RunPreview(Vertical):
    def __init__(self) -> None:
        super().__init__(classes="fill")
        self._facts = Lines("This run", classes="panel")
        self._charts = ChartGrid(_MOST_CHARTS, rest_s=_CHART_REST_S)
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

    def show_run(self, context: Context, run: Run, subject: charts.Subject, room: int) -> None:
        """The charts get the `room` that the run's stages and its output leave."""
        screen, label = cast(DashboardScreen, self.screen), context.state.label(run)
        width = screen.inner_width
        for each in dict.fromkeys([run, *subject.runs]):
            context.load(each)
        last_lines = run.job.last_lines if run.job else ()
        printed = context.output_of(run).scrollback.written() or last_lines
        facts = [*details.pod_line(run, context.now), *details.decision_card(run, width)]
        facts += details.slurm_lines(run, context.now)[: max(room // 3, 1)]
        if not run.series or room > 16:
            facts += list(details.stages(run, width, failures=False))[-3:]
        has_output = printed and (room >= _OUTPUT_FROM_HEIGHT or (last_lines and room > 12))
        output_height = self._framed(min(room // 5, 10)) if has_output else 0
        chart_room = room - self._framed(len(facts)) - output_height
        has_side = width >= _SIDE_FROM_WIDTH and not screen.is_small
        chart_width = width - (_SIDE_WIDTH if has_side else 0)
        shape = charts.grid_shape(chart_width, chart_room * 3 // 4, _MOST_CHARTS, len(subject.runs))
        columns, rows = (1, 1) if width < 98 else shape
        found = self._first_charts(subject, context.options.x, columns * rows)
        self._middle.display = bool(found) and (chart_room >= _LOWEST_CHART or not last_lines)
        if not self._middle.display:
            facts += self._numbers(subject, width, max(room // 3, 1))
            facts += [] if found else charts.why_no_charts(run, width)
            facts_height = self._framed(len(facts)) if printed else room
            self._show_facts(label, facts, facts_height)
            self._show_output(printed, room - facts_height)
            return
        if not has_side and chart_room > 9:
            facts += self._numbers(subject, width, 1)
        self._show_facts(label, facts, self._framed(len(facts)))
        self._show_output(printed, output_height)
        self._charts.show_charts(found, context.options, columns)
        self._side.display = has_side
        if has_side:
            self._side.set_titles([(label, "bold")])
            self._side.show(functools.partial(_side_lines, context.state, run))

    def _first_charts(self, subject: charts.Subject, x: str, count: int) -> list[Chart]:
        return self._known_charts.get(
            (subject.basis, x, count),
            lambda: list(itertools.islice(charts.charts_of(subject, x), count)),
        )

    def _numbers(self, subject: charts.Subject, width: int, most_rows: int) -> list[Line]:
        return self._known_numbers.get(
            (subject.basis, width, most_rows),
            lambda: charts.numbers_of(subject, "", width, most_rows),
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


def _side_lines(state: State, run: Run, width: int, height: int) -> list[Line]:
    alone = charts.subject_of(state, run)
    if alone.is_overlay and alone.runs:  # A sweep.
        best = alone.runs[0]
        return [
            [(" leading: ", "dim"), (state.label(best), "bold")],
            *details.at_a_glance(state, best, width),
        ]
    lines = details.at_a_glance(state, run, width)
    return [*lines, [], *details.latest_values(run, width, height - len(lines) - 1)]
