"""One host's devices in full, their history, and their processes."""

from typing import Any, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType

from tuiwatch.core.events.devices import FOREIGN_PIDS
from tuiwatch.state import Host
from tuiwatch.views.dashboard.charts.model import Options
from tuiwatch.views.dashboard.context import Context
from tuiwatch.views.dashboard.keys import key
from tuiwatch.views.dashboard.parts import charts, devices, hosts
from tuiwatch.views.dashboard.parts.device_history import history_charts
from tuiwatch.views.dashboard.parts.processes import ProcessTable, Row, next_sorting
from tuiwatch.views.dashboard.screens.base import BACK, GLOBAL_KEYS, MainScreen
from tuiwatch.views.dashboard.screens.dialogs import SignalChoice
from tuiwatch.views.dashboard.table import Sorting, Table
from tuiwatch.views.dashboard.text import Line, clamp, paragraph
from tuiwatch.views.dashboard.widgets.bars import KeyFooter
from tuiwatch.views.dashboard.widgets.charts import ChartGrid
from tuiwatch.views.dashboard.widgets.lines import Lines, set_height
from tuiwatch.views.dashboard.widgets.rows import CURSOR, RowList

_SIGNALS = {"y": "SIGTERM", "i": "SIGINT", "K": "SIGKILL"}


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

    def prepare(self, *arguments: Any) -> None:
        """Takes the screen beneath, and perhaps a host's name."""
        self._host_name = arguments[1] if len(arguments) > 1 else self._host_name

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
        found = history_charts(host, device)
        columns, chart_rows = charts.grid_shape(width, height * 3 // 2, len(found))
        self._charts.show_charts(found[: columns * chart_rows], Options(smoothing=0), columns)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "next_host" or len(self.state.hosts) > 1

    def on_row_list_moved(self) -> None:
        if (host := self._host()) and (row := self._current_row()) and row.device in host.devices:
            self._device = host.devices.index(row.device)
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
        self._sorting, self._processes.wanted = next_sorting(self._sorting), None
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
        process = row.process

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
        """Returns the rows that the panel takes."""
        table = ProcessTable(self.state, host, self._sorting, self.inner_width)
        self._rows = rows = table.rows
        self._processes.set_keys([f"{device.id} {process.pid}" for device, process in rows])
        self._processes.show_rows(table.table, table.row, [("Processes", "bold")])
        height = max(min(len(rows), most_rows), 1) + self.frame_height
        set_height(self._processes, height)
        return height


def _why_no_devices(host: Host | None) -> str:
    if host is None:
        return "No machine is being read."
    reasons = [sample.absent or sample.problem for sample in host.sampled.values()]
    return f"No GPU or TPU: {'; '.join(filter(None, reasons)) or 'none was found'}."
