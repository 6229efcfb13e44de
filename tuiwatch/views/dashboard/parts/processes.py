"""The table of the processes on a host's devices."""

from collections.abc import Callable
from typing import Any, NamedTuple

from tuiwatch.core.events import Device, DeviceProcess
from tuiwatch.state import Host, State
from tuiwatch.views import formatting
from tuiwatch.views.dashboard.table import Column, Sorting, Table
from tuiwatch.views.dashboard.text import Line


class Row(NamedTuple):
    device: Device
    process: DeviceProcess


_SORT_KEYS: dict[str, Callable[[Row], Any]] = {
    "device": lambda row: row.device.index,
    "memory": lambda row: row.process.memory_bytes,
    "busy": lambda row: row.process.utilization_percent,
    "user": lambda row: row.process.user,
    "PID": lambda row: row.process.pid,
}
_LARGEST_FIRST = ("memory", "busy")
_COLUMN_WIDTHS = {"device": 17, "PID": 8, "user": 10, "memory": 8, "busy": 5}


def next_sorting(sorting: Sorting) -> Sorting:
    column = sorting.moved(list(_SORT_KEYS), 1).key
    return Sorting(column, column in _LARGEST_FIRST)


class ProcessTable:
    def __init__(self, state: State, host: Host, sorting: Sorting, width: int) -> None:
        self._state = state
        rows = [Row(device, process) for device in host.devices for process in device.processes]
        self.rows = sorting.sorted(rows, _SORT_KEYS[sorting.key])
        columns = [Column(name, wide, name, right=True) for name, wide in _COLUMN_WIDTHS.items()]
        rest = width - 2 - sum(column.width + 2 for column in columns)
        self.table = Table([*columns, Column("command", max(rest, 1))], sorting)

    def row(self, index: int) -> Line:
        device, process = self.rows[index]
        run, memory = self._state.runs.get(process.run or ""), process.memory_bytes
        texts = (
            str(device.index),
            str(process.pid),
            process.user or formatting.UNKNOWN,
            formatting.measure(None if memory is None else memory / 2**20, "M"),
            formatting.measure(process.utilization_percent, "%"),
        )
        command: Line = [
            (f"{self._state.label(run)}  " if run else "", "accent"),
            (process.command or "cannot be seen from here", "plain"),
        ]
        return self.table.row([*([(text, "plain")] for text in texts), command])
