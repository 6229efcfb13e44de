"""The first screen: the devices, the runs, and the selected run's curves."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar, Literal

from textual import events
from textual.app import ComposeResult
from textual.binding import ActiveBinding, BindingType

from tuiwatch.state import Run
from tuiwatch.state.run_filter import RunFilter
from tuiwatch.views.dashboard.charts.model import look_of
from tuiwatch.views.dashboard.context import Context
from tuiwatch.views.dashboard.keys import in_footer, key, movement_keys
from tuiwatch.views.dashboard.memo import Memo, revision_of
from tuiwatch.views.dashboard.parts import charts
from tuiwatch.views.dashboard.parts.hosts import ordered_hosts
from tuiwatch.views.dashboard.parts.machines import Machines, machines
from tuiwatch.views.dashboard.parts.runs import (
    SORT_KEYS,
    Placements,
    RunTable,
    hosts_as_runs_see_them,
    sorted_runs,
)
from tuiwatch.views.dashboard.screens.base import COMPARE, GLOBAL_KEYS, Command
from tuiwatch.views.dashboard.screens.chart_actions import chart_keys
from tuiwatch.views.dashboard.screens.preview import RunPreview
from tuiwatch.views.dashboard.screens.run_actions import QUEUE_KEYS, RUN_KEYS, STOP, WHY
from tuiwatch.views.dashboard.screens.run_list import FILTER, MORE_SORT_KEYS, SORT, RunListScreen
from tuiwatch.views.dashboard.table import Sorting
from tuiwatch.views.dashboard.text import Line, clamp, side_notes, spread
from tuiwatch.views.dashboard.widgets.bars import KeyFooter
from tuiwatch.views.dashboard.widgets.lines import Lines, set_height
from tuiwatch.views.dashboard.widgets.rows import RowList

_WELCOME: list[Line] = [
    [],
    [("  No runs yet.", "bold")],
    [],
    [("    tuiwatch run -- python train.py   ", "accent"), ("starts a job and watches it", "dim")],
    [("    tuiwatch open FOLDER              ", "accent"), ("reads logs that you have", "dim")],
]
_LEAST_RUN_ROWS = 4
_WHOLE_FOOTER_WIDTH = 84
_QUEUE_ACTIONS = frozenset(binding.action for binding in QUEUE_KEYS)
_ACTIONS_ON_RESULTS = frozenset({"mark", "why", "go_to('compare')", "open('output')"})


class HostList(Lines, can_focus=True):
    """The devices, or a row for each host. The keys come here only in the second case."""

    BINDINGS: ClassVar[list[BindingType]] = [*movement_keys("screen.move_host", "Move")]

    def allow_focus(self) -> bool:
        return self.has_class("-lists-hosts")


class OverviewScreen(RunListScreen):
    TAB = "overview"
    AUTO_FOCUS = "#runs"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "open", "Open the run: its charts, details and output", "open"),
        key("space", "mark", "Mark the run, to lay its curves over those of others", "overlay"),
        in_footer(COMPARE, "compare"),
        in_footer(WHY, "why"),
        key("o", "open('output')", "Show the run's output", "output"),
        in_footer(STOP, "stop"),
        key("A", "adopt", "Adopt a job that tuiwatch did not start, as a lasting run"),
        FILTER,
        key("escape", "clear", "Clear the filter; without one, the marks"),
        SORT,
        *MORE_SORT_KEYS,
        key("tab,shift+tab", "switch_list", "Move between the hosts and the runs"),
        *RUN_KEYS,
        *QUEUE_KEYS,
        *chart_keys(fills_footer=False),
        *(binding for binding in GLOBAL_KEYS if binding is not COMPARE),
    ]

    def __init__(self, context: Context, selected: str | None = None) -> None:
        super().__init__(context, RowList("The runs", id="runs"), Sorting())
        self._hosts = HostList("The devices", classes="panel")
        self._rows.wanted = selected
        self._preview = RunPreview()
        self._status = Lines("The status line", classes="line")
        self._machines = Machines("Devices")
        self._listed: list[Run] = []
        self._known_list = Memo[tuple[list[Run], list[str]]]()
        self._known_placements = Memo[Placements]()
        self._filter, self._host = "", 0
        self._not_in_footer = _QUEUE_ACTIONS

    @property
    def active_bindings(self) -> dict[str, ActiveBinding]:
        """The footer has no room for every key, so a queued run's take the place of others."""
        return {
            name: active._replace(binding=replace(active.binding, show=False))
            if active.binding.action in self._not_in_footer
            else active
            for name, active in super().active_bindings.items()
        }

    def compose(self) -> ComposeResult:
        yield from super().compose()
        yield from (self._hosts, self._rows, self._preview, self._status, self._search, KeyFooter())

    def current_run(self) -> Run | None:
        return None if self._rows.cursor is None else self._listed[self._rows.cursor]

    def sort_keys(self) -> list[str]:
        return ["", *SORT_KEYS]

    def update(self) -> None:
        super().update()
        has_status = not self.is_small or bool(self.context.options.notes)
        set_height(self._status, 1 if has_status else 0)
        room = self.app.size.height - (3 if has_status else 2) - (1 if self._search.display else 0)
        room -= self._update_machines(room)
        room -= self._update_runs(room)
        self._update_footer()
        if run := self.current_run():
            self.charted = charts.charted_runs(self.state, run, self.context.marked)
            self._preview.show_run(self.context, run, self.charted, room)
        else:
            unmatched: list[Line] = [
                [],
                [(f"  No run matches {self._filter!r}. esc clears the filter.", "dim")],
            ]
            self._preview.show_message(unmatched if self._filter else _WELCOME, room)
        notes = side_notes(self.context.options.notes)
        self._status.show(lambda width, _: [spread(self.context.last_log_line, notes, width)])

    def commands(self) -> Iterator[Command]:
        yield from super().commands()
        if run := self.current_run():
            for name in run.series:
                yield Command(
                    f"Chart {name}",
                    functools.partial(self._chart, run, name),
                    self.state.label(run),
                )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "switch_list" and not self._machines.lists_hosts:
            return False
        return super().check_action(action, parameters)

    async def on_chart_panel_clicked(self) -> None:
        await self.action_open("charts")

    async def on_click(self, event: events.Click) -> None:
        offset = event.screen_offset - self._hosts.content_region.offset
        if event.widget is self._hosts and (host := self._machines.host_at(*offset)):
            await self.navigator.show("devices", self, host.name)

    async def action_open(self, tab: str | None = None) -> None:
        if self.focused is self._hosts:
            await self.navigator.show("devices", self, ordered_hosts(self.state)[self._host].name)
        elif run := self.current_run():
            self._rows.wanted = run.id
            await self.open_run(run, tab)

    def action_mark(self) -> None:
        if run := self.current_run():
            self._rows.wanted = run.id
            self.context.toggle_marks([run])
            self.draw()

    def action_move_in_queue(self, by: Literal[-1, 1]) -> None:
        if run := self.current_run():
            self._rows.wanted = run.id
        super().action_move_in_queue(by)

    def action_adopt(self) -> None:
        if (run := self.current_run()) is None:
            return
        label, context = self.state.label(run), self.context
        if run.is_adoptable:
            context.act(lambda: context.manager.adopt(run), f"Adopted {label}.")
        elif run.finished:
            context.say(f"{label} has ended already.")
        else:
            context.say(f"{label} is a lasting run already, or only a log.")

    def action_search(self) -> None:
        self._open_filter(self._filter, self._set_filter)

    def action_clear(self) -> None:
        if not self._filter:
            self.context.clear_marks()
        self._set_filter("")

    def action_switch_list(self) -> None:
        self.set_focus(
            self._rows if self.focused is self._hosts else self._hosts, scroll_visible=False
        )
        self.draw()

    def action_move_host(self, rows: int, pages: int) -> None:
        by = rows + pages * len(self._machines.lines)
        self._host = clamp(self._host + by, len(self.state.hosts))
        self.draw()

    async def _chart(self, run: Run, metric: str) -> None:
        await self.navigator.show("run", run, "charts", metric)

    def _set_filter(self, text: str) -> None:
        self._filter = text
        self._draw_at_cursor()

    def _update_footer(self) -> None:
        run = self.current_run()
        has_priority = run and run.job and run.job.priority is not None
        left_out = _ACTIONS_ON_RESULTS if has_priority else _QUEUE_ACTIONS
        if self.app.size.width < _WHOLE_FOOTER_WIDTH and not has_priority:
            left_out |= {"app.command_palette"}  # The help lists it.
        if left_out != self._not_in_footer:
            self._not_in_footer = left_out
            self.refresh_bindings()

    def _update_machines(self, room: int) -> int:
        """Returns the rows that the panel takes."""
        most_rows = max(room * 2 // 5, 2) if self.state.runs else max(room - 9, 2)
        selected = self._host if self.focused is self._hosts else None
        found = machines(self.state, (self.inner_width, most_rows), self.context.now, selected)
        self._machines = found
        if self._hosts.has_class("-lists-hosts") != found.lists_hosts:
            self._hosts.set_class(found.lists_hosts, "-lists-hosts")
            if self.focused is self._hosts:
                self.set_focus(self._rows, scroll_visible=False)
        title = found.table.heading([(found.title, "bold")], first_column=self.title_column)
        self._hosts.set_titles(title)
        self._hosts.show_lines(found.lines)
        rows = len(found.lines) + self.frame_height if found.lines else 0
        set_height(self._hosts, rows)
        return rows

    def _runs_and_ids(self) -> tuple[list[Run], list[str]]:
        state, wanted = self.state, RunFilter(self._filter)
        runs = [run for run in state.runs.values() if run.parent not in state.runs]
        runs = [run for run in runs if wanted.matches(state, run)] if self._filter else runs
        runs = sorted_runs(state, runs, self._sorting)
        return runs, [run.id for run in runs]

    def _update_runs(self, room: int) -> int:
        state = self.state
        revision = revision_of(state.runs.values()), hosts_as_runs_see_them(state)
        basis = revision, self._filter, self._sorting, state.headline_metric
        listed, ids = self._known_list.get(basis, self._runs_and_ids)
        placed = self._known_placements.get(revision, state.placements)
        self._listed = listed
        self._rows.set_keys(ids)
        rows = max(min(len(listed), max(room * 2 // 5, _LEAST_RUN_ROWS)), 1)
        top = min(self._rows.scroll_offset.y, max(len(listed) - rows, 0))
        width = self.inner_width - (1 if len(listed) > rows else 0)
        in_view = listed[top : top + rows]
        table = RunTable(state, in_view, placed, self._sorting, width, self.context.now)
        current, marked = self.current_run(), self.context.marked
        curves = len({*marked, current})  # The selected run is drawn too.
        looks = {run.id: look_of(index, curves) for index, run in enumerate(marked)}
        title: Line = [("Runs", "bold"), (f" /{self._filter}" if self._filter else "", "accent")]
        self._rows.show_rows(
            table.table,
            lambda index: table.row(listed[index], looks, is_selected=listed[index] is current),
            title,
            shows_cursor=self.focused is not self._hosts,
        )
        set_height(self._rows, rows + self.frame_height)
        return rows + self.frame_height
