"""`tuiwatch status --json`: a snapshot of the state. `docs/formats.md` lists its keys."""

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
    TrialStatus,
)
from tuiwatch.core.events.runs import FINISHED
from tuiwatch.state import Host, Run, Series, State
from tuiwatch.state.headline import headline
from tuiwatch.state.phases import known_phase
from tuiwatch.views import formatting
from tuiwatch.views import slurm as slurm_views
from tuiwatch.views.notices import shown_notices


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
        "last_lines": run.last_lines,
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
        "notices": [notice.message for notice in shown_notices(run)],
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
            "alerts": _alerts(state.alerts_of(host)),
        }
    )


def _fields(record: msgspec.Struct, leave_out: Sequence[str] = ()) -> dict[str, Any]:
    return {n: v for n, v in msgspec.structs.asdict(record).items() if n not in leave_out}
