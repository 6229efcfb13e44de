"""`tuiwatch status`: a snapshot of the state, as JSON or as tables."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from tuiwatch.core.codec import json_safe
from tuiwatch.core.events import (
    AlertRaised,
    Device,
    HloTiming,
    HostSampled,
    PodStatus,
    TrialStatus,
)
from tuiwatch.core.events.runs import FINISHED
from tuiwatch.core.text import one_line
from tuiwatch.core.units import format_memory
from tuiwatch.state import Host, Run, Series, State
from tuiwatch.state.headline import headline
from tuiwatch.state.phases import known_phase
from tuiwatch.views import formatting


def as_json(state: State, runs: Iterable[Run]) -> str:
    placed = state.placements()
    document = {
        "runs": [_run(state, run, list(placed[run.id])) for run in formatting.in_order(runs)],
        "devices": [device for host in state.hosts.values() for device in _devices(state, host)],
        "hosts": [_host(state, host) for host in state.hosts.values()],
        "notices": [notice.message for notice in state.notices.values()],
    }
    encoded = msgspec.json.format(msgspec.json.encode(json_safe(document)), indent=2).decode()
    # JSON does not escape DEL and the C1 control characters, and a terminal would act on them.
    return encoded.translate({code: f"\\u{code:04x}" for code in range(0x7F, 0xA0)})


def _trial(run: Run, trial: TrialStatus) -> dict[str, Any]:
    # A sweep that is killed records no end for its trials.
    was_cut_off = trial.state in ("running", "paused") and run.status in FINISHED
    state = "cancelled" if was_cut_off else trial.state
    return {"state": state, "objective": trial.objective, "error": trial.error}


def _run(state: State, run: Run, devices: list[str]) -> dict[str, Any]:
    phase, job, started, main_metric = known_phase(run), run.job, run.started, headline(state, run)
    trial, pod = run.latest(TrialStatus), run.latest(PodStatus)
    return {
        "id": run.id,
        "name": run.name,
        "host": run.host,
        "kind": run.kind,
        "parent": run.parent,
        "config": run.config,
        "command": started.command if started else (),
        "cwd": started.path if started and run.has_job else None,
        "queued_at": run.queued_at,
        "started_at": run.running_since,
        "ended_at": run.ended_at,
        "status": run.status,
        "waiting_for": run.waiting_for,
        "exit_code": run.exit_code,
        "detail": job.detail if job else None,
        "last_lines": job.last_lines if job else (),
        "phase": phase.name if phase else None,
        "step": run.step,
        "total_steps": run.total_steps,
        "eta_s": run.eta_s,
        "energy_wh": run.usage.energy_wh,
        "device_hours": run.usage.device_hours,
        "devices": devices,
        "headline": main_metric.name if main_metric else None,
        "metrics": {name: _summary(series) for name, series in run.series.items()},
        "stages": {
            name: {"total": s.total, "done": s.done, "failed": s.failed, "finished": s.finished}
            for name, s in run.stages.items()
        },
        "trial": trial and _trial(run, trial),
        "pod": pod and _fields(pod, leave_out=("time", "run", "offset")),
        "alerts": _alerts(run.alerts.values()),
        "notices": [notice.message for notice in formatting.notices(run)],
    }


def _summary(series: Series) -> dict[str, float | None]:
    low, high = series.extremes()
    return {
        "count": series.count,
        "first": series.first,
        "last": series.last,
        "min": low,
        "max": high,
    }


def _alerts(alerts: Iterable[AlertRaised]) -> list[dict[str, str]]:
    return [{"kind": alert.kind, "message": alert.message} for alert in alerts]


def _devices(state: State, host: Host) -> list[dict[str, Any]]:
    return [
        _device(state, host, device) | {"vendor": sample.known_vendor}
        for _, sample in sorted(host.sampled.items())
        for device in sample.devices
    ]


def _device(state: State, host: Host, device: Device) -> dict[str, Any]:
    timing: HloTiming | None = device.hlo_timing_us
    return (
        {"host": host.name}
        | _fields(device)
        | {
            "free": state.is_free(host, device),
            "processes": [_fields(process, leave_out=("started",)) for process in device.processes],
            "instances": [_fields(instance) for instance in device.instances],
            "hlo_timing_us": timing and _fields(timing),
            "read_at": device.read_at or (host.read_at if host.unreachable else None),
        }
    )


def _host(state: State, host: Host) -> dict[str, Any]:
    gauges = _fields(host.sample or HostSampled(host=host.name), leave_out=("time", "host"))
    return (
        {"name": host.name, "problem": host.problem}
        | gauges
        | {
            "mode": host.link.mode if host.link else None,
            "alerts": _alerts(_host_alerts(state, host)),
        }
    )


def _host_alerts(state: State, host: Host) -> list[AlertRaised]:
    return [alert for alert in state.alerts.values() if not alert.run and alert.host == host.name]


def _fields(record: msgspec.Struct, leave_out: Sequence[str] = ()) -> dict[str, Any]:
    return {n: v for n, v in msgspec.structs.asdict(record).items() if n not in leave_out}


def as_text(state: State, runs: Sequence[Run], now: float, *, in_detail: bool) -> str:
    """The state as tables. `in_detail` adds runs' series and last lines, and omits hosts."""
    lines: list[str] = []
    for host in () if in_detail else state.hosts.values():
        lines += [*_host_lines(state, host, now), ""]
    placed = state.placements()
    rows = [
        [
            run.id,
            state.label(run),
            formatting.indexes(placed[run.id]),
            formatting.progress(run),
            formatting.eta(run),
            formatting.headline_text(state, run),
            formatting.activity(state, run)[0],
        ]
        for run in runs
    ]
    header = ["ID", "RUN", "GPU", "PROGRESS", "ETA", "HEADLINE", "STATE"]
    lines += table([header, *rows]) if rows else ["No runs. Start one: tuiwatch run -- COMMAND"]
    for run in runs:
        details = [f"alert {alert.kind}: {alert.message}" for alert in run.alerts.values()]
        details += [notice.message for notice in formatting.notices(run)]
        if in_detail and run.parent not in state.runs:
            details = [*_series_lines(run), *details, *(f"> {x}" for x in _last_lines(run))]
        if details and (in_detail or not run.finished):
            lines += ["", f"{state.label(run)}:", *(f"  {line}" for line in details)]
    lines += [notice.message for notice in state.notices.values() if notice.level != "debug"]
    return "\n".join(map(one_line, lines))


def _last_lines(run: Run) -> Sequence[str]:
    return run.job.last_lines if run.job else ()


def _series_lines(run: Run) -> list[str]:
    rows = [
        [s.name, str(s.count), *map(formatting.value, (s.first, s.last, *s.extremes()))]
        for s in run.curves.by_prominence
    ]
    return table([["SERIES", "POINTS", "FIRST", "LAST", "MIN", "MAX"], *rows]) if rows else []


def _host_lines(state: State, host: Host, now: float) -> list[str]:
    sample, parts = host.sample, [host.name]
    if sample:
        memory = format_memory(sample.memory_used_bytes, sample.memory_total_bytes)
        parts += [
            f"cpu {formatting.measure(sample.cpu_percent, '%')}",
            f"mem {memory or formatting.UNKNOWN}",
        ]
    parts += filter(None, [host.link.mode if host.link else None, host.problem])
    rows = [
        [
            f"  {device.kind} {device.index}",
            formatting.device_name(device),
            formatting.measure(device.utilization_percent, "%"),
            format_memory(device.memory_used_bytes, device.memory_total_bytes)
            or formatting.UNKNOWN,
            formatting.measure(device.temperature_c, "°C"),
            formatting.measure(device.power_watts, "W"),
            f"{device.problem or formatting.occupants(state, host, device)[0][:60]}  "
            + formatting.device_warnings(device, now),
        ]
        for device in host.devices
    ]
    alerts = [f"  alert {alert.kind}: {alert.message}" for alert in _host_alerts(state, host)]
    return ["   ".join(parts), *table(rows), *alerts]


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    rows = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
