"""Says why a job is stuck or slow, as a pure function of an observation and of its run."""

from dataclasses import replace

from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import SweepStatus
from tuiwatch.core.observation import ASK_THERE, Observation, Subject
from tuiwatch.state.diagnosis.bottleneck import find_bottleneck
from tuiwatch.state.diagnosis.case import Case
from tuiwatch.state.diagnosis.evidence import evidence_of
from tuiwatch.state.diagnosis.finding import Finding
from tuiwatch.state.diagnosis.ranks import blame_ranks
from tuiwatch.state.diagnosis.stuck import find_block
from tuiwatch.state.diagnosis.without_stacks import diagnose_without_stacks, how_to_get_stacks
from tuiwatch.state.phases import ending_text
from tuiwatch.state.runs import Run

__all__ = ["FINDING_KEY", "Finding", "diagnose", "subject_of"]

FINDING_KEY = "finding"
"""Starts the key of the notice that keeps a supervisor's finding after its alert has cleared."""


def subject_of(run: Run, label: str, seconds: int) -> Subject:
    """What to observe for a run. Raises TuiwatchError if it has no process to look at."""
    job = run.job
    if job is None or not run.has_job:
        hint = "If its job is running here, `tuiwatch adopt PID` makes a run of that."
        raise TuiwatchError(f"{label} is only a log, so it has no process to look at.", hint=hint)
    if run.status == "queued":
        raise TuiwatchError(f"{label} has not started: it is queued ({run.waiting_for}).")
    if run.status != "running":
        kept = (
            n.message for key, n in reversed(run.notices.items()) if key.startswith(FINDING_KEY)
        )
        alerts = (alert.message for alert in run.alerts.values())
        known = " ".join([*alerts, *kept]) or None
        raise TuiwatchError(f"{label} is not running: {ending_text(job)}.", hint=known)
    if run.latest(SweepStatus):
        raise TuiwatchError(f"{label} is a sweep.", hint="Ask about one of its trials.")
    if run.slurm_job:
        hint = f"`srun --overlap --jobid=ID --pty sh` gives a shell beside it. {ASK_THERE}"
        raise TuiwatchError(f"{label} runs on Slurm's nodes, and cannot be sampled.", hint=hint)
    if run.rental:
        raise TuiwatchError(f"{label} runs on a pod, which has no tuiwatch.", hint=ASK_THERE)
    return Subject(run=run.id, pid=job.pid, leased_devices=run.leased_devices, seconds=seconds)


def diagnose(
    observation: Observation, run: Run, now: float, *, is_stalled: bool = False
) -> Finding:
    """`run` is as it stood when the observation ended. `is_stalled` if that alert is due."""
    case = Case(observation, run, now, is_stalled=is_stalled or ("stalled", None) in run.alerts)
    unread = [trainer for trainer in case.trainers if not trainer.profile]
    finding = (
        blame_ranks(case)
        or find_block(case)
        or (diagnose_without_stacks(case) if unread else find_bottleneck(case))
    )
    suspects = [trainer for trainer in case.trainers if trainer.rank in finding.ranks]
    advice = finding.advice
    if unread:
        advice += how_to_get_stacks(case, next((t for t in suspects if t in unread), unread[0]))
    return replace(
        finding,
        advice=advice,
        shares=case.shares,
        evidence=tuple(evidence_of(case, suspects)),
    )
