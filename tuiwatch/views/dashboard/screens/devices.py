"""One host's devices in full, their history, and their processes."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType

from tuiwatch.core.events import Device, DeviceProcess
from tuiwatch.core.events.devices import FOREIGN_PIDS
from tuiwatch.state import Host
from tuiwatch.state.hosts import HISTORY_POINTS
from tuiwatch.views import formatting
from tuiwatch.views.dashboard.charts.model import Chart, Curve, Options, look_of
from tuiwatch.views.dashboard.context import Context
from tuiwatch.views.dashboard.keys import key
from tuiwatch.views.dashboard.parts import charts, devices, hosts
from tuiwatch.views.dashboard.screens.base import BACK, GLOBAL_KEYS, MainScreen
from tuiwatch.views.dashboard.screens.dialogs import SignalChoice
from tuiwatch.views.dashboard.table import Column, Sorting, Table
from tuiwatch.views.dashboard.text import Line, clamp, paragraph
from tuiwatch.views.dashboard.widgets.bars import KeyFooter
from tuiwatch.views.dashboard.widgets.charts import ChartGrid
from tuiwatch.views.dashboard.widgets.lines import Lines, set_height
from tuiwatch.views.dashboard.widgets.rows import CURSOR, RowList

Row = tuple[Device, DeviceProcess]

_SORT_KEYS: dict[str, Callable[[Row], Any]] = {
    "device": lambda row: row[0].index,
    "memory": lambda row: row[1].memory_bytes,
    "busy": lambda row: row[1].utilization_percent,
    "user": lambda row: row[1].user,
    "PID": lambda row: row[1].pid,
}
_LARGEST_FIRST = ("memory", "busy")
_COLUMN_WIDTHS = {"device": 17, "PID": 8, "user": 10, "memory": 8, "busy": 5}
_SIGNALS = {"y": "SIGTERM", "i": "SIGINT", "K": "SIGKILL"}
_JUMP_S = 10


class DevicesScreen(MainScreen):
    TAB = "devices"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("right", "turn(1)", "Show the next device's history", "device"),
        key("left", "turn(-1)", "Show the history of the device before"),
        key("s,greater_than_sign", "sort", "Sort the processes by the next column", "sort"),
        key("x", "signal", "Signal the process, after a confirmation", "signal"),
        key("tab", "next_host", "Show the next host", "host"),
        BACK,
        *GLOBAL_KEYS,
    ]

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._gauges = Lines("The devices", id="gauges", classes="panel")
        self._facts = Lines("The device", classes="panel")
        self._charts = ChartGrid(len(charts.GAUGES))
        self._processes = RowList("The processes")
        self._host_name: str | None = None
        self._device = 0
        self._blocks = 1
        """How many blocks of devices stand side by side."""
        self._sorting = Sorting("device")
        self._rows: list[Row] = []

    def compose(self) -> ComposeResult:
        yield from super().compose()
        yield from (self._gauges, self._facts, self._charts, self._processes, KeyFooter())

    def prepare(self, *subject: Any) -> None:
        """Takes the screen beneath, and perhaps a host's name."""
        self._host_name = subject[1] if len(subject) > 1 else self._host_name

    def update(self) -> None:
        super().update()
        host, width, height = self._host(), self.inner_width, self.app.size.height - 2
        has_devices = bool(host and host.devices)
        self._charts.display = self._facts.display = self._processes.display = has_devices
        if host is None or not has_devices:
            self._show_gauges(host, Table([]), paragraph(_why_no_devices(host), width, "dim"))
            return
        self._device = clamp(self._device, len(host.devices))
        device = host.devices[self._device]
        blocks = self._blocks = devices.block_count(len(host.devices), width, max(height // 4, 1))
        table = devices.DeviceTable(self.state, host.devices, width // blocks, self.context.now)
        rows = [
            [(CURSOR if each is device else " ", "accent"), *table.row(host, each)]
            for each in host.devices
        ]
        height -= self._show_gauges(
            host, table.table if blocks == 1 else Table([]), devices.in_blocks(rows, blocks, width)
        )
        facts = devices.facts(device, width)[:3] + self._hints(host)
        self._facts.set_titles(
            [(f"{device.kind} {device.index}", "bold"), (f"  {device.name or ''}", "dim")]
        )
        self._facts.show_lines(facts)
        set_height(self._facts, len(facts) + self.frame_height)
        height -= len(facts) + self.frame_height
        height -= self._show_processes(host, max(height // 4, 2))
        found = _history_charts(host, device)
        columns, chart_rows = charts.grid_shape(width, height * 3 // 2, len(found))
        self._charts.show_charts(found[: columns * chart_rows], Options(smoothing=0), columns)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "next_host" or len(self.state.hosts) > 1

    def on_row_list_moved(self) -> None:
        if (host := self._host()) and (row := self._current_row()) and row[0] in host.devices:
            self._device = host.devices.index(row[0])
        self.draw()

    def on_row_list_heading_clicked(self, event: RowList.HeadingClicked) -> None:
        self._sorting = self._sorting.by(event.key)
        self.draw()

    def on_click(self, event: events.Click) -> None:
        if event.widget is not self._gauges or (host := self._host()) is None:
            return
        x, y = event.screen_offset - self._gauges.content_region.offset
        y -= 1 if len(self.state.hosts) > 1 else 0  # The host's own line comes first.
        index = devices.index_at(x, y, len(host.devices), self._blocks, self.inner_width)
        if index is not None:
            self._device = index
            self.draw()

    def action_turn(self, by: int) -> None:
        if (host := self._host()) and host.devices:
            self._device = (self._device + by) % len(host.devices)
            self.draw()

    def action_sort(self) -> None:
        column = self._sorting.moved(list(_SORT_KEYS), 1).key
        self._sorting, self._processes.wanted = Sorting(column, column in _LARGEST_FIRST), None
        self.draw()

    def action_next_host(self) -> None:
        known = list(hosts.ordered_hosts(self.state))
        if host := self._host():
            self._host_name = known[(known.index(host) + 1) % len(known)].name
            self.draw()

    def action_signal(self) -> None:
        host, row, context = self._host(), self._current_row(), self.context
        if not (host and row):
            return
        process = row[1]

        def send(answer: str | None) -> None:
            if name := _SIGNALS.get(answer or ""):
                done = f"Sent {name} to {process.pid}."
                context.act(lambda: context.actions.signal(host.name, process, name), done)

        question = f"Signal {process.pid} ({process.user or 'unknown user'})?"
        self.app.push_screen(SignalChoice(question), send)

    def _host(self) -> Host | None:
        known = hosts.ordered_hosts(self.state)
        with_devices = next((host for host in known if host.devices), known[0] if known else None)
        return self.state.hosts.get(self._host_name or "", with_devices)

    def _current_row(self) -> Row | None:
        return None if self._processes.cursor is None else self._rows[self._processes.cursor]

    def _hints(self, host: Host) -> list[Line]:
        if all(process.user for device in host.devices for process in device.processes):
            return []
        hints = (notice for key, notice in self.state.notices.items() if key.endswith(FOREIGN_PIDS))
        return [
            line for hint in hints for line in paragraph(hint.message, self.inner_width, "dim")
        ][:2]

    def _show_gauges(self, host: Host | None, table: Table, lines: list[Line]) -> int:
        """Returns the rows that the panel takes."""
        if host and len(self.state.hosts) > 1:
            lines = [hosts.host_line(host, self.context.now, self.inner_width), *lines]
        self._gauges.set_titles(
            table.heading([("Devices", "bold")], first_column=self.title_column)
        )
        self._gauges.show_lines(lines)
        set_height(self._gauges, len(lines) + self.frame_height)
        return len(lines) + self.frame_height

    def _show_processes(self, host: Host, most_rows: int) -> int:
        rows = [(device, process) for device in host.devices for process in device.processes]
        order = self._sorting.order_of([_SORT_KEYS[self._sorting.key](row) for row in rows])
        self._rows = rows = [rows[index] for index in order]
        self._processes.set_keys([f"{device.id} {process.pid}" for device, process in rows])
        columns = [Column(name, width, name, right=True) for name, width in _COLUMN_WIDTHS.items()]
        rest = self.inner_width - 2 - sum(column.width + 2 for column in columns)
        table = Table([*columns, Column("command", max(rest, 1))], self._sorting)
        self._processes.show_rows(
            table, lambda index: table.row(self._cells(*rows[index])), [("Processes", "bold")]
        )
        height = max(min(len(rows), most_rows), 1) + self.frame_height
        set_height(self._processes, height)
        return height

    def _cells(self, device: Device, process: DeviceProcess) -> list[Line]:
        run, memory = self.state.runs.get(process.run or ""), process.memory_bytes
        texts = (
            *(str(device.index), str(process.pid), process.user or formatting.UNKNOWN),
            formatting.measure(None if memory is None else memory / 2**20, "M"),
            formatting.measure(process.utilization_percent, "%"),
        )
        command: Line = [
            (f"{self.state.label(run)}  " if run else "", "accent"),
            (process.command or "cannot be seen from here", "plain"),
        ]
        return [*([(text, "plain")] for text in texts), command]


def _why_no_devices(host: Host | None) -> str:
    if host is None:
        return "No machine is being read."
    reasons = [sample.absent or sample.problem for sample in host.sampled.values()]
    return f"No GPU or TPU: {'; '.join(filter(None, reasons)) or 'none was found'}."


def _history_charts(host: Host, device: Device) -> list[Chart]:
    total = device.memory_total_bytes
    ceilings = {"%": 100, "G": total and total * charts.GIB, "W": device.power_limit_watts}
    colours = {"%": 2, "G": 7, "W": 1, "°C": 5}
    # In jumps, since a chart that scrolled each second would change every cell.
    origin = math.ceil((host.read_at or 0) / _JUMP_S) * _JUMP_S
    return [
        Chart(
            (
                Curve(
                    title, series, origin, scale, look=look_of(0, 1)._replace(colour=colours[unit])
                ),
            ),
            title,
            ceiling=ceilings.get(unit, 100),
            last_s=60 if len(series) < 50 else 180 if len(series) < 170 else HISTORY_POINTS,
            unit=unit,
        )
        for gauge, (title, scale, unit) in charts.GAUGES.items()
        if (series := host.history.get((device.id, gauge)))
    ]
