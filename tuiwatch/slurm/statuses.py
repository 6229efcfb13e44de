"""Slurm's states as a run's events."""

import re
import signal
from collections import Counter

from msgspec.structs import replace

from tuiwatch.core.events import JobStatus, SlurmStatus
from tuiwatch.core.faults import ignoring
from tuiwatch.readers.console.failures import SLURMS_MEMORY_KILL
from tuiwatch.slurm.job import ENDED, UNKNOWN, WAITING, Job

REQUEUED = re.compile(
    rb"\*\*\* JOB \d+ ON \S+ CANCELLED AT \S+ DUE TO (?:JOB REQUEUE|PREEMPTION|NODE FAILURE).*\n?"
)
ENDING = re.compile(rb"\*\*\* JOB (\d+) ON \S+ CANCELLED AT \S+ (?i:DUE TO ([A-Z ]+))?")
"""What Slurm prints into a job's output as it ends it. That may be in the middle of a line."""

_MEMORY_KILL = re.compile(f"{SLURMS_MEMORY_KILL}|Exceeded job memory limit".encode())
"""The latter comes by way of another daemon, so a job that dies at once may never get it."""
_STATE_BY_CAUSE = {"": "CANCELLED", "SIGNAL": "CANCELLED", "TIME": "TIMEOUT"}
_DETAILS = {
    "TIMEOUT": "it reached its time limit",
    "OUT_OF_MEMORY": "it used more memory than it had asked for",
    "PREEMPTED": "it was preempted",
    "NODE_FAIL": "its node failed",
    "BOOT_FAIL": "its node did not boot",
    "DEADLINE": "it could not finish before its deadline",
}


def with_ending_from_output(job: Job, tail: bytes) -> Job:
    """The job, with the ending that its output shows if Slurm forgot it or hides a memory kill."""
    # A job with an exit code of its own has outlived any step that was killed.
    may_be_killed = job.state in ("FAILED", UNKNOWN) and job.exit_code in (None, 0, 137)
    if may_be_killed and job.is_over and _MEMORY_KILL.search(tail):
        return replace(job, state="OUT_OF_MEMORY", is_forgotten=False)
    own = [found for found in ENDING.finditer(tail) if found[1].decode() == job.number]
    if job.is_forgotten and own:
        cause = (own[-1][2] or b"").decode().partition(" ")[0].upper()
        if state := _STATE_BY_CAUSE.get(cause):
            return replace(job, state=state, is_forgotten=False, ended_at=None)
    return job


def slurm_status(run: str, job: Job) -> SlurmStatus:
    is_waiting, is_live = job.state in WAITING, job.state not in (*ENDED, UNKNOWN)
    has_limit = is_live and job.limit_s is not None and not job.is_array
    is_held = "held" in (job.reason or "").lower()
    expected_at = job.started_at if is_waiting and not is_held else None
    return SlurmStatus(
        run=run,
        time=job.listed_at,
        job_id=job.key,
        state=job.state,
        reason=job.reason,
        nodes=job.nodes,
        gpus=job.gpus,
        time_left_s=max((job.limit_s or 0) - (job.used_s or 0), 0) if has_limit else None,
        starts_in_s=None if expected_at is None else expected_at - job.listed_at,
        tasks=dict(Counter(job.tasks.values()) + Counter(job.unstarted)),
        is_forgotten=job.is_forgotten,
    )


def job_status(run: str, job: Job) -> JobStatus:
    if job.state in WAITING:
        plain = "no reason yet" if job.state == "PENDING" else job.state.lower()
        detail = f"Slurm: {job.reason or plain}"
        return JobStatus(run=run, time=job.listed_at, status="queued", detail=detail)
    if job.state == UNKNOWN:
        why = "accounting does not know it" if job.is_forgotten else "accounting has not answered"
        return JobStatus(run=run, status="unknown", detail=f"it has left Slurm's queue, and {why}")
    if job.state not in ENDED:
        return JobStatus(run=run, time=job.started_at, status="running")
    ended = JobStatus(run=run, time=job.ended_at, status="exited")
    if job.state in ("CANCELLED", "REVOKED"):
        return replace(ended, status="cancelled")
    if job.state == "COMPLETED":
        return replace(ended, exit_code=0)
    failed = replace(ended, crashed=True, slurm_ending=job.state)
    if job.state != "FAILED":  # Slurm ended it, so any code is not the job's verdict on itself.
        return replace(failed, detail=_DETAILS[job.state])
    if job.is_array:
        count = sum(
            state not in ("COMPLETED", "CANCELLED", UNKNOWN) for state in job.tasks.values()
        )
        detail = f"{count} of its tasks failed"
        return replace(failed, exit_code=job.exit_code or None, detail=detail)
    with ignoring(ValueError):  # Slurm also puts its own error numbers there.
        name = signal.Signals(job.signal or 0).name
        return replace(ended, exit_code=128 + (job.signal or 0), signal=name)
    if job.exit_code:
        return replace(ended, exit_code=job.exit_code)
    return replace(failed, detail=f"Slurm says {job.reason or 'only that it failed'}")
