"""Which of a run's notices are shown."""

from tuiwatch.core.events import Notice
from tuiwatch.state import Run
from tuiwatch.state.headline import find_metric


def is_relevant(notice: Notice, run: Run) -> bool:
    """False for the notice that the output had no metrics, once another source gave some.

    Nor does a job that failed need advice on how to print them. A Slurm job's notice stays, since
    it may say that the output's file is missing, which is why the job failed.
    """
    needs_no_advice = run.failed and not run.slurm_job
    return not (notice.key == "unrecognised" and (run.series or needs_no_advice))


def shown_notices(run: Run) -> list[Notice]:
    """The notices to show for a run. Alerts are separate."""
    shown = [notice for notice in run.notices.values() if is_relevant(notice, run)]
    if run.job and run.job.provisional:
        shown.append(Notice(message="The job has ended, but its output is still being read."))
    elif run.finished and run.headline_metric and not find_metric(run, run.headline_metric):
        given = ", ".join(series.name for series in run.curves.by_prominence[:10]) or "none"
        message = f"It has no metric {run.headline_metric!r} (--metric). It has: {given}."
        shown.append(Notice(message=message))
    return shown
