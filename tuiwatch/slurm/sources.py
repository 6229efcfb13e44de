"""The door to Slurm for commands and links. Without Slurm, it loads nothing more."""

from collections.abc import Collection

from tuiwatch.core.runs import RunFolder
from tuiwatch.core.source import Source
from tuiwatch.jobs.source import RunsSource
from tuiwatch.slurm.asking import Asking
from tuiwatch.slurm.cluster import cluster_folder, has_slurm


def slurm_sources(only: Collection[str] | None = None) -> list[Source]:
    """The source of the user's jobs, or of those among `only`; or none. It must come first."""
    if only is not None:
        only = [run for run in only if _is_unfinished_job(run)]
    if only == [] or not has_slurm():
        return []
    from tuiwatch.slurm.source import SlurmSource

    return [SlurmSource(only)]


def source_of(run: str) -> Source:
    """What can act on a stored run."""
    if sources := slurm_sources([run]):
        return sources[0]
    return RunsSource([run])


def find_new_jobs() -> None:
    """Give new jobs their runs, so that a command can name them. It waits only briefly."""
    if has_slurm():
        asking = Asking(cluster_folder())
        asking.ask_if_due()
        asking.wait_briefly()


def _is_unfinished_job(run: str) -> bool:
    folder = RunFolder.of(run)
    started = folder.started() if folder.remote_marker.exists() else None
    return started is not None and started.slurm_job is not None
