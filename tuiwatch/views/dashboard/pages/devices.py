"""One host's devices in full, their history, and their processes."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tuiwatch.core.events import Device, DeviceProcess
from tuiwatch.core.events.devices import FOREIGN_PIDS
from tuiwatch.core.units import format_memory
from tuiwatch.state import Host
from tuiwatch.state.hosts import HISTORY_POINTS
from tuiwatch.views import formatting
from tuiwatch.views.dashboard.charts.model import Chart, Curve, Options
from tuiwatch.views.dashboard.context import Context, Question
from tuiwatch.views.dashboard.keys import Key, key, movement
from tuiwatch.views.dashboard.pages.base import Page, clamp
from tuiwatch.views.dashboard.parts import charts, devices
from tuiwatch.views.dashboard.text import Line, cell, padded, paragraph, rule, window

Row = tuple[Device, DeviceProcess]

_ORDERS: dict[str, Callable[[Row], Any]] = {
    "DEV": lambda row: row[0].index,
    "MEMORY": lambda row: -(row[1].memory_bytes or 0),
    "BUSY": lambda row: -(row[1].utilization_percent or 0),
    "USER": lambda row: row[1].user or "",
    "PID": lambda row: row[1].pid,
}
_COLUMNS = {"DEV": 5, "PID": 9, "USER": 11, "MEMORY": 9, "BUSY": 6}
_SLOWED = formatting.SLOWDOWN_LABELS | {
    "power_cap": "at its power cap",
    "hardware": "slowed by the hardware",
}
_JUMP_S = 10


class DevicesPage(Page):
    def __init__(self, context: Context, host: str | None = None) -> None:
        super().__init__(context)
        self._host_name = host
        self._device = self._row = 0
        self._order = "DEV"
        self._rows_at: dict[int, int] = {}

    def keys(self) -> Sequence[Key]:
        turns = {"left": lambda: self._turn(-1), "right": lambda: self._turn(1)}
        next_host = key("tab", self._next_host, "The next host", "host")
        return [
            Key(dict(turns), "←→", "Choose the device whose history is shown", "device"),
            movement(self._move, "Select a process", "process"),
            key("s", self._sort, "Sort the processes by the next column", "sort"),
            key("x", self._ask, "Signal the process, after a confirmation", "signal"),
            *([next_host] if len(self.state.hosts) > 1 else []),
        ]

    def click(self, x: int, y: int, *, double: bool) -> None:
        if y in self._rows_at:
            self._move(self._rows_at[y] - self._row)

    def lines(self, width: int, height: int) -> list[Line]:
        host, now = self._host(), self.context.now
        if host is None:
            return padded(paragraph("No machine is being read.", width, "dim"), height)
        lines = [devices.host_line(host, now, width)]
        if not host.devices:
            reasons = [sample.absent or sample.problem for sample in host.sampled.values()]
            text = f"No GPU or TPU: {'; '.join(filter(None, reasons)) or 'none was found'}."
            return padded([*lines, [], *paragraph(text, width, "dim")], height)
        self._device = clamp(self._device, len(host.devices))
        device = host.devices[self._device]
        lines += devices.device_rows(self.state, host, now, width, max(height // 5, 1))
        lines.append(rule([(f" {device.kind} {device.index}  {device.name or ''}", "bold")], width))
        lines += list(_facts(device, width))[: max(height // 5, 2)]
        if any(process.user is None for _, process in self._processes(host)):
            hints = (n for key, n in self.state.notices.items() if key.endswith(FOREIGN_PIDS))
            lines += [line for hint in hints for line in paragraph(hint.message, width, "dim")][:2]
        rows = min(len(self._processes(host)), max(height // 5, 2))
        lines += self._history(host, device, width, height - len(lines) - rows - 1)
        return padded(lines + self._table(host, rows, len(lines)), height)

    def _history(self, host: Host, device: Device, width: int, height: int) -> list[Line]:
        total = device.memory_total_bytes
        ceilings = {"%": 100, "G": total and total * charts.GIB, "W": device.power_limit_watts}
        # In jumps, since a chart that scrolled each second would change every cell.
        origin = math.ceil((host.read_at or 0) / _JUMP_S) * _JUMP_S
        found = [
            Chart(
                (Curve(title, series, origin, scale),),
                ceiling=ceilings.get(unit, 100),
                last_s=60 if len(series) < 50 else 180 if len(series) < 170 else HISTORY_POINTS,
                unit=unit,
            )
            for gauge, (title, scale, unit) in charts.GAUGES.items()
            if (series := host.history.get((device.id, gauge)))
        ]
        if not found or height < 4:
            return padded([], height)
        return charts.grid(
            found, Options(0), charts.grid_shape(width, height, found), width, height
        )

    def _table(self, host: Host, rows: int, top: int) -> list[Line]:
        processes = self._processes(host)
        self._row = clamp(self._row, len(processes))
        header = [
            cell(f"{name}↓" if name == self._order else name, size, "dim", right=True)
            for name, size in _COLUMNS.items()
        ]
        lines: list[Line] = [[(" ", "plain"), *header, ("  COMMAND", "dim")]]
        shown = window(len(processes), self._row, rows)
        self._rows_at = {top + 1 + y: index for y, index in enumerate(shown)}
        for index in shown:
            device, process = processes[index]
            style, run = (
                "bold" if index == self._row else "plain",
                self.state.runs.get(process.run or ""),
            )
            memory = process.memory_bytes
            values = (
                *(str(device.index), str(process.pid), process.user or formatting.UNKNOWN),
                formatting.measure(None if memory is None else memory / 2**20, "M"),
                formatting.measure(process.utilization_percent, "%"),
            )
            lines.append(
                [
                    ("▌" if index == self._row else " ", "accent"),
                    *(
                        cell(v, n, style, right=True)
                        for v, n in zip(values, _COLUMNS.values(), strict=True)
                    ),
                    (f"  {run.name}" if run else "", "accent"),
                    (f"  {process.command or 'cannot be seen from here'}", style),
                ]
            )
        return lines

    def _host(self) -> Host | None:
        hosts = devices.ordered_hosts(self.state)
        with_devices = next((host for host in hosts if host.devices), hosts[0] if hosts else None)
        return self.state.hosts.get(self._host_name or "", with_devices)

    def _processes(self, host: Host | None) -> list[Row]:
        rows = [(d, process) for d in (host.devices if host else ()) for process in d.processes]
        return sorted(rows, key=_ORDERS[self._order])

    def _turn(self, by: int) -> None:
        if (host := self._host()) and host.devices:
            self._device = (self._device + by) % len(host.devices)

    def _move(self, by: int) -> None:
        if (host := self._host()) and (processes := self._processes(host)):
            self._row = clamp(self._row + by, len(processes))
            self._device = host.devices.index(processes[self._row][0])

    def _sort(self) -> None:
        names = list(_ORDERS)
        self._order, self._row = names[(names.index(self._order) + 1) % len(names)], 0

    def _next_host(self) -> None:
        hosts = list(devices.ordered_hosts(self.state))
        if host := self._host():
            self._host_name = hosts[(hosts.index(host) + 1) % len(hosts)].name

    def _ask(self) -> None:
        host, context = self._host(), self.context
        if not host or not (processes := self._processes(host)):
            return
        process = processes[clamp(self._row, len(processes))][1]

        def sender(name: str) -> Callable[[], None]:
            done = f"Sent {name} to {process.pid}."
            return lambda: context.act(lambda a: a.signal(host.name, process, name), done)

        answers = {"y": sender("SIGTERM"), "i": sender("SIGINT"), "K": sender("SIGKILL")}
        who = f"{process.pid} ({process.user or 'unknown user'})"
        context.prompt = Question(f"Signal {who}? y TERM, i INT, K KILL, any other key no", answers)


def _facts(device: Device, width: int) -> Iterator[Line]:
    m = formatting.measure
    if device.kind == "tpu":
        timing = device.hlo_timing_us
        facts = [f"HLO queue {m(device.hlo_queue_size, '')}"]
        if device.tensorcore_percent is not None:
            facts.append(f"TensorCore {m(device.tensorcore_percent, '%')}")
        for name in "mean", "p50", "p90", "p95", "p999":
            bound = ">=" if timing and name in timing.at_least else ""
            facts.append(
                f"{name.replace('999', '99.9')} {bound}{m(getattr(timing, name, None), 'us')}"
            )
    else:
        sent, received = device.pcie_tx_bytes_per_s, device.pcie_rx_bytes_per_s
        facts = [
            *(_SLOWED[why] for why in device.slowed_by),
            f"clocks {m(device.sm_clock_mhz, '')}/{m(device.memory_clock_mhz, '')}MHz",
            f"fan {m(device.fan_percent, '%')}",
            m(device.temperature_c, "°C"),
            f"power {m(device.power_watts, '')}/{m(device.power_limit_watts, 'W')}",
            f"PCIe ↑{devices.rate(sent)} ↓{devices.rate(received)}",
            f"ECC {m(device.ecc_corrected, '')} corrected, {m(device.ecc_uncorrected, '')} not",
        ]
    facts += [
        f"MIG {i.index}: {format_memory(i.memory_used_bytes, i.memory_total_bytes) or '-'}"
        for i in device.instances
    ]
    line = ""
    for fact in [*facts, device.id]:
        if line and len(line) + len(fact) + 2 > width:
            yield [(line, "plain")]
            line = ""
        line += f" {fact}  "
    yield [(line, "plain")]
