"""Runs and devices in a few words, for the dashboard and `status` alike."""

import math
from collections.abc import Iterable, Mapping
from typing import Literal

from tuiwatch.core import units
from tuiwatch.core.events import Device, Notice, PodStatus, SweepStatus, TrialStatus
from tuiwatch.core.units import format_duration
from tuiwatch.state import Host, Run, State, occupancy
from tuiwatch.state.headline import find_metric, headline
from tuiwatch.state.phases import known_phase, status_text

Tone = Literal["plain", "good", "warn", "bad", "dim"]

UNKNOWN = units.UNKNOWN
IDLE_AFTER_S = 60.0
SLOWED = {"heat": "too hot", "hardware": "slowed", "power_brake": "power brake"}


def value(number: float | None) -> str:
    """In at most nine characters."""
    if number is None or not math.isfinite(number):
        return UNKNOWN if number is None else str(number)
    size = abs(number)
    if size and not 1e-3 <= size < 1e8:
        mantissa, exponent = f"{number:.2e}".split("e")
        return f"{mantissa}e{int(exponent)}"
    return f"{number:.{4 if size < 100 else 2 if size < 1e4 else 0}f}"


def measure(number: float | None, unit: str) -> str:
    return UNKNOWN if number is None else f"{number:.0f}{unit}"


def count(number: int) -> str:
    """Whole up to 99,999, then `123k` and `4.5M`."""
    for scale, unit in (10**9, "G"), (10**6, "M"):
        if number >= scale:
            return f"{number * 10 // scale / 10:g}{unit}"
    return f"{number // 1000}k" if number >= 100_000 else str(number)


def done_of(run: Run) -> tuple[int | None, int | None]:
    """Steps, or else the items of its stage."""
    if run.step is None and (stage := run.stage):
        return stage.count, stage.total
    return run.step, run.total_steps


def progress(run: Run) -> str:
    done, total = done_of(run)
    if done is None:
        return UNKNOWN
    return f"{count(done)}/{count(total)}" if total else count(done)


def eta(run: Run) -> str:
    seconds = run.eta_s if run.status == "running" or run.is_being_written else None
    return UNKNOWN if seconds is None else format_duration(seconds)


def headline_text(state: State, run: Run) -> str:
    """`val_loss 1.3010`."""
    found = headline(state, run)
    return f"{found.name} {value(found.value)}" if found else UNKNOWN


def indexes(placed: Mapping[str, int | None]) -> str:
    """`0,1`, or `0-7`."""
    known = sorted(index for index in placed.values() if index is not None)
    if len(known) > 2 and known[-1] - known[0] == len(known) - 1:
        return f"{known[0]}-{known[-1]}"
    return ",".join(map(str, known)) or (f"{len(placed)}x" if placed else UNKNOWN)


def activity(state: State, run: Run) -> tuple[str, Tone]:
    """What the run is doing, or what is wrong with it."""
    if loading := run.loading:
        return f"reading {100 * loading.read_bytes // max(loading.total_bytes, 1)}%", "dim"
    if not run.is_wholly_read:
        ending, tone = _ending(run)
        return f"{ending}; still reading its output", tone
    host = state.hosts.get(run.host)
    if run.cut_off or (host and host.unreachable and not run.finished):
        return "host unreachable", "warn"
    phase, pod, trial = known_phase(run), run.latest(PodStatus), run.latest(TrialStatus)
    if pod and pod.state == "deleting":
        return "deleting its pod", "warn"
    alert = next(iter(run.alerts.values()), None)
    if run.failed and run.job and not phase:
        why = (alert.brief or alert.kind) if alert else run.job.detail
        is_news = why and not why.startswith(("was ended by", "exited with code", "killed by"))
        return _ending(run)[0] + (f": {why}" if is_news else ""), "bad"
    if alert and run.status == "exited" and not phase:
        return f"{_ending(run)[0]}, but {alert.brief or alert.kind}", "bad"
    if alert:
        return alert.brief or alert.kind, "bad" if run.finished else "warn"
    if trial and trial.state in ("paused", "pruned"):
        return trial.state, "dim"
    if run.waiting_for:
        return f"queued: {run.waiting_for}", "dim"
    if phase and (sweep := run.latest(SweepStatus)):
        return f"{sweep.pool.active} running, {sweep.waiting} queued", "plain"
    if phase and phase.name == "training" and run.step is None and not run.series:
        return (run.stage.name if run.stage else "running"), "plain"
    if phase:
        return phase.label, "plain"
    return _ending(run)


def _ending(run: Run) -> tuple[str, Tone]:
    if run.job is None:
        return ("being written" if run.is_being_written else "read from its log"), "dim"
    if run.failed:
        how = run.job.signal or run.exit_code
        return f"failed ({how})" if how else "failed", "bad"
    if run.status == "exited":
        return ("done", "good") if run.exit_code == 0 else ("ended", "dim")
    return status_text(run.job).removeprefix("job "), "bad" if run.status == "lost" else "dim"


def still_holds(notice: Notice, run: Run) -> bool:
    """That its output had no metrics is nothing to tell of a run that has some from elsewhere."""
    return not (notice.key == "unrecognised" and run.series)


def notices(run: Run) -> list[Notice]:
    """What there is to say about a run, besides its alerts."""
    said = [notice for notice in run.notices.values() if still_holds(notice, run)]
    if run.job and run.job.provisional:
        said.append(Notice(message="The job has ended, but its output is still being read."))
    elif run.finished and run.headline_metric and not find_metric(run, run.headline_metric):
        given = ", ".join(series.name for series in run.curves.leading[:10]) or "none"
        message = f"It has no metric {run.headline_metric!r} (--metric). It has: {given}."
        said.append(Notice(message=message))
    return said


def occupants(state: State, host: Host, device: Device) -> tuple[str, Tone]:
    """Whose the device is: runs by their names, and other processes by their owners."""
    names, streaks = [], host.streaks.get(device.id)
    idle_s = streaks.idle_s(1) if streaks else 0.0
    for process in occupancy.users(device):
        if run := state.runs.get(process.run or ""):
            names.append(run.name)
        else:
            doing = occupancy.short_command(process) or f"pid {process.pid}"
            doing = f"idle for {_coarse(idle_s)}" if idle_s >= IDLE_AFTER_S else doing
            names.append(f"{process.user}: {doing}" if process.user else doing)
    if not names and (holder := state.leaseholder(host, device)):
        names = [holder.name]
    if names:
        return ", ".join(dict.fromkeys(names)), "plain"
    if device.leased:
        return "held by a job", "plain"
    if occupancy.is_occupied(device):
        return "in use", "dim"
    return ("free", "good") if state.is_free(host, device) else ("", "dim")


def remarks(device: Device, now: float) -> str:
    found = [SLOWED[why] for why in device.slowed_by if why in SLOWED][:1]
    found += ["memory errors"] * bool(device.ecc_uncorrected)
    found += [f"{format_duration(now - device.read_at)} old"] if device.read_at else []
    return ", ".join(found)


def device_name(device: Device) -> str:
    """`H100` for `NVIDIA H100 80GB HBM3`."""
    words = [w for w in (device.name or "").split() if w not in ("NVIDIA", "GeForce", "Tesla")]
    series = 2 if words[:1] in (["RTX"], ["GTX"], ["TPU"], ["Quadro"], ["TITAN"]) else 1
    return " ".join(words[:series]).split("-")[0] or device.kind.upper()


def in_order(runs: Iterable[Run]) -> list[Run]:
    """Running ones as they started, queued ones in their turn, then the latest to end."""

    def place(run: Run) -> tuple[int, float]:
        made_at = (run.started.time if run.started else None) or 0.0
        if run.finished:
            return 3, -(run.ended_at or run.heard_at or run.running_since or made_at)
        if run.status == "running":
            return 0, run.running_since or made_at
        return 1 if run.status == "queued" else 2, made_at

    return sorted(runs, key=place)


def _coarse(seconds: float) -> str:
    """To the minute, so that the screen stays still."""
    return format_duration(seconds) if seconds >= 3600 else f"{int(seconds // 60)}m"
