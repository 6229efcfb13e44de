"""Hosts: each one's gauges in a line, and a whole host in one row."""

from collections.abc import Sequence

from tuiwatch.core.events import Device
from tuiwatch.core.text import plural
from tuiwatch.core.units import format_duration, format_memory
from tuiwatch.state import Host, State
from tuiwatch.views import formatting
from tuiwatch.views.dashboard.text import Line, Span, cell, sparkline

_STALE_S = 5.0
_FREE: Span = "·", "dim"
_USUAL_LEVELS, _MOST_LEVELS = 8, 16


def host_line(host: Host, now: float, width: int) -> Line:
    line: Line = [(f" {host.name}", "bold")]
    if host.problem:
        line.append((f"   {_trouble(host, now)}", "bad"))
    elif host.read_at and now - host.read_at > _STALE_S:
        line.append((f"  {format_duration(now - host.read_at)} old", "warn"))
    if sample := host.sample:
        used, total = sample.disk_used_bytes, sample.disk_total_bytes
        gauges = {
            "cpu": formatting.measure(sample.cpu_percent, "%").ljust(3),
            "mem": format_memory(sample.memory_used_bytes, sample.memory_total_bytes),
            "disk": formatting.measure(
                100 * used / total if used is not None and total else None, "%"
            ),
        }
        if width >= 72:
            rates = sample.network_rx_bytes_per_s, sample.network_tx_bytes_per_s
            gauges["net"] = f"↓{rate(rates[0])} ↑{rate(rates[1])}"
        for name, text in gauges.items():
            line += [(f"  {name} ", "dim"), (text or formatting.UNKNOWN, "plain")]
    if host.link and not host.problem:
        line.append((f"   {host.link.mode or host.link.state}", "dim"))
    return line


def rate(bytes_per_s: float | None) -> str:
    return formatting.UNKNOWN if bytes_per_s is None else f"{bytes_per_s / 1e6:.1f}MB/s"


def _trouble(host: Host, now: float) -> str:
    if not host.unreachable:
        return host.problem or ""
    age = f", read {format_duration(now - host.read_at)} ago" if host.read_at else ""
    return f"unreachable{age}: {host.problem}"


def host_summary(state: State, host: Host, now: float, name_width: int, *, selected: bool) -> Line:
    """A host in one row: a level for each device, or a dot if it is free and a cross if broken."""
    line: Line = [("▌" if selected else " ", "accent"), cell(host.name, name_width + 1, "bold")]
    if host.problem:
        return [*line, (_trouble(host, now), "bad")]
    if host.link and host.link.state == "connecting":
        return [*line, ("connecting", "dim")]
    devices = host.devices
    levels = [_level(state, host, device) for device in devices]
    free = levels.count(_FREE)
    line += [*levels[:_MOST_LEVELS], (" " * (_USUAL_LEVELS - len(levels)), "plain")]
    names = dict.fromkeys(
        state.runs[p.run].name for d in devices for p in d.processes if p.run in state.runs
    )
    alerts = len(state.alerts_of(host))
    return [
        *line,
        (f" {free:>2} free" if devices else " no GPUs", "good" if free else "dim"),
        (f" {plural(alerts, 'alert')}" if alerts else "", "warn"),
        (f"  {', '.join(names)}", "plain"),
    ]


def _level(state: State, host: Host, device: Device) -> Span:
    if device.fault:
        return "×", "bad"
    if state.is_free(host, device):
        return _FREE
    return sparkline([device.utilization_percent or 0], 0, 100), "good"


def ordered_hosts(state: State) -> Sequence[Host]:
    return sorted(state.hosts.values(), key=lambda host: host.link is not None)


def machine_line(state: State, now: float, width: int) -> Line:
    """The one host's gauges; with several hosts, how many there are."""
    hosts = ordered_hosts(state)
    if len(hosts) < 2:
        return host_line(hosts[0], now, width) if hosts else [(" tuiwatch", "bold")]
    down = sum(host.unreachable for host in hosts)
    return [
        (f" {plural(len(hosts), 'host')}", "bold"),
        (f"  {plural(sum(len(host.devices) for host in hosts), 'device')}", "plain"),
        (f"  {down} unreachable" if down else "", "bad"),
    ]
