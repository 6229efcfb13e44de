"""Devices as rows of gauges, in as much detail as there is room for."""

import bisect
import itertools
import math
from collections.abc import Sequence

from tuiwatch.core.events import Device
from tuiwatch.core.units import format_memory
from tuiwatch.state import Host, State, occupancy
from tuiwatch.views import formatting
from tuiwatch.views.dashboard.parts.hosts import rate
from tuiwatch.views.dashboard.table import Column, Table
from tuiwatch.views.dashboard.text import Line, cell, flowed, gauge, hstack, length, sparkline
from tuiwatch.views.devices import SLOWDOWN_LABELS, device_name, device_warnings, occupants

HISTORY_S = 600
_NEARLY_FULL = 0.95
_NARROWEST_BLOCK = 19
_SLOWED = SLOWDOWN_LABELS | {
    "power_cap": "at its power cap",
    "hardware": "slowed by the hardware",
}


class DeviceTable:
    """The columns fit all of `devices`, which may be those of several hosts."""

    def __init__(self, state: State, devices: Sequence[Device], width: int, now: float) -> None:
        self._state, self._now = state, now
        self._digits = max(len(str(device.index)) for device in devices)
        self._has_names = width >= 70
        name_width = min(max(len(device_name(device)) for device in devices), 12)
        self._gauge_width = 0 if width < 36 else 5 if width < 70 else min(width // 8, 24)
        memory_gauge = self._gauge_width + 1 if self._has_names else 0
        first_width = max(self._digits + 1 + name_width, 9) if self._has_names else self._digits
        are_tpus = all(device.kind == "tpu" for device in devices)
        columns = {"name": Column("", first_width)}
        columns["busy"] = Column("duty cycle" if are_tpus else "utilisation", self._gauge_width + 5)
        if width >= 28:
            columns["memory"] = Column("memory", memory_gauge + 8)
        if width >= 52:
            columns["heat"] = Column("queue" if are_tpus else "temp", 5, right=True)
            has_tpus = any(device.kind == "tpu" for device in devices)
            columns["power"] = Column(
                "median" if are_tpus else "power", 8 if has_tpus else 5, right=True
            )
        if width >= 110:
            columns["history"] = Column("last 10 min", 12 if width < 160 else 30)
        gap = 2 if width >= 100 else 1
        used = 1 + sum(column.width + gap for column in columns.values())
        columns["users"] = Column("used by", max(width - used, 1))
        self._columns = columns
        self.table = Table(list(columns.values()), gap=gap)

    def row(self, host: Host, device: Device) -> Line:
        stale = bool(device.read_at) or host.unreachable
        text = "dim" if stale else "plain"
        name = f" {device_name(device)}" if self._has_names else ""
        first: Line = [(f"{device.index:>{self._digits}}", "dim"), (name, text)]
        # An AMD GPU that may not be used can still be read.
        if device.fault and not device.read_at and not _is_only_withheld(device):
            gap = " " * (self._columns["name"].width + self.table.gap - length(first))
            tone = "dim" if device.fault == "no_metrics" else "bad"
            return [*first, (gap + (device.problem or device.fault), tone)]
        percent = device.utilization_percent
        busy = gauge(
            None if percent is None else percent / 100,
            self._gauge_width,
            "dim" if stale else "good",
        )
        heat, power = _vitals(device, text)
        cells: dict[str, Line] = {
            "name": first,
            "busy": [*busy, cell(formatting.measure(percent, "%"), 5, text, right=True)],
            "memory": self._memory(device, stale=stale),
            "heat": heat,
            "power": power,
            "users": self._users(host, device),
        }
        if history := self._columns.get("history"):
            cells["history"] = [(_history(host, device, history.width), "dim" if stale else "good")]
        return self.table.row([cells[key] for key in self._columns])

    def _memory(self, device: Device, *, stale: bool) -> Line:
        used, total = device.memory_used_bytes, device.memory_total_bytes
        share = used / total if used is not None and total else None
        tone = "dim" if stale else "warn" if (share or 0) > _NEARLY_FULL else "memory"
        figures = format_memory(used, total) or formatting.UNKNOWN
        meter = gauge(share, self._gauge_width, tone) if self._has_names else []
        return [*meter, cell(figures, 9 if meter else 8, "dim" if stale else "plain", right=True)]

    def _users(self, host: Host, device: Device) -> Line:
        warnings = ", ".join(
            filter(
                None,
                [device.fault or device.problem, device_warnings(device, self._now)],
            )
        )
        who = occupants(self._state, host, device)
        spans: Line = [(occupancy.marks(device), "dim"), who, (warnings, "warn")]
        spans = [(f"{text}  ", tone) for text, tone in spans if text]
        # A long command must not push a warning off the screen.
        return spans if length(spans) <= self._columns["users"].width + 2 else spans[::-1]


def block_count(devices: int, width: int, most_rows: int) -> int:
    """Into how many blocks, side by side, so many devices go."""
    return max(min(math.ceil(devices / max(most_rows, 1)), width // _NARROWEST_BLOCK), 1)


def in_blocks(rows: Sequence[Line], blocks: int, width: int) -> list[Line]:
    tall = math.ceil(len(rows) / blocks)
    if blocks == 1 or not rows:
        return list(rows)
    return hstack([rows[at : at + tall] for at in range(0, len(rows), tall)], width // blocks)


def index_at(x: int, y: int, count: int, blocks: int, width: int) -> int | None:
    """Which of `count` rows `in_blocks` puts at this place, if any."""
    tall = math.ceil(count / blocks)
    index = x // (width // blocks) * tall + y
    return index if x >= 0 and 0 <= y < tall and index < count else None


def _is_only_withheld(device: Device) -> bool:
    return device.fault == "forbidden" and device.memory_total_bytes is not None


def _vitals(device: Device, style: str) -> tuple[Line, Line]:
    measure = formatting.measure
    if device.kind == "tpu":
        median_us = device.hlo_timing_us.p50 if device.hlo_timing_us else None
        return [(f"q {measure(device.hlo_queue_size, '')}", style)], [
            (measure(median_us, "us"), style)
        ]
    hot = "warn" if "heat" in device.slowed_by else style
    return [(measure(device.temperature_c, "°C"), hot)], [(measure(device.power_watts, "W"), style)]


def _history(host: Host, device: Device, width: int) -> str:
    """The mean utilisation of each stretch. Stretches keep to the clock, so they seldom change."""
    if (series := host.history.get((device.id, "utilization_percent"))) is None:
        return ""
    stretch_s = HISTORY_S / width
    newest = series.times[-1] // stretch_s
    edges = [
        bisect.bisect_left(series.times, (newest - back) * stretch_s)
        for back in range(width - 1, -2, -1)
    ]
    stretches = (series.values[start:stop] for start, stop in itertools.pairwise(edges))
    return sparkline([sum(each) / len(each) if each else None for each in stretches], 0, 100)


def facts(device: Device, width: int) -> list[Line]:
    """The readings that its row has no room for."""
    m = formatting.measure
    found: dict[str, str] = {}
    if device.kind == "tpu":
        timing = device.hlo_timing_us
        found["HLO queue"] = m(device.hlo_queue_size, "")
        if device.tensorcore_percent is not None:
            found["TensorCore"] = m(device.tensorcore_percent, "%")
        for name in "mean", "p50", "p90", "p95", "p999":
            bound = ">=" if timing and name in timing.at_least else ""
            found[name.replace("999", "99.9")] = bound + m(getattr(timing, name, None), "us")
    else:
        found = {
            "clocks": f"{m(device.sm_clock_mhz, '')}/{m(device.memory_clock_mhz, '')}MHz",
            "fan": m(device.fan_percent, "%"),
            "temp": m(device.temperature_c, "°C"),
            "power": f"{m(device.power_watts, '')}/{m(device.power_limit_watts, 'W')}",
            "PCIe": f"↑{rate(device.pcie_tx_bytes_per_s)} ↓{rate(device.pcie_rx_bytes_per_s)}",
            "ECC": f"{m(device.ecc_corrected, '')} corrected, {m(device.ecc_uncorrected, '')} not",
        }
    if device.pci_address and not device.id.startswith(device.pci_address):
        found["bus"] = device.pci_address
    if device.partition_mode:
        found[f"{device.partition_mode} x{len(device.instances)}:"] = "gauges are the whole board's"
    else:
        for instance in device.instances:
            memory = format_memory(instance.memory_used_bytes, instance.memory_total_bytes)
            found[f"MIG {instance.index}:"] = memory or formatting.UNKNOWN
    entries: list[Line] = [[(f"{_SLOWED[why]}  ", "warn")] for why in device.slowed_by]
    entries += [[(f"{name} ", "dim"), (f"{text}  ", "plain")] for name, text in found.items()]
    return flowed([*entries, [(f"{device.id}  ", "dim")]], width - 1)
