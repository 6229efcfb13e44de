"""`tuiwatch status`: a snapshot of the state, as tables."""

import shlex
from collections.abc import Sequence

from tuiwatch.core.events import Device, SlurmStatus, SweepStatus
from tuiwatch.core.text import one_line
from tuiwatch.core.units import format_memory
from tuiwatch.state import Host, Run, State, occupancy
from tuiwatch.state.headline import leaderboard, objective, sweep_of
from tuiwatch.state.run_settings import setting_text
from tuiwatch.views import formatting
from tuiwatch.views import slurm as slurm_views
from tuiwatch.views.activity import activity
from tuiwatch.views.devices import device_name, device_warnings, occupants
from tuiwatch.views.notices import shown_notices
from tuiwatch.views.tables import fitted_table, table


def as_text(
    state: State, runs: Sequence[Run], now: float, *, in_detail: bool, width: int | None = None
) -> str:
    """The state as tables. `in_detail` adds runs' series and last lines, and omits hosts.

    `width` is the terminal's, if the text goes to one.
    """
    lines: list[str] = []
    for host in () if in_detail else state.hosts.values():
        lines += [*_host_lines(state, host, now), ""]
    # In detail, trials are listed in their sweep's ranking.
    listed = [r for r in runs if not (in_detail and r.parent in state.runs and sweep_of(state, r))]
    lines += _run_table(state, listed, width)
    for run in sorted(runs, key=lambda run: run.parent in state.runs):
        details = [f"alert {alert.kind}: {alert.message}" for alert in run.alerts.values()]
        details += [notice.message for notice in shown_notices(run)]
        if in_detail and run.parent not in state.runs:
            tables = _trial_lines(state, run, width and width - 2) or _series_lines(run)
            last_lines = (f"> {line}" for line in run.last_lines)
            details = [*_fact_lines(state, run, now), *tables, *details, *last_lines]
        if details and (in_detail or not run.finished):
            lines += ["", f"{state.label(run)}:", *(f"  {line}" for line in details)]
    lines += [notice.message for notice in state.notices.values() if notice.level != "debug"]
    return "\n".join(map(one_line, lines))


def _run_table(state: State, runs: Sequence[Run], width: int | None) -> list[str]:
    if not runs:
        return ["No runs. Start one: tuiwatch run -- COMMAND"]
    placed = state.placements()
    rows = [
        [
            run.slurm_job or run.id,
            state.label(run),
            formatting.devices_of(run, placed[run.id]),
            formatting.progress(run),
            formatting.eta(run),
            formatting.headline_text(state, run),
            activity(state, run)[0],
        ]
        for run in runs
    ]
    header = ["ID", "RUN", "GPU", "PROGRESS", "ETA", "HEADLINE", "STATE"]
    eta, gpu, id = map(header.index, ("ETA", "GPU", "ID"))
    empty = [at for at in (eta, gpu) if all(row[at] == formatting.UNKNOWN for row in rows)]
    return fitted_table([header, *rows], width, optional=[*empty, id])[0]


def _fact_lines(state: State, run: Run, now: float) -> list[str]:
    code, slurm = state.code_of(run), run.latest(SlurmStatus)
    facts = {
        "slurm": slurm and slurm_views.description(slurm, now),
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
            activity(state, trial)[0],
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
    who = device.problem or occupants(state, host, device)[0][:60]
    notes = occupancy.marks(device), who, device_warnings(device, now)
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
            device_name(device),
            formatting.measure(device.utilization_percent, "%"),
            format_memory(device.memory_used_bytes, device.memory_total_bytes)
            or formatting.UNKNOWN,
            formatting.measure(device.temperature_c, "°C"),
            formatting.measure(device.power_watts, "W"),
            _device_notes(state, host, device, now),
        ]
        for device in host.devices
    ]
    alerts = [f"  alert {alert.kind}: {alert.message}" for alert in state.alerts_of(host)]
    return ["   ".join(parts), *table(rows), *alerts]
