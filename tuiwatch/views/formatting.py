"""Short texts about runs and devices, shared by the dashboard and `status`."""

import math
from collections.abc import Iterable, Mapping
from typing import Literal

from tuiwatch.core import units
from tuiwatch.core.events import (
    CodeRecorded,
    Device,
    Notice,
    PodStatus,
    SlurmStatus,
    SweepStatus,
    TrialStatus,
)
from tuiwatch.core.text import plural
from tuiwatch.core.units import format_duration
from tuiwatch.state import Host, Run, State, occupancy
from tuiwatch.state.headline import find_metric, headline
from tuiwatch.state.phases import Phase, known_phase, status_text
from tuiwatch.state.series import Point
from tuiwatch.views.slurm import ENDED_BY_SLURM, state_word, task_counts, whereabouts

Tone = Literal["plain", "good", "warn", "bad", "dim", "heading"]

UNKNOWN = units.UNKNOWN
IDLE_AFTER_S = 60.0
SLOWDOWN_LABELS = {"heat": "too hot", "hardware": "slowed", "power_brake": "power brake"}


def value(number: float | None) -> str:
    """A metric's value in at most nine characters, or a dash if it is unknown."""
    if number is None or not math.isfinite(number):
        return UNKNOWN if number is None else str(number)
    size = abs(number)
    if size and not 1e-3 <= size < 1e8:
        mantissa, exponent = f"{number:.2e}".split("e")
        return f"{mantissa}e{int(exponent)}"
    return f"{number:.{4 if size < 100 else 2 if size < 1e4 else 0}f}"


def point(found: Point | None) -> str:
    """A value with its step, as in `1.3010 at 1100`."""
    if found is None:
        return UNKNOWN
    return value(found.value) if found.step is None else f"{value(found.value)} at {found.step}"


def hours(number: float | None) -> str:
    if number and number < 0.0005:
        return "<0.001"
    return UNKNOWN if number is None else f"{number:.{2 if number >= 0.1 else 3}f}"


def cpu_use(run: Run) -> str | None:
    """`340% of a core, 1h12m in all`."""
    now, total_s = run.usage.cpu_percent, run.usage.cpu_s
    parts = [
        None if now is None else f"{now:.0f}% of a core",
        None if total_s is None else f"{format_duration(total_s)} in all",
    ]
    return ", ".join(filter(None, parts)) or None


def memory_use(run: Run) -> str | None:
    """`12.1 GB, highest seen 14.0 GB`."""
    now, peak = run.usage.memory_bytes, run.usage.peak_memory_bytes
    parts = [now and units.format_size(now), peak and f"highest seen {units.format_size(peak)}"]
    return ", ".join(part for part in parts if part) or None


def commit_text(code: CodeRecorded) -> str:
    """`main 4f2a91c, 2 files changed`."""
    place = " ".join(filter(None, [code.branch, code.commit[:7] if code.commit else "(no commit)"]))
    return f"{place}, {plural(code.changed_files, 'file')} changed" if code.changed_files else place


def measure(number: float | None, unit: str) -> str:
    """A reading rounded to a whole number, with its unit, or a dash if it is unknown."""
    return UNKNOWN if number is None else f"{number:.0f}{unit}"


def count(number: int) -> str:
    """A count in full up to 99,999, and abbreviated above that: `123k`, `4.5M`."""
    for scale, unit in (10**9, "G"), (10**6, "M"):
        if number >= scale:
            return f"{number * 10 // scale / 10:g}{unit}"
    return f"{number // 1000}k" if number >= 100_000 else str(number)


def done_and_total(run: Run) -> tuple[int | None, int | None]:
    """The run's step and total steps or, if it has no step, its stage's item counts."""
    if (slurm := run.latest(SlurmStatus)) and slurm.tasks:
        ran = (slurm.tasks.get(state, 0) for state in ("COMPLETED", "FAILED", *ENDED_BY_SLURM))
        return sum(ran), sum(slurm.tasks.values())
    if run.step is None and (stage := run.stage):
        return stage.count, stage.total
    return run.step, run.total_steps


def queue_place(run: Run) -> int | None:
    """The run's place in the queue for GPUs, from 1."""
    return run.job.place if run.job else None


def progress(run: Run) -> str:
    if place := queue_place(run):
        return f"place {place}"
    done, total = done_and_total(run)
    if done is None:
        return UNKNOWN
    return f"{count(done)}/{count(total)}" if total else count(done)


def eta(run: Run) -> str:
    seconds = run.eta_s if run.status == "running" or run.is_being_written else None
    return UNKNOWN if seconds is None else format_duration(seconds)


def age(moment: float | None, now: float) -> str:
    """`2h ago`, in a unit so coarse that it seldom changes."""
    if moment is None or not 0 < moment <= now + 60:
        return UNKNOWN
    for seconds, unit in (86_400, "d"), (3600, "h"), (60, "m"):
        if now - moment >= seconds:
            return f"{int((now - moment) // seconds)}{unit} ago"
    return "just now"


def headline_text(state: State, run: Run) -> str:
    """The run's headline metric and its value, as in `val_loss 1.3010`."""
    found = headline(state, run)
    return f"{found.name} {value(found.value)}" if found else UNKNOWN


def indexes(placed: Mapping[str, int | None]) -> str:
    """A run's device indexes, as in `0,1` or `0-7`; `2x` if only their number is known."""
    known = sorted(index for index in placed.values() if index is not None)
    if len(known) > 2 and known[-1] - known[0] == len(known) - 1:
        return f"{known[0]}-{known[-1]}"
    return ",".join(map(str, known)) or (f"{len(placed)}x" if placed else UNKNOWN)


def devices_of(run: Run, placed: Mapping[str, int | None]) -> str:
    """As `indexes`. Of a Slurm job's GPUs only the number is known."""
    if slurm := run.latest(SlurmStatus):
        return f"{slurm.gpus}x" if slurm.gpus else UNKNOWN
    return indexes(placed)


def activity(state: State, run: Run) -> tuple[str, Tone]:
    """What the run is doing, or what is wrong with it."""
    if loading := run.loading:
        return f"reading {100 * loading.read_bytes // max(loading.total_bytes, 1)}%", "dim"
    if not run.is_wholly_read:
        outcome, tone = _outcome(run)
        return f"{outcome}; still reading its output", tone
    host = state.hosts.get(run.host)
    if run.cut_off or (host and host.unreachable and not run.finished):
        return "host unreachable", "warn"
    phase, pod, trial = known_phase(run), run.latest(PodStatus), run.latest(TrialStatus)
    if pod and pod.state == "deleting":
        return "deleting its pod", "warn"
    if trouble := _trouble(run, has_phase=phase is not None):
        return trouble
    if trial and trial.state in ("paused", "pruned"):
        return trial.state, "dim"
    if (slurm := run.latest(SlurmStatus)) and (doing := _in_slurm(run, slurm, phase)):
        return doing
    if run.waiting_for:
        return f"queued: {run.waiting_for}", "dim"
    if phase and (sweep := run.latest(SweepStatus)):
        return f"{sweep.pool.active} running, {sweep.waiting} queued", "plain"
    if phase and phase.name == "training" and run.step is None and not run.series:
        return (run.stage.name if run.stage else "running"), "plain"
    if phase:
        return phase.label, "plain"
    return _outcome(run)


def _in_slurm(run: Run, slurm: SlurmStatus, phase: Phase | None) -> tuple[str, Tone] | None:
    if slurm.tasks:
        reason = f" ({slurm.reason})" if slurm.reason and run.status == "queued" else ""
        counts = task_counts(slurm).replace(" pending", f" pending{reason}")
        return counts, "good" if slurm.state == "COMPLETED" else "plain"
    if run.status == "queued":
        return f"pending: {(run.waiting_for or '').removeprefix('Slurm: ')}", "dim"
    if run.status == "unknown":
        return "gone from Slurm, ending unknown", "dim"
    if run.status != "running":
        return None
    is_training = phase and slurm.state == "RUNNING" and (run.step is not None or run.series)
    doing = phase.label if phase and is_training else state_word(slurm.state)
    return f"{doing} {whereabouts(slurm, slurm.time or 0.0)}", "plain"


def _trouble(run: Run, *, has_phase: bool) -> tuple[str, Tone] | None:
    job, alert = run.job, next(iter(run.alerts.values()), None)
    brief = (alert.brief or alert.kind) if alert else None
    if (slurm := run.latest(SlurmStatus)) and run.finished:
        if slurm.tasks:
            return (task_counts(slurm), "bad") if run.failed else None
        if slurm.state in ENDED_BY_SLURM:
            return state_word(slurm.state), "bad"
    if job and (kind := job.stopped_by):
        cause = next((a.brief for a in run.alerts.values() if a.kind == kind and a.brief), "")
        return f"stopped ({kind}): {cause.removeprefix(f'{kind}: ')}".removesuffix(": "), "bad"
    if job and job.last_attempt:
        return ": ".join(filter(None, [job.detail, brief])), "warn"
    if job and run.failed and not has_phase:
        why = brief or job.detail
        adds_detail = why and not why.startswith(("was ended by", "exited with code", "killed by"))
        return _outcome(run)[0] + (f": {why}" if adds_detail else ""), "bad"
    if brief and run.status == "exited" and not has_phase:
        return f"{_outcome(run)[0]}, but {brief}", "bad"
    return (brief, "bad" if run.finished else "warn") if brief else None


def _outcome(run: Run) -> tuple[str, Tone]:
    if run.job is None or not (run.has_job or run.finished):
        return ("being written" if run.is_being_written else "read from its log"), "dim"
    if run.failed:
        how = run.job.signal or run.exit_code
        return f"failed ({how})" if how else "failed", "bad"
    if run.status == "exited":
        return ("done", "good") if run.exit_code == 0 else ("ended", "dim")
    if run.status == "cancelled" and run.job.detail and not run.parent:
        return f"cancelled: {run.job.detail}", "dim"
    return status_text(run.job).removeprefix("job "), "bad" if run.status == "lost" else "dim"


def is_relevant(notice: Notice, run: Run) -> bool:
    """False for the notice that the output had no metrics, once another source gave some.

    Nor does a job that failed need advice on how to print them. A Slurm job's notice stays, since
    it may say that the output's file is missing, which is why the job failed.
    """
    needs_no_advice = run.failed and not run.slurm_job
    return not (notice.key == "unrecognised" and (run.series or needs_no_advice))


def notices(run: Run) -> list[Notice]:
    """The notices to show for a run. Alerts are separate."""
    shown = [notice for notice in run.notices.values() if is_relevant(notice, run)]
    if run.job and run.job.provisional:
        shown.append(Notice(message="The job has ended, but its output is still being read."))
    elif run.finished and run.headline_metric and not find_metric(run, run.headline_metric):
        given = ", ".join(series.name for series in run.curves.by_prominence[:10]) or "none"
        message = f"It has no metric {run.headline_metric!r} (--metric). It has: {given}."
        shown.append(Notice(message=message))
    return shown


def occupants(state: State, host: Host, device: Device) -> tuple[str, Tone]:
    """Who is using the device: runs by name, and other processes by owner and command."""
    names, streaks = [], host.streaks.get(device.id)
    idle_s = streaks.idle_s(1) if streaks else 0.0
    for process in occupancy.users(device):
        if run := state.runs.get(process.run or ""):
            names.append(state.label(run).removeprefix(f"{run.host}/"))
        else:
            doing = occupancy.short_command(process) or f"pid {process.pid}"
            doing = f"idle for {units.format_coarsely(idle_s)}" if idle_s >= IDLE_AFTER_S else doing
            names.append(f"{process.user}: {doing}" if process.user else doing)
    holders = [
        state.label(run).removeprefix(f"{run.host}/") for run in state.leaseholders(host, device)
    ]
    if device.shared_bytes:
        booked = units.format_gpu_memory(device.shared_bytes)
        sharers = f"{', '.join(holders) or 'shared'} ({booked} booked)"
        names = [sharers, *(name for name in names if name not in holders)]
    if names := names or holders[-1:]:
        return ", ".join(dict.fromkeys(names)), "plain"
    if device.leased:
        return "held by a job", "plain"
    if device.held_for:
        return f"held for {device.held_for}", "dim"
    if occupancy.is_occupied(device):
        return "in use", "dim"
    return ("free", "good") if state.is_free(host, device) else ("", "dim")


def device_warnings(device: Device, now: float) -> str:
    """Throttling, memory errors and the age of stale readings, in a few words."""
    found = [SLOWDOWN_LABELS[why] for why in device.slowed_by if why in SLOWDOWN_LABELS][:1]
    if device.ecc_uncorrected:
        found.append("memory errors")
    if device.read_at:
        found.append(f"{format_duration(now - device.read_at)} old")
    return ", ".join(found)


def device_name(device: Device) -> str:
    """`H100` for `NVIDIA H100 80GB HBM3`."""
    words = (device.name or "").split()
    if words[:2] in (["AMD", "APU"], ["AMD", "GPU"]) or words[1:3] == ["Radeon", "Graphics"]:
        return "AMD APU" if device.memory_shared else "AMD GPU"  # Its model is unknown.
    brands = "NVIDIA", "GEFORCE", "TESLA", "AMD", "RADEON", "INSTINCT", "AI", "PRO"
    words = [w for at, w in enumerate(words) if w.upper() not in brands or "RTX" in words[:at]]
    series = 2 if words[:1] in (["RTX"], ["GTX"], ["RX"], ["TPU"], ["Quadro"], ["TITAN"]) else 1
    return " ".join(words[:series]).split("-")[0] or device.kind.upper()


def in_order(runs: Iterable[Run]) -> list[Run]:
    """Running runs by start time, then queued ones by place, then finished ones, newest first."""

    def sort_key(run: Run) -> tuple[float, ...]:
        created_at = run.created_at
        if run.finished:
            return 3, -(run.ended_at or run.last_activity_at or run.running_since or created_at)
        if run.status == "running":
            return 0, run.running_since or created_at
        return 1 if run.status == "queued" else 2, queue_place(run) or math.inf, created_at

    return sorted(runs, key=sort_key)
