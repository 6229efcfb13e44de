"""Alert rules for what Slurm does to a job."""

from collections.abc import Iterator

from tuiwatch.core.events import SlurmStatus
from tuiwatch.core.units import format_duration
from tuiwatch.state.alerts.alert import Alert
from tuiwatch.state.runs import Run

MARGIN = 1.05
"""How far past the limit the ETA must be at first. The alert then holds until it is within it."""
LEAST_MEASURED_S = 5.0

TIMED_OUT = Alert(
    "killed",
    "time limit",
    "Slurm ended the job at its time limit. Ask for more, or resume from a checkpoint.",
)

_RESUME = "Resume it from its last checkpoint."
_ENDINGS = {
    "TIMEOUT": TIMED_OUT,
    "OUT_OF_MEMORY": Alert(
        "out_of_memory",
        "out of host memory",
        "Slurm ended the job, since it used more memory than it had asked for. Raise --mem, or "
        "use fewer loader workers.",
    ),
    "PREEMPTED": Alert("killed", "preempted", f"Slurm gave its nodes to another job. {_RESUME}"),
    "NODE_FAIL": Alert("killed", "its node failed", f"One of the job's nodes failed. {_RESUME}"),
}


def ending(run: Run) -> Alert | None:
    """Slurm's own reason, which is better than any that the output suggests."""
    slurm = run.latest(SlurmStatus)
    alert = _ENDINGS.get(slurm.state) if slurm and run.finished else None
    return alert and alert._replace(time=run.ended_at)


def time_limit(run: Run) -> Iterator[Alert]:
    """An alert if, at its pace, a running job will not reach its last step in time."""
    slurm, steps, eta_s = run.latest(SlurmStatus), run.steps, run.eta_s
    if not (slurm and slurm.state == "RUNNING" and eta_s and steps.stepped_at and steps.samples):
        return
    left_s = slurm.left_at(steps.stepped_at)
    if left_s is None or steps.stepped_at - steps.samples[0][0] < LEAST_MEASURED_S:
        return
    if eta_s > left_s * (1 if ("time_limit", None) in run.alerts else MARGIN):
        last_step = (steps.step or 0) + int(left_s * (steps.steps_per_s or 0))
        yield Alert(
            "time_limit",
            "will not finish in time",
            f"At its pace the job needs {format_duration(eta_s)} more, but its time limit ends it "
            f"in {format_duration(left_s)}, at about step {last_step:,} of {steps.total:,}. See "
            "that it saves a checkpoint before then, or ask for a longer limit.",
        )
