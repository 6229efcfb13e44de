"""What a run is doing, in the words that `--log` and the dashboard share."""

from dataclasses import dataclass

from tuiwatch.core.events import EvaluationMark, JobStatus, PhaseMark
from tuiwatch.state.runs import Run


@dataclass(frozen=True, slots=True)
class Phase:
    name: str
    label: str
    counting: EvaluationMark | None = None
    """The evaluation whose progress the label shows, if any."""


def phase_of(run: Run) -> Phase | None:
    """The run's phase. None while it is queued, and once it has ended and has its results."""
    if run.finished:
        fetching = run.rental is not None and run.rental.holds_results and run.status != "lost"
        return Phase("retrieving", "retrieving results") if fetching else None
    if run.status == "queued":
        return None
    if run.named_phase and run.named_phase.name != "train":
        return _named_phase(run.named_phase, run.evaluation)
    if run.evaluation:
        progress = _progress_text(run.evaluation)
        is_last = run.training_over
        label = f"finalizing (evaluation {progress})" if is_last else f"evaluating {progress}"
        return Phase("evaluating", label, run.evaluation)
    if run.training_over:
        return Phase("finalizing", "finalizing (saving model)")
    return Phase("training", "training")


def known_phase(run: Run) -> Phase | None:
    """Like `phase_of`, but None for a run read from a log, which may have ended long ago."""
    is_log_only = run.status == "unknown" and run.started is not None and run.started.path
    return None if is_log_only else phase_of(run)


def _named_phase(mark: PhaseMark, evaluation: EvaluationMark | None) -> Phase:
    match mark.name:
        case "merge":
            return Phase("merging", "merging adapter")
        case "export":
            return Phase("exporting", f"exporting {mark.detail}" if mark.detail else "exporting")
        case "compare" if evaluation and evaluation.total:
            return Phase("comparing", f"answering {_progress_text(evaluation)}", evaluation)
        case "compare":
            return Phase("comparing", "comparing")
    return Phase(mark.name, mark.name)


def _progress_text(evaluation: EvaluationMark) -> str:
    return f"{evaluation.step}/{evaluation.total}" if evaluation.total else str(evaluation.step)


def ending_text(job: JobStatus) -> str:
    """`status_text`, with the reason where that is not an exit code or the user's own stop."""
    is_explained = job.status in ("cancelled", "unknown") and job.detail
    return f"{status_text(job)} ({job.detail})" if is_explained else status_text(job)


def status_text(job: JobStatus) -> str:
    """A job's status in words, such as `job exited with code 0`."""
    match job.status:
        case "exited" if job.slurm_ending:
            return f"job ended as {job.slurm_ending}"
        case "exited" if job.signal:
            return f"job killed by {job.signal}"
        case "exited" if job.exit_code is not None:
            return f"job exited with code {job.exit_code}"
        case "exited" if job.crashed is not None:
            return f"job {'crashed' if job.crashed else 'exited'} (exit code unknown)"
        case "lost":
            return "job lost (stopped without an exit code)"
        case "queued" if job.detail:
            return f"job queued ({job.detail})"
        case "unknown":
            return "job status unknown"
    return f"job {job.status}"
