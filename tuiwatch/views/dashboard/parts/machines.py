"""The overview's upper panel: every device, or with too many of those a row for each host."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from tuiwatch.state import Host, State
from tuiwatch.views.dashboard.parts import devices, hosts
from tuiwatch.views.dashboard.table import Table
from tuiwatch.views.dashboard.text import Line, hstack, window

_HOST_WIDTH = 38


@dataclass(slots=True)
class Machines:
    title: str
    table: Table = field(default_factory=lambda: Table([]))
    lines: list[Line] = field(default_factory=list)
    hosts_by_row: list[list[Host]] = field(default_factory=list)
    """The hosts on each line, from the left."""
    column_width: int = 10**6
    lists_hosts: bool = False
    """Whether each host has one row, in place of its devices."""

    def host_at(self, x: int, y: int) -> Host | None:
        row = self.hosts_by_row[y] if 0 <= y < len(self.hosts_by_row) else []
        return row[x // self.column_width] if 0 <= x // self.column_width < len(row) else None


def machines(state: State, size: tuple[int, int], now: float, selected: int | None) -> Machines:
    """`size` is the room inside the frame. `selected` is the host that the keys are on, if any."""
    width, most_rows = size
    known = hosts.ordered_hosts(state)
    if len(known) > 1 and sum(len(host.devices) + 1 for host in known) > most_rows:
        return _by_host(state, known, size, now, selected)
    found = Machines("Devices")
    every = [device for host in known for device in host.devices]
    blocks = devices.block_count(len(every), width, most_rows)
    table = devices.DeviceTable(state, every, width // blocks, now) if every else None
    for host in known:
        lines = [hosts.host_line(host, now, width)] if len(known) > 1 else []
        if table:
            rows = [[(" ", "dim"), *table.row(host, device)] for device in host.devices]
            lines += devices.in_blocks(rows, blocks, width)
        found.lines += lines
        found.hosts_by_row += [[host]] * len(lines)
    if table and blocks == 1:
        found.table = table.table
    return found


def _by_host(
    state: State, known: Sequence[Host], size: tuple[int, int], now: float, selected: int | None
) -> Machines:
    width, most_rows = size
    columns = min(math.ceil(len(known) / most_rows), max(width // _HOST_WIDTH, 1))
    rows = min(math.ceil(len(known) / columns), most_rows)
    shown = window(len(known), selected or 0, rows * columns)
    name_width = min(max(len(host.name) for host in known), 16)
    cells = [
        hosts.host_summary(state, known[index], now, name_width, selected=index == selected)
        for index in shown
    ]
    return Machines(
        title="Hosts" if len(shown) == len(known) else f"Hosts, {len(shown)} of {len(known)}",
        lines=hstack(
            [cells[at : at + rows] for at in range(0, len(cells), rows)], width // columns
        ),
        hosts_by_row=[[known[index] for index in shown[y::rows]] for y in range(rows)],
        column_width=max(width // columns, 1),
        lists_hosts=True,
    )
