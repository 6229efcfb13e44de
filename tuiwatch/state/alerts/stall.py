"""The `stalled` alert: a running job that has stopped getting further."""

from collections.abc import Iterator

from tuiwatch.core.events import SlurmStatus, TrialStatus
from tuiwatch.core.settings import Thresholds
from tuiwatch.core.units import format_duration
from tuiwatch.state.alerts.alert import ASK_WHY, Alert
from tuiwatch.state.runs import Run

SLOW_PHASE_FACTOR = 3
"""Evaluating, saving and named phases may take this many times longer than a step."""
_BUFFERING = "Python holds back what it prints into a pipe or a file, unless PYTHONUNBUFFERED=1."


def stalled(
    run: Run, now: float, limits: Thresholds, *, must_step: bool = False
) -> Iterator[Alert]:
    """An alert if the run's next step is long overdue. Without a pace, any output will do.

    `must_step` if the user has said that the job trains, by asking to stop it when it stalls.
    """
    trial, pace = run.latest(TrialStatus), run.pace
    if run.is_known_only_late or (trial and trial.state == "paused"):
        return
    if not (run.step or run.series):
        if must_step or run.leased_devices:
            yield from _before_first_step(run, now, limits)
        return
    if run.slurm_job:
        if not ((slurm := run.latest(SlurmStatus)) and slurm.state == "RUNNING"):
            return
        # Its output is read only while a viewer is open, and it may have ended since.
        now = min(now, slurm.time or now)
    in_named_phase = run.named_phase is not None and run.named_phase.name != "train"
    are_steps_over = run.training_over or in_named_phase
    if pace.is_known and not are_steps_over:
        missing, since, longest_s = "step", pace.progressed_at, pace.longest_gap_s
    else:
        missing, since, longest_s = "step or output", run.last_activity_at, run.longest_silence_s
    allowed_s = max(limits.stalled_after, limits.stalled_factor * longest_s)
    if are_steps_over or run.evaluation or pace.has_announced_pause:
        allowed_s *= SLOW_PHASE_FACTOR
    if since is not None and now - since > allowed_s:
        after = "" if run.step is None else f" after step {run.step}"
        before = format_duration(longest_s) if longest_s >= 1 else "under 1s"
        advice = ASK_WHY if pace.is_known else f"{_BUFFERING} {ASK_WHY}"
        yield Alert(
            "stalled",
            f"stalled{after}",
            f"No {missing} for {format_duration(now - since)}{after}; its longest pause before "
            f"was {before}. {_BUFFERING if run.slurm_job else advice}",
        )


def _before_first_step(run: Run, now: float, limits: Thresholds) -> Iterator[Alert]:
    """Loading and compiling may be silent for any time, so the job must also do nothing at all."""
    idle = [streaks.idle_s(limits.idle_percent) for streaks in run.usage.streaks.values()]
    still_s = min(run.usage.still_s, now - (run.last_activity_at or 0.0), *idle)
    if still_s > SLOW_PHASE_FACTOR * limits.stalled_after:
        yield Alert(
            "stalled",
            "stalled before its first step",
            f"No step yet, and for {format_duration(still_s)} the job has not printed anything, "
            f"and has hardly used the CPU or a file. {ASK_WHY}",
        )
