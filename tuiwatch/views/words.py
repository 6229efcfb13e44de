"""Runs and devices in a few words, for the dashboard and `status` alike."""

import math
from collections.abc import Iterable, Mapping
from typing import Literal

from tuiwatch.core.events import Device, PodStatus, SweepStatus, TrialStatus
from tuiwatch.core.units import format_duration
from tuiwatch.state import Host, Run, State
from tuiwatch.state.phases import known_phase, status_text

Tone = Literal["plain", "good", "warn", "bad", "dim"]

UNKNOWN = "-"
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


def headline(state: State, run: Run) -> float | None:
    """The last loss or other leading value; for a sweep, the best objective."""
    if run.latest(SweepStatus):
        best = leaderboard(state, run)[:1]
        return objective(best[0]) if best else None
    leading = [s for s in run.curves.leading[:3] if not s.name.endswith("_ms")]
    return leading[0].last if leading else None


def objective(trial: Run) -> float | None:
    status = trial.latest(TrialStatus)
    return status.objective if status and status.state == "complete" else None


def leaderboard(state: State, sweep: Run) -> list[Run]:
    """Its trials: the complete ones from the best, then the others from the newest."""
    goal = sweep.latest(SweepStatus)
    sign = -1 if goal and goal.direction == "maximize" else 1
    trials = state.children(sweep)[::-1]
    return sorted(trials, key=lambda t: math.inf if (v := objective(t)) is None else sign * v)


def indexes(placed: Mapping[str, int | None]) -> str:
    """`0,1`, or `0-7`."""
    known = sorted(index for index in placed.values() if index is not None)
    if len(known) > 2 and known[-1] - known[0] == len(known) - 1:
        return f"{known[0]}-{known[-1]}"
    return ",".join(map(str, known)) or (f"{len(placed)}x" if placed else UNKNOWN)


def activity(state: State, run: Run) -> tuple[str, Tone]:
    """What the run is doing, or what is wrong with it."""
    if loading := run.loading:
        return f"reading {100 * loading.read_bytes // loading.total_bytes}%", "dim"
    host = state.hosts.get(run.host)
    if run.cut_off or (host and host.unreachable and not run.finished):
        return "host unreachable", "warn"
    phase, pod, trial = known_phase(run), run.latest(PodStatus), run.latest(TrialStatus)
    if pod and pod.state == "deleting":
        return "deleting its pod", "warn"
    if alert := next(iter(run.alerts.values()), None):
        return alert.brief or alert.kind, "bad" if run.finished else "warn"
    if trial and trial.state in ("paused", "pruned"):
        return trial.state, "dim"
    if run.status == "queued" and run.job:
        return run.job.detail or "queued", "dim"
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
    if run.status == "exited" and not run.exit_code:
        return ("done", "good") if run.exit_code == 0 else ("ended", "dim")
    text = status_text(run.job).removeprefix("job ")
    return text, "bad" if run.status in ("exited", "lost") else "dim"


def occupants(state: State, host: Host, device: Device) -> tuple[str, Tone]:
    """Whose the device is: runs by their names, and other processes by their owners."""
    names, streaks = [], host.streaks.get(device.id)
    idle_s = streaks.idle_s(1) if streaks else 0.0
    for process in (process for process in device.processes if process.computes):
        if run := state.runs.get(process.run or ""):
            names.append(run.name)
        else:
            doing = process.command or f"pid {process.pid}"
            doing = f"idle for {_coarse(idle_s)}" if idle_s >= IDLE_AFTER_S else _short(doing)
            names.append(f"{process.user}: {doing}" if process.user else doing)
    if not names:
        leased = (r for r in state.runs.values() if r.job and device.id in r.job.devices)
        names = [run.name for run in leased if run.host == host.name and not run.finished][-1:]
    if names:
        return ", ".join(dict.fromkeys(names)), "plain"
    used, total = device.memory_used_bytes or 0, device.memory_total_bytes or 1
    in_use = not device.processes and not device.memory_shared and used / total > 0.05
    if in_use or (device.utilization_percent or 0) > 10:
        return "in use", "dim"
    return ("free", "good") if device.processes_known else ("", "dim")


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
    """Running, then queued in their turn, then the rest from the newest."""

    def place(run: Run) -> tuple[int, float]:
        begun = (run.started.time if run.started else None) or 0.0
        rank = {"running": 0, "queued": 1}.get(run.status, 3 if run.finished else 2)
        return rank, begun if rank < 3 else -begun

    return sorted(runs, key=place)


def _coarse(seconds: float) -> str:
    """To the minute, so that the screen stays still."""
    return format_duration(seconds) if seconds >= 3600 else f"{int(seconds // 60)}m"


def _short(command: str) -> str:
    program, space, rest = command.partition(" ")
    return program.rpartition("/")[2] + space + rest
