"""What commands and links import to use Slurm. Without Slurm, it loads nothing more."""

import os
import re
from collections.abc import Collection, Iterable

from tuiwatch.core.errors import UsageError
from tuiwatch.core.faults import ignoring
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.source import Source
from tuiwatch.jobs.source import RunsSource
from tuiwatch.jobs.stored import StoredRuns
from tuiwatch.slurm.cluster import cluster_folder, has_slurm
from tuiwatch.slurm.query_scheduler import QueryScheduler

_JOB_ID = re.compile(r"\d{1,10}(?:_\d+)?")
_ID_OR_NAME = re.compile(r"[\w.+-]+")


def slurm_sources(only: Collection[str] | None = None) -> list[Source]:
    """The source of the user's jobs, or of those among `only`; or none. It must come first."""
    if only is not None:
        only = [run for run in only if _is_unfinished_job(run)]
    if only == [] or not has_slurm():
        return []
    from tuiwatch.slurm.source import SlurmSource

    return [SlurmSource(only)]


def source_of(run: str) -> Source:
    """The source that can act on a stored run."""
    if sources := slurm_sources([run]):
        return sources[0]
    return RunsSource([run])


def find_new_jobs(references: Iterable[str] = (), *, wants_newest: bool = False) -> None:
    """Give new jobs their runs, so that a command can name them. It waits only briefly.

    With `wants_newest`, Slurm is asked even if an earlier job has the name.
    """
    if not has_slurm():
        return
    scheduler = QueryScheduler(cluster_folder())
    has_asked = scheduler.ask_if_due()
    scheduler.wait_briefly()
    if not has_asked and any(_may_be_a_new_job(each, wants_newest) for each in references):
        scheduler.ask_soon()
        scheduler.wait_briefly()


def _may_be_a_new_job(reference: str, wants_newest: bool) -> bool:
    if os.path.lexists(reference) or not _ID_OR_NAME.fullmatch(reference):
        return False
    with ignoring(UsageError):
        found = StoredRuns().select(reference).runs
        if _JOB_ID.fullmatch(reference):
            return not any((run.slurm_job or "").removesuffix("+0") == reference for run in found)
        return not found or (
            wants_newest and bool(found[0].slurm_job) and found[0].name == reference
        )
    return False


def _is_unfinished_job(run: str) -> bool:
    folder = RunFolder.of(run)
    started = folder.started() if folder.remote_marker.exists() else None
    return started is not None and started.slurm_job is not None
