"""What a run is doing, or what is wrong with it, in a few words."""

from tuiwatch.core.events import PodStatus, SlurmStatus, SweepStatus, TrialStatus
from tuiwatch.state import Run, State
from tuiwatch.state.phases import Phase, known_phase, status_text
from tuiwatch.views.formatting import Tone
from tuiwatch.views.slurm import ENDED_BY_SLURM, state_word, task_counts, whereabouts


def activity(state: State, run: Run) -> tuple[str, Tone]:
    """The text of a table's column `state`, and its tone."""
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
    if run.job is None and run.supervised:
        return "no status yet", "dim"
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
