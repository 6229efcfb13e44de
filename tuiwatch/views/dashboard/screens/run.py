"""One run, under tabs."""

import functools
from collections.abc import Iterator
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import ContentSwitcher, Tab, Tabs

from tuiwatch.state import Run
from tuiwatch.state.headline import headline
from tuiwatch.views import formatting
from tuiwatch.views.activity import activity
from tuiwatch.views.dashboard.context import Context
from tuiwatch.views.dashboard.keys import key
from tuiwatch.views.dashboard.parts import charts
from tuiwatch.views.dashboard.parts.details import details, slurm_lines
from tuiwatch.views.dashboard.screens.base import BACK, GLOBAL_KEYS, Command, DashboardScreen
from tuiwatch.views.dashboard.screens.chart_actions import ChartActions
from tuiwatch.views.dashboard.screens.charts_tab import ChartsTab
from tuiwatch.views.dashboard.screens.run_actions import RUN_KEYS, STOP, WHY, RunActions
from tuiwatch.views.dashboard.screens.trials_tab import TrialsTab
from tuiwatch.views.dashboard.text import Line, paragraph, spread
from tuiwatch.views.dashboard.widgets.bars import KeyFooter, SearchBar, TabBar
from tuiwatch.views.dashboard.widgets.lines import Lines, set_height
from tuiwatch.views.dashboard.widgets.output import OutputView
from tuiwatch.views.dashboard.widgets.text_view import TextView


class RunScreen(ChartActions, RunActions):
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        key("tab", "turn(1)", "Go to the next tab", "next"),
        key("shift+tab", "turn(-1)", "Go to the tab before"),
        key("o", "show_tab('output')", "Show the run's output"),
        WHY,
        STOP,
        *RUN_KEYS,
        BACK,
        *GLOBAL_KEYS,
    ]

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._run: Run | None = None
        self._title = Lines("The title", classes="line")
        self._slurm = Lines("The job's nodes")
        self._notes = Lines("The notes", classes="fill")
        self._trials = TrialsTab(context)
        self._charts = ChartsTab(context)
        self._details = TextView("The details", id="details", classes="panel fill")
        self._output = OutputView(id="output", classes="panel fill")
        self._panes: dict[str, Widget] = {
            "trials": self._trials,
            "charts": self._charts,
            "details": self._details,
            "output": self._output,
        }
        self._tabs = {name: Tab(name.capitalize(), id=f"{name}-tab") for name in self._panes}
        self._tab_bar = TabBar(*self._tabs.values(), active="charts-tab")
        self._switcher = ContentSwitcher(*self._panes.values(), initial="charts", classes="fill")
        self._search = SearchBar()

    def compose(self) -> ComposeResult:
        yield from (self._title, self._slurm)
        yield Horizontal(self._tab_bar, self._notes, classes="line")
        yield from (self._switcher, self._search, KeyFooter())

    @property
    def has_lost_its_run(self) -> bool:
        return self._run is not None and self._run.id not in self.state.runs

    def current_run(self) -> Run | None:
        """Among a sweep's trials, the selected one."""
        return self._trials.current() if self._switcher.current == "trials" else self._run

    def prepare(self, *arguments: Any) -> None:
        """Takes the run, and perhaps the tab to show and the metric to chart."""
        run: Run = arguments[0]
        tab, metric = (*arguments[1:], None, None)[:2]
        self._run = run
        has_trials = run.kind == "sweep" or bool(self.state.children(run))
        self._tabs["trials"].display = has_trials
        self._tabs["trials"].label = "Tasks" if run.slurm_job else "Trials"
        self._charts.start_over(metric or "")
        self._details.jump_to(x=0, y=0)
        self._select_tab(tab or ("trials" if has_trials else "charts"))

    def draw_ahead(self, beneath: DashboardScreen) -> None:
        if run := beneath.current_run():
            self.prepare(run)
            self.draw()

    def update(self) -> None:
        if (run := self._run) is None:
            return
        context, notes = self.context, self.context.options.notes
        self.charted = charts.charted_runs(self.state, run, context.marked)
        for each in dict.fromkeys([run, *self.charted.runs]):
            context.load(each)
        self._title.show_lines([self._title_line(run)])
        if self.is_current:
            context.watch_gauges(run)
        on_nodes = slurm_lines(run, context.now)[: self.app.size.height // 4]
        on_nodes = [] if self._switcher.current == "details" else on_nodes
        self._slurm.show_lines(on_nodes)
        set_height(self._slurm, len(on_nodes))
        match self._switcher.current:
            case "trials":
                self._trials.show_sweep(run, self.charted)
            case "charts":
                notes += self._charts.show_charts(run, self.charted)
            case "details":
                notes = []
                self._details.show_text(details(self.state, run, context.now, self.inner_width - 1))
            case _:
                notes = self._show_output(run)
        line: Line = [("   ".join(notes) + " ", "dim")]
        self._notes.show(lambda width, _: [spread([], line, width)])

    def commands(self) -> Iterator[Command]:
        yield from super().commands()
        for name in self._run.series if self._run else ():
            yield Command(f"Chart {name}", functools.partial(self._chart, name))
        for tab in self._tab_names():
            yield Command(f"Show the run's {tab}", functools.partial(self.action_show_tab, tab))

    def on_tabs_tab_activated(self, event: Tabs.TabActivated) -> None:
        name = self._tab_bar.active.removesuffix("-tab")
        if self._run and name != self._switcher.current:
            self.action_show_tab(name)

    def on_output_view_scrolled(self) -> None:
        self.draw()

    def action_show_tab(self, name: str) -> None:
        self._select_tab(name)
        self.draw()

    def action_turn(self, by: int) -> None:
        names = self._tab_names()
        self.action_show_tab(names[(names.index(self._switcher.current or "") + by) % len(names)])

    def action_stop_sweep(self) -> None:
        self.ask_to_stop(self._run)

    def action_search(self) -> None:
        def search(text: str) -> None:
            if self._switcher.current == "output":
                self._output.search_for(text)
            else:
                self._charts.start_over(text)
            self.draw()

        if self._switcher.current == "output":
            self._search.open("Search", "", "", search)
        else:
            self._search.open("Metrics named", self._charts.named, "", search)

    def _chart(self, metric: str) -> None:
        self._charts.start_over(metric)
        self.action_show_tab("charts")

    def _select_tab(self, name: str) -> None:
        self._switcher.current, self._tab_bar.active = name, f"{name}-tab"
        pane = self._trials.rows if name == "trials" else self._panes[name]
        self.set_focus(pane, scroll_visible=False)

    def _tab_names(self) -> list[str]:
        return [name for name, tab in self._tabs.items() if tab.display]

    def _title_line(self, run: Run) -> Line:
        state, eta = self.state, formatting.eta(run)
        doing, tone = activity(state, run)
        has_progress = formatting.done_and_total(run)[0] is not None
        return [
            (f" {state.label(run)}", "bold"),
            (f"   {formatting.progress(run)}" if has_progress else "", "plain"),
            ("" if eta == formatting.UNKNOWN else f"   ETA {eta}", "plain"),
            (f"   {formatting.headline_text(state, run)}" if headline(state, run) else "", "plain"),
            (f"   {doing}", tone),
        ]

    def _show_output(self, run: Run) -> list[str]:
        output = self.context.output_of(run)
        if output.problem:
            self._output.show_text(paragraph(output.problem, self.inner_width, "dim"))
            return []
        self._output.show_output(output.scrollback)
        return [*([f"/{self._output.wanted}"] if self._output.wanted else []), self._output.place]
