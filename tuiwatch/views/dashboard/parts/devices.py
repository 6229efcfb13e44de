"""Hosts and their devices, in as much detail as there is room for."""

import math
from collections.abc import Sequence

from tuiwatch.core.events import Device
from tuiwatch.core.units import format_duration, format_memory
from tuiwatch.state import Host, State
from tuiwatch.views import formatting
from tuiwatch.views.dashboard.text import Line, bar, cell, hstack, length

_LEVELS = "▁▂▃▃▄▅▆▇"  # No full block, which would run into the row above.
_STALE_S = 5.0


def host_line(host: Host, now: float, width: int) -> Line:
    line: Line = [(f" {host.name}", "bold")]
    if host.problem:
        line.append((f"   {_trouble(host, now)}", "bad"))
    if sample := host.sample:
        used, total = sample.disk_used_bytes, sample.disk_total_bytes
        gauges = {
            "cpu": formatting.measure(sample.cpu_percent, "%").ljust(4),
            "mem": format_memory(sample.memory_used_bytes, sample.memory_total_bytes),
            "disk": formatting.measure(
                100 * used / total if used is not None and total else None, "%"
            ),
        }
        if width >= 100:
            rates = sample.network_rx_bytes_per_s, sample.network_tx_bytes_per_s
            gauges["net"] = f"↓{rate(rates[0])} ↑{rate(rates[1])}"
        for name, text in gauges.items():
            line += [(f"   {name} ", "dim"), (text or formatting.UNKNOWN, "plain")]
    if host.link and not host.problem:
        line.append((f"   {host.link.mode or host.link.state}", "dim"))
    if not host.problem and host.read_at and now - host.read_at > _STALE_S:
        line.append((f"   {format_duration(now - host.read_at)} old", "warn"))
    return line


def rate(bytes_per_s: float | None) -> str:
    return formatting.UNKNOWN if bytes_per_s is None else f"{bytes_per_s / 1e6:.1f}MB/s"


def _trouble(host: Host, now: float) -> str:
    if not host.unreachable:
        return host.problem or ""
    age = f", read {format_duration(now - host.read_at)} ago" if host.read_at else ""
    return f"unreachable{age}: {host.problem}"


def device_rows(state: State, host: Host, now: float, width: int, most_rows: int) -> list[Line]:
    """A row for each device, or several to a row if there are many."""
    devices = host.devices
    columns = min(math.ceil(len(devices) / max(most_rows, 1)), max(width // 19, 1))
    if not columns:
        return []
    rows = math.ceil(len(devices) / columns)
    digits = len(str(max(device.index for device in devices)))
    name_width = min(max(len(formatting.device_name(device)) for device in devices), 12)
    lines = [
        _device(state, host, device, now, width // columns, digits, name_width)
        for device in devices
    ]
    if columns == 1:
        return lines
    return hstack([lines[at : at + rows] for at in range(0, len(lines), rows)], width // columns)


def _device(
    state: State, host: Host, device: Device, now: float, width: int, digits: int, name_width: int
) -> Line:
    line: Line = [(f" {device.index:>{digits}} ", "dim")]
    if width >= 70:
        line.append(cell(formatting.device_name(device), name_width + 2))
    if device.fault and not device.read_at:
        return [*line, (device.problem or "", "dim" if device.fault == "no_metrics" else "bad")]
    stale = bool(device.read_at) or host.unreachable
    text = "dim" if stale else "plain"
    percent, used, total = (
        device.utilization_percent,
        device.memory_used_bytes,
        device.memory_total_bytes,
    )
    share = used / total if used is not None and total else None
    bar_width = 0 if width < 36 else 5 if width < 70 else min(10 + (width - 80) // 8, 24)
    line += bar(None if percent is None else percent / 100, bar_width, "dim" if stale else "good")
    line.append(cell(formatting.measure(percent, "%"), 5, text, right=True))
    if width >= 70:
        full = share is not None and share > 0.95
        line += [
            ("  ", text),
            *bar(share, bar_width, "dim" if stale else "warn" if full else "accent"),
        ]
    if width >= 28:
        line.append(cell(format_memory(used, total) or formatting.UNKNOWN, 9, text, right=True))
    if width >= 52:
        line += _vitals(device, text)
    who, tone = formatting.occupants(state, host, device)
    warnings = ", ".join(filter(None, [device.fault, formatting.device_warnings(device, now)]))
    notes = " shared" if device.memory_shared else ""
    if device.instances:
        notes += f" MIG x{len(device.instances)}"
    spans = [(f"  {who}" if who else "", tone), (f"  {warnings}" if warnings else "", "warn")]
    # A long command must not push a warning off the screen.
    fits = length([*line, *spans]) + len(notes) <= width
    return [*line, (notes, "dim"), *(spans if fits else spans[::-1])]


def _vitals(device: Device, style: str) -> Line:
    if device.kind == "tpu":
        timing = device.hlo_timing_us
        queue = f"q {formatting.measure(device.hlo_queue_size, '')}"
        median = formatting.measure(timing.p50 if timing else None, "us")
        return [cell(queue, 6, style, right=True), cell(median, 9, style, right=True)]
    hot = "warn" if "heat" in device.slowed_by else style
    return [
        cell(formatting.measure(device.temperature_c, "°C"), 6, hot, right=True),
        cell(formatting.measure(device.power_watts, "W"), 6, style, right=True),
    ]


def host_summary(state: State, host: Host, now: float, name_width: int, *, selected: bool) -> Line:
    """A host in one row: a level for each device, or a dot if it is free and a cross if broken."""
    line: Line = [("▌" if selected else " ", "accent"), cell(host.name, name_width + 1, "bold")]
    if host.problem:
        return [*line, (_trouble(host, now), "bad")]
    if host.link and host.link.state == "connecting":
        return [*line, ("connecting", "dim")]
    devices, free = host.devices, 0
    for device in devices[:16]:
        if device.fault:
            line.append(("×", "bad"))
        elif state.is_free(host, device):
            line.append(("·", "dim"))
            free += 1
        else:
            line.append((_LEVELS[min(int((device.utilization_percent or 0) / 12.5), 7)], "good"))
    line.append((" " * (8 - len(devices)), "plain"))
    names = dict.fromkeys(
        state.runs[p.run].name for d in devices for p in d.processes if p.run in state.runs
    )
    alerts = sum(alert.host == host.name and not alert.run for alert in state.alerts.values())
    return [
        *line,
        (f" {free:>2} free" if devices else " no GPUs", "good" if free else "dim"),
        (f" {alerts} alert{'s' if alerts > 1 else ''}" if alerts else "", "warn"),
        (f"  {', '.join(names)}", "plain"),
    ]


def ordered_hosts(state: State) -> Sequence[Host]:
    return sorted(state.hosts.values(), key=lambda host: host.link is not None)
