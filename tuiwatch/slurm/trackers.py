"""Finds the trackers' files of a job whose processes are on another machine.

A file is the job's only if none of the user's other jobs could have written it.
"""

import json
import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from tuiwatch.core.faults import ignoring
from tuiwatch.devices import tracked_runs
from tuiwatch.devices.job_logs import EVENT_FILE_NAME, Found
from tuiwatch.devices.tracked_runs import TrackedRun, TrackedRuns
from tuiwatch.readers.files.choose_parser import is_wandb_file
from tuiwatch.readers.files.log_format import RunOrigin
from tuiwatch.readers.files.tree import Folder
from tuiwatch.slurm.job import Job, node_names
from tuiwatch.slurm.records import command_words

_WANDB_FOLDER = re.compile(rb"(\S*wandb/(?:offline-)?run-\d{8}_\d{6}-[\w-]+)")
_SEARCHED_BYTES = 1 << 20
_WALK_KEPT_S = 5.0
"""An array's tasks share a folder, and a cluster's file system is slow to list."""
_walks: dict[Path, tuple[float, list[Folder]]] = {}


class SlurmLogs:
    """The `LogFinder` of a Slurm job, as `JobLogs` is of a local one."""

    def __init__(self, job: Job, output: Path, others: Callable[[], Sequence[Job]]) -> None:
        self.job = job
        self.pids: set[int] = set()
        self.living_pids: list[int] = []
        self._output, self._read_others = output, others
        self._others: Sequence[Job] = ()
        self.undecided_since: float | None = None
        """The start of a file that is newer than Slurm's answer, and so may be a new job's."""
        self._tracked = TrackedRuns(is_contested=self._may_be_anothers)

    def find(self, root: int | None, known: Sequence[TrackedRun]) -> Found:
        """The files and tracked runs that are this job's alone. Blocks."""
        job, here, self.undecided_since = self.job, Path(self.job.folder), None
        self._others = [
            other
            for other in self._read_others()
            if other.key != job.key and _shares_folder(job, other)
        ]
        argv = command_words(job)
        places = set(tracked_runs.places_named_by(argv, here))
        folders = [folder for place in places for folder in _folders_in(place)]
        paths = (folder.path / name for folder in folders for name in folder.files)
        files = {*filter(self._is_the_jobs, paths), *self._wandb_files_in_output()}
        local = tracked_runs.Job(
            job.started_at or 0, argv, here, os.environ, frozenset(), not job.is_over
        )
        runs = self._tracked.find(local, folders, (), known, can_judge=self._can_judge)
        return Found(sorted({path.resolve() for path in files}), *runs)

    def _is_the_jobs(self, path: Path) -> bool:
        if is_wandb_file(path.name):
            with ignoring(OSError, ValueError, KeyError, TypeError):
                noted = json.loads((path.parent / "files/wandb-metadata.json").read_bytes())
                is_recent = path.stat().st_mtime >= (self.job.started_at or 0)
                return is_recent and noted["slurm"]["job_id"] == self.job.number
        if not (named := EVENT_FILE_NAME.search(path.name)):
            return False
        host, moment = named["host"].partition(".")[0], int(named["time"])
        fitting = [
            job
            for job in (self.job, *self._others)
            if job.was_running_at(moment, slack_s=0) and host in node_names(job.nodes)
        ]
        if len(fitting) > 1:
            fitting = [job for job in fitting if _is_named_in(path.parent, job)]
        return fitting == [self.job] and self._can_judge(moment + 1)

    def _can_judge(self, begun_at: float) -> bool:
        if is_undecided := begun_at > self.job.listed_at and not self.job.is_over:
            self.undecided_since = begun_at
        return not is_undecided

    def _wandb_files_in_output(self) -> Iterator[Path]:
        """The files in the folders that the output names: wandb prints where it saves a run."""
        with ignoring(OSError), self._output.open("rb") as output:
            for folder in set(_WANDB_FOLDER.findall(output.read(_SEARCHED_BYTES))):
                files = Path(self.job.folder, os.fsdecode(folder)).glob("run-*.wandb")
                yield from (f for f in files if f.stat().st_mtime >= (self.job.started_at or 0))

    def _may_be_anothers(self, local: tracked_runs.Job, origin: RunOrigin) -> bool:
        return (
            not self.job.was_running_at(origin.started_at)
            or tracked_runs.fits_another_process(local, origin)
            or any(other.was_running_at(origin.started_at) for other in self._others)
        )


def _shares_folder(job: Job, other: Job) -> bool:
    here, there = Path(job.folder), Path(other.folder)
    return here.is_relative_to(there) or there.is_relative_to(here)


def _is_named_in(folder: Path, job: Job) -> bool:
    """Whether the folder's path has the job's id, as Lightning and many scripts put it there."""
    below = str(folder).removeprefix(job.folder)
    ids = rf"{re.escape(job.key)}|(?<!\d_){job.number}(?!_\d)"
    return re.search(rf"(?<!\d)(?:{ids})(?!\d)", below) is not None


def _folders_in(place: Path) -> list[Folder]:
    now = time.monotonic()
    for stale in [path for path, (at, _) in _walks.items() if now - at > _WALK_KEPT_S]:
        del _walks[stale]
    if place not in _walks:
        folders = list(tracked_runs.folders_below(place))
        _walks[place] = time.monotonic(), folders
    return _walks[place][1]
