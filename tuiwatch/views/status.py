"""`tuiwatch status`: a snapshot of the state, as JSON or as tables."""

import shlex
import time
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
    SlurmStatus,
    SweepStatus,
    TrialStatus,
)
from tuiwatch.core.events.runs import FINISHED
from tuiwatch.core.text import one_line
from tuiwatch.core.units import format_memory
from tuiwatch.state import Host, Run, Series, State, occupancy
from tuiwatch.state.headline import headline, leaderboard, objective, sweep_of
from tuiwatch.state.phases import known_phase
from tuiwatch.state.run_settings import setting_text
from tuiwatch.views import formatting
from tuiwatch.views import slurm as slurm_views
from tuiwatch.views.tables import fitted_table, table


def as_json(state: State, runs: Iterable[Run]) -> str:
    document = {
        "runs": run_records(state, formatting.in_order(runs)),
        "devices": [device for host in state.hosts.values() for device in _devices(state, host)],
        "hosts": [_host(state, host) for host in state.hosts.values()],
        "notices": [notice.message for notice in state.notices.values()],
    }
    return json_text(document)


def run_records(state: State, runs: Iterable[Run]) -> list[dict[str, Any]]:
    placed = state.placements()
    return [_run(state, run, list(placed[run.id])) for run in runs]


def json_text(document: dict[str, Any]) -> str:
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
    trial, pod, code = run.latest(TrialStatus), run.latest(PodStatus), state.code_of(run)
    slurm = run.latest(SlurmStatus)
    return {
        "id": run.id,
        "name": run.name,
        "label": state.label(run),
        "host": run.host,
        "kind": run.kind,
        "parent": run.parent,
        "config": run.config,
        "command": run.command,
        "cwd": started.path if started and run.has_job else None,
        "queued_at": run.queued_at,
        "started_at": run.started_at,
        "ended_at": run.ended_at,
        "tags": run.tags,
        "note": run.note,
        "attempts": run.all_attempts,
        "git": code
        and {"commit": code.commit, "branch": code.branch, "dirty": code.changed_files > 0},
        "status": run.status,
        "waiting_for": run.waiting_for,
        "queue_place": formatting.queue_place(run),
        "priority": job.priority if job else None,
        "exit_code": run.exit_code,
        "detail": job.detail if job else None,
        "stopped_by": job.stopped_by if job else None,
        "last_lines": job.last_lines if job else (),
        "phase": phase.name if phase else None,
        "step": run.step,
        "total_steps": run.total_steps,
        "eta_s": run.eta_s,
        "energy_wh": run.usage.energy_wh,
        "device_hours": run.usage.device_hours,
        "cpu_percent": run.usage.cpu_percent,
        "cpu_s": run.usage.cpu_s,
        "memory_bytes": run.usage.memory_bytes,
        "peak_memory_bytes": run.usage.peak_memory_bytes,
        "devices": devices,
        "headline": main_metric.name if main_metric else None,
        "metrics": {name: _summary(series) for name, series in run.series.items()},
        "stages": {
            name: {"total": s.total, "done": s.done, "failed": s.failed, "finished": s.finished}
            for name, s in run.stages.items()
        },
        "trial": trial and _trial(run, trial),
        "pod": pod and _fields(pod, leave_out=("time", "run", "offset")),
        "slurm": slurm and slurm_views.record(slurm, time.time()),
        "alerts": _alerts(run.alerts.values()),
        "notices": [notice.message for notice in formatting.notices(run)],
    }


def _summary(series: Series) -> dict[str, float | None]:
    low, high = series.extreme_points()
    return {
        "count": series.count,
        "first": series.first,
        "last": series.last,
        "min": low and low.value,
        "max": high and high.value,
        "min_step": low and low.step,
        "max_step": high and high.step,
    }


def _alerts(alerts: Iterable[AlertRaised]) -> list[dict[str, str]]:
    return [{"kind": alert.kind, "message": alert.message} for alert in alerts]


def _devices(state: State, host: Host) -> list[dict[str, Any]]:
    return [
        _device(state, host, device) | {"vendor": sample.known_vendor}
        for sample in host.samples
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


def as_text(
    state: State, runs: Sequence[Run], now: float, *, in_detail: bool, width: int | None = None
) -> str:
    """The state as tables. `in_detail` adds runs' series and last lines, and omits hosts.

    `width` is the terminal's, if the text goes to one.
    """
    lines: list[str] = []
    for host in () if in_detail else state.hosts.values():
        lines += [*_host_lines(state, host, now), ""]
    placed = state.placements()
    rows = [
        [
            run.slurm_job or run.id,
            state.label(run),
            formatting.devices_of(run, placed[run.id]),
            formatting.progress(run),
            formatting.eta(run),
            formatting.headline_text(state, run),
            formatting.activity(state, run)[0],
        ]
        for run in runs
        # Trials are in their sweep's ranking.
        if not (in_detail and run.parent in state.runs and sweep_of(state, run))
    ]
    header = ["ID", "RUN", "GPU", "PROGRESS", "ETA", "HEADLINE", "STATE"]
    empty = [at for at in (4, 2) if all(row[at] == formatting.UNKNOWN for row in rows)]
    listed, _ = fitted_table([header, *rows], width, optional=[*empty, 0])
    lines += listed if rows else ["No runs. Start one: tuiwatch run -- COMMAND"]
    for run in sorted(runs, key=lambda run: run.parent in state.runs):
        details = [f"alert {alert.kind}: {alert.message}" for alert in run.alerts.values()]
        details += [notice.message for notice in formatting.notices(run)]
        if in_detail and run.parent not in state.runs:
            tables = _trial_lines(state, run, width and width - 2) or _series_lines(run)
            last_lines = (f"> {line}" for line in _last_lines(run))
            details = [*_fact_lines(state, run), *tables, *details, *last_lines]
        if details and (in_detail or not run.finished):
            lines += ["", f"{state.label(run)}:", *(f"  {line}" for line in details)]
    lines += [notice.message for notice in state.notices.values() if notice.level != "debug"]
    return "\n".join(map(one_line, lines))


def _last_lines(run: Run) -> Sequence[str]:
    return run.job.last_lines if run.job else ()


def _fact_lines(state: State, run: Run) -> list[str]:
    code, slurm = state.code_of(run), run.latest(SlurmStatus)
    facts = {
        "slurm": slurm and slurm_views.description(slurm, time.time()),
        "command": shlex.join(run.command),
        "code": code and formatting.commit_text(code),
        "attempts": run.all_attempts > 1 and str(run.all_attempts),
        "cpu": formatting.cpu_use(run),
        "memory": formatting.memory_use(run),
        "tags": ", ".join(run.tags),
        "note": run.note,
    }
    return table([[name, text] for name, text in facts.items() if text])


def _trial_lines(state: State, sweep: Run, width: int | None) -> list[str]:
    """A sweep's trials, best first, with their objectives and parameters."""
    status, trials = sweep.latest(SweepStatus), leaderboard(state, sweep)
    if not (status and trials):
        return []
    names = list(dict.fromkeys(name for trial in trials for name in trial.own_config))
    rows = [
        [
            formatting.UNKNOWN if objective(trial) is None else str(rank),
            trial.id,
            state.label(trial),
            formatting.value(objective(trial)),
            *(setting_text(trial.config.get(name)) for name in names),
            formatting.activity(state, trial)[0],
        ]
        for rank, trial in enumerate(trials, 1)
    ]
    better = "lower" if status.direction == "minimize" else "higher"
    heading = ["#", "ID", "TRIAL", "OBJECTIVE", *names, "STATE"]
    optional = [1, *reversed(range(4, 4 + len(names)))]
    lines, left_out = fitted_table([heading, *rows], width, optional=optional, right={0, 3})
    if hidden := [heading[at] for at in left_out if at != 1]:
        lines.append(f"A wider terminal also shows: {', '.join(hidden)}.")
    return [f"The objective is {status.metric}; {better} is better.", *lines]


def _series_lines(run: Run) -> list[str]:
    rows = [
        [s.name, str(s.count), *map(formatting.value, (s.first, s.last, *s.extremes()))]
        for s in run.curves.by_prominence
    ]
    return table([["SERIES", "POINTS", "FIRST", "LAST", "MIN", "MAX"], *rows]) if rows else []


def _device_notes(state: State, host: Host, device: Device, now: float) -> str:
    who = device.problem or formatting.occupants(state, host, device)[0][:60]
    notes = occupancy.marks(device), who, formatting.device_warnings(device, now)
    return "  ".join(filter(None, notes))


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
            _device_notes(state, host, device, now),
        ]
        for device in host.devices
    ]
    alerts = [f"  alert {alert.kind}: {alert.message}" for alert in _host_alerts(state, host)]
    return ["   ".join(parts), *table(rows), *alerts]
