"""Short texts about Slurm jobs."""

from typing import Any

from tuiwatch.core.events import SlurmStatus
from tuiwatch.core.text import plural
from tuiwatch.core.units import format_coarsely

_WORDS = {"COMPLETED": "done", "NODE_FAIL": "node failed", "BOOT_FAIL": "node failed"}
ENDED_BY_SLURM = ("TIMEOUT", "OUT_OF_MEMORY", "PREEMPTED", "NODE_FAIL", "BOOT_FAIL", "DEADLINE")


def state_word(state: str) -> str:
    return _WORDS.get(state) or state.lower().replace("_", " ")


def task_counts(slurm: SlurmStatus) -> str:
    """`2 running, 3 pending, 1 failed`."""
    first = {"RUNNING": 0, "PENDING": 1, "COMPLETED": 2}
    states = sorted(slurm.tasks, key=lambda state: (first.get(state, 3), state))
    return ", ".join(f"{slurm.tasks[state]} {state_word(state)}" for state in states)


def whereabouts(slurm: SlurmStatus, now: float) -> str:
    """`on node1, 1h12m left`, for a job that is running."""
    left_s = slurm.left_at(now)
    left = None if left_s is None else f"{format_coarsely(left_s)} left"
    return ", ".join(filter(None, [slurm.nodes and f"on {slurm.nodes}", left]))


def description(slurm: SlurmStatus, now: float) -> str:
    """`job 41, RUNNING with 2 GPUs on node1, 1h12m left`."""
    each = " for each task" if slurm.tasks else ""
    gpus = slurm.gpus and f"with {plural(slurm.gpus, 'GPU')}{each}"
    place = (
        whereabouts(slurm, now) if slurm.state == "RUNNING" else slurm.nodes and f"on {slurm.nodes}"
    )
    state = task_counts(slurm) or slurm.state
    return " ".join(part for part in [f"job {slurm.job_id},", state, gpus, place] if part)


def record(slurm: SlurmStatus, now: float) -> dict[str, Any]:
    """The key `slurm` of `status --json`."""
    return {
        "job_id": slurm.job_id,
        "state": slurm.state,
        "reason": slurm.reason,
        "nodes": slurm.nodes,
        "gpus": slurm.gpus,
        "time_left_s": slurm.left_at(now),
        "expected_start": slurm.expected_start,
        "tasks": slurm.tasks or None,
    }
