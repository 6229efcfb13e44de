"""Alert rules for a run's metrics, output and exit status."""

import math
import re
from collections.abc import Iterator

from tuiwatch.core.events import FailureSeen, JobStatus
from tuiwatch.core.events.runs import Cause
from tuiwatch.state.alerts.alert import Alert
from tuiwatch.state.alerts.slurm import TIMED_OUT
from tuiwatch.state.names import describe, quantity
from tuiwatch.state.runs import Run
from tuiwatch.state.series import Series

CAUGHT_WITHIN_S = 20.0
"""How long after printing an error a running job has to log a step, before an alert."""
SCALER_STEPS = 10
"""Fewer non-finite gradients in a row are normal: mixed precision skips steps that overflow."""
_MAX_POINTS_SCANNED = 10_000
_ONLY_A_CONSEQUENCE = re.compile(r"ChildFailedError|gloo.*Connection (?:closed|reset) by peer")
"""A launcher and the other ranks say only that some rank failed."""
_EARLIER = frozenset({"prev", "previous", "min", "lowest"})
"""Such a loss, like the best, is NaN or infinite until there is one."""
_KILLED = Alert(
    "killed",
    "killed",
    "The job was killed, possibly out of memory on the host. `dmesg` would confirm that; "
    "if so, try fewer loader workers or less data held at once.",
)


def non_finite(run: Run) -> Iterator[Alert]:
    """An alert for the first loss or gradient norm that has become NaN or infinite."""
    for series in run.curves.by_prominence:
        is_non_finite = series.has_points_in_newest_attempt and not math.isfinite(series.last)
        if is_non_finite and (start := _diverged_at(series)) is not None:
            what = "NaN" if math.isnan(series.last) else "infinite"
            step = series.steps[start]
            since = "" if math.isnan(step) else f" since step {int(step)}"
            yield Alert(
                "non_finite",
                f"{series.name} is {what}{since.replace(' step', '')}",
                f"{series.name} is {what}{since}. Go back to a checkpoint from before that, and "
                "try a lower learning rate, gradient clipping, or bf16 in place of fp16.",
                time=None if math.isnan(series.times[start]) else series.times[start],
            )
            return


def _diverged_at(series: Series) -> int | None:
    """The index where a loss or gradient stopped being finite. None if that is harmless."""
    measured = quantity(series.name)
    is_earlier = "best" in measured or _EARLIER.intersection(describe(series.name).quantity.split())
    is_loss = "loss" in measured and not is_earlier
    if not is_loss and "grad" not in measured:
        return None
    start, floor = (
        len(series) - 1,
        max(len(series) - _MAX_POINTS_SCANNED, series.newest_attempt_start),
    )
    while start > floor and not math.isfinite(series.values[start - 1]):
        start -= 1
    return start if is_loss or len(series) - start >= SCALER_STEPS else None


def failure(run: Run, now: float) -> Iterator[Alert]:
    """An alert that explains why the job failed, from its output or else its exit status."""
    retried = run.job.last_attempt if run.job else None
    job, seen = retried or run.job, {failure.cause: failure for failure in reversed(run.failures)}
    if job and (job.status == "cancelled" or job.exit_code in (0, 130) or job.crashed is False):
        return
    if not (run.finished or retried):
        times = [failure.time for failure in run.failures if failure.time]
        if not seen or (run.status == "running" and now - min(times, default=0) < CAUGHT_WITHIN_S):
            return
        if run.status == "running":
            seen.pop("exception", None)  # A running job may have caught the exception.
    if alert := _from_output(seen) or _from_exit(run, job, seen.get("exception")):
        seen_at = min((failure.time for failure in seen.values() if failure.time), default=None)
        yield alert._replace(time=run.ended_at or seen_at)


def _from_output(seen: dict[Cause, FailureSeen]) -> Alert | None:
    if found := seen.get("device_memory"):
        advice = (
            "Try a smaller batch with gradient accumulation, mixed precision or activation "
            "checkpointing, and see whether another process holds the device."
        )
        return Alert(
            "out_of_memory",
            "out of device memory",
            _out_of_memory_message("The device", found, advice),
        )
    if found := seen.get("host_memory"):
        advice = "Try fewer loader workers, less data held at once, or more memory."
        if "shared memory" in found.message:
            advice = "Give the container more of it (--shm-size), or use fewer loader workers."
        return Alert(
            "out_of_memory", "out of host memory", _out_of_memory_message("The host", found, advice)
        )
    if found := seen.get("disk"):
        message = f"The disk is full: {_sentence(found.message)} Delete old checkpoints."
        return Alert("disk_full", "disk full", message, "output")
    if "time_limit" in seen:
        return TIMED_OUT
    if "killed" in seen:
        return _KILLED
    if found := seen.get("collective"):
        if "NCCL error in" in found.message:  # That is any error, and seldom a timeout.
            advice = "NCCL_DEBUG=INFO makes it print the cause."
            return Alert("crashed", "NCCL failed", f"{_sentence(found.message)} {advice}")
        advice = "The ranks that say so were waiting: look for the one that stopped first."
        message = f"The ranks lost each other: {_sentence(found.message)} {advice}"
        return Alert("crashed", "ranks timed out", message)
    return None


def _from_exit(run: Run, job: JobStatus | None, exception: FailureSeen | None) -> Alert | None:
    if job and (job.signal == "SIGKILL" or job.exit_code == 137):
        return _KILLED
    if job and job.signal in ("SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2"):
        message = f"The job was ended by {job.signal}. Resume it from its last checkpoint."
        return Alert("killed", f"killed by {job.signal}", message)
    advice = "Its output has the rest." if run.has_job else "Its own output may have more."
    if exception and not (job and job.detail):
        last = next(f for f in reversed(run.failures) if f.cause == "exception")
        shown = exception if _ONLY_A_CONSEQUENCE.search(last.message) else last
        if shown.message.startswith("KeyboardInterrupt"):
            return None
        return Alert("crashed", shown.message, f"{_sentence(shown.message)} {advice}")
    if job is None or not (run.failed or job.exit_code):
        return None
    how = "failed" if job.exit_code is None else f"exited with code {job.exit_code}"
    if job.signal:
        how = f"was ended by {job.signal}"
    last_line = job.last_lines[-1].strip() if job.last_lines else ""
    why = job.detail or ("" if _is_metric_line(last_line, run) else last_line)
    message = f"The job {how}: {_sentence(why)}" if why else f"The job {how}."
    return Alert("crashed", why or how, f"{message} {advice}" if job.last_lines else message)


def _is_metric_line(line: str, run: Run) -> bool:
    names = (re.escape(name.rpartition("/")[2]) for name in run.series)
    return any(re.search(rf"{name}['\"\s:=]+[-+.\d]", line) for name in names)


def _out_of_memory_message(who: str, found: FailureSeen, advice: str) -> str:
    first_sentences = ". ".join(found.message.split(". ")[:3])
    return f"{who} ran out of memory: {_sentence(first_sentences)} {advice}"


def _sentence(text: str) -> str:
    return text.rstrip(". :") + "."
