"""A sweep: its leaderboard, its workers, and its best curves."""

import itertools
from typing import ClassVar, cast

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical

from tuiwatch.core.control import Request
from tuiwatch.core.events import TrialStatus
from tuiwatch.state import Run
from tuiwatch.state.headline import leaderboard
from tuiwatch.views.dashboard.context import Context
from tuiwatch.views.dashboard.keys import key
from tuiwatch.views.dashboard.parts import charts
from tuiwatch.views.dashboard.parts.trials import TrialTable, pool_counts, worker_lines
from tuiwatch.views.dashboard.screens.base import DashboardScreen
from tuiwatch.views.dashboard.widgets.charts import ChartGrid
from tuiwatch.views.dashboard.widgets.lines import Lines, set_height
from tuiwatch.views.dashboard.widgets.rows import RowList


class TrialsTab(Vertical):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "open", "Open the trial", "open"),
        key("p", "pause", "Pause the trial, or let it go on", "pause"),
        key("r", "profile", "Start or stop recording a profile of the trial", "profile"),
        key("x", "screen.stop", "Stop the trial, after a confirmation", "stop"),
        key("X", "screen.stop_sweep", "Stop the whole sweep, after a confirmation"),
    ]

    def __init__(self, context: Context) -> None:
        super().__init__(id="trials", classes="fill")
        self.rows = RowList("The trials")
        self._shared = context
        self._workers = Lines("The workers", classes="panel")
        self._charts = ChartGrid(2)
        self._trials: list[Run] = []
        self._is_array = False

    def compose(self) -> ComposeResult:
        yield from (self.rows, self._workers, self._charts)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        """A Slurm array's tasks can be neither paused nor profiled."""
        return not (self._is_array and action in ("pause", "profile"))

    def current(self) -> Run | None:
        return None if self.rows.cursor is None else self._trials[self.rows.cursor]

    def show_sweep(self, sweep: Run, charted: charts.ChartedRuns) -> None:
        screen = cast(DashboardScreen, self.screen)
        state, options = self._shared.state, self._shared.options
        if sweep.is_array != self._is_array:
            self._is_array = sweep.is_array
            self.refresh_bindings()
        width, height = screen.inner_width, self.app.size.height - 3
        workers = worker_lines(state, sweep)[: max(height // 5, 1)]
        self._workers.set_titles([("Workers", "bold"), (pool_counts(sweep), "dim")])
        self._workers.show_lines(workers)
        set_height(self._workers, len(workers) + screen.frame_height if workers else 0)
        found = list(
            itertools.islice(charts.charts_of(charted, options.x), 2 if width >= 110 else 1)
        )
        self._charts.show_charts(found, options, len(found) or 1)
        self._trials = trials = leaderboard(state, sweep)
        self.rows.set_keys([trial.id for trial in trials])
        most_rows = height - len(workers) - 2 * screen.frame_height
        rows = max(min(len(trials), most_rows * 2 // 5 if found else most_rows), 1)
        set_height(self.rows, rows + screen.frame_height)
        table = TrialTable(state, sweep, trials, width - 1)
        self.rows.show_rows(
            table.table,
            lambda index: table.row(index, charted.looks),
            [("Tasks" if sweep.is_array else "Trials", "bold")],
        )

    def on_row_list_moved(self) -> None:
        cast(DashboardScreen, self.screen).draw()

    async def on_row_list_chosen(self) -> None:
        await self.action_open()

    async def action_open(self) -> None:
        if trial := self.current():
            await cast(DashboardScreen, self.screen).open_run(trial)

    def action_pause(self) -> None:
        if trial := self.current():
            status = trial.latest(TrialStatus)
            if status and status.state == "paused":
                self._ask(trial, Request(action="resume"), f"{trial.name} goes on.")
            else:
                self._ask(
                    trial, Request(action="pause"), f"{trial.name} pauses at its next log call."
                )

    def action_profile(self) -> None:
        if trial := self.current():
            status = trial.latest(TrialStatus)
            started = f"Profiling {trial.name}; r again ends that."
            saved = f"The profile will be among the details of {trial.name}."
            self._ask(
                trial, Request(action="profile"), saved if status and status.profiling else started
            )

    def _ask(self, trial: Run, request: Request, done: str) -> None:
        self.rows.wanted = trial.id
        if trial.finished:
            self._shared.say(f"{trial.name} has ended already.")
        else:
            self._shared.request(trial, request, done)
