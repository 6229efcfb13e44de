"""Finds the trackers' files of a job whose processes are on another machine.

A file is the job's only if none of the user's other jobs could have written it.
"""

import json
import os
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from tuiwatch.core.events import Event, Metric, Progress, Retraction
from tuiwatch.core.faults import ignoring
from tuiwatch.devices import tracked_runs
from tuiwatch.devices.job_logs import EVENT_FILE_NAME, MAX_ENTRIES, Found
from tuiwatch.devices.tracked_runs import TrackedRun, TrackedRuns
from tuiwatch.readers.files.choose_parser import is_wandb_file
from tuiwatch.readers.files.log_format import RunOrigin
from tuiwatch.readers.files.search import walk
from tuiwatch.readers.files.tree import Folder, Tree
from tuiwatch.slurm.job import Job, node_names
from tuiwatch.slurm.records import command_words

_WANDB_FOLDER = re.compile(rb"(\S*wandb/(?:offline-)?run-\d{8}_\d{6}-[\w-]+)")
_SEARCHED_BYTES = 1 << 20
_WALK_KEPT_S = 5.0
"""An array's tasks share a folder, and a cluster's file system is slow to list."""
_walks: dict[Path, tuple[float, list[Folder]]] = {}


class SlurmLogs:
    """Stands where `JobLogs` does for a local job."""

    def __init__(self, job: Job, output: Path, others: Callable[[], Sequence[Job]]) -> None:
        self.job = job
        self.pids: set[int] = set()
        self.living_pids: list[int] = []
        self._output, self._read_others = output, others
        self._others: Sequence[Job] = ()
        self.undecided_since: float | None = None
        """When a file was begun that a job may have written which Slurm has not told of yet."""
        self._tracked = TrackedRuns(is_contested=self._may_be_anothers)

    def find(self, root: int | None, known: Sequence[TrackedRun]) -> Found:
        """Blocks."""
        job, here, self.undecided_since = self.job, Path(self.job.folder), None
        self._others = [
            other
            for other in self._read_others()
            if other.key != job.key and _shares_folder(job, other)
        ]
        argv = command_words(job)
        named = (here / word.rpartition("=")[2] for word in argv[1:])
        folders = [folder for place in {here, *named} for folder in _folders_in(place)]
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
        """wandb prints where it saves a run."""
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


class Unjournalled:
    """Each viewer reads the trackers' files from their start. This passes on only what is new."""

    def __init__(self, journalled: dict[str, int]) -> None:
        """`journalled` has the count of each series' points, and is kept up to date."""
        self._journalled = journalled
        self._to_skip = Counter(journalled)

    def of(self, events: Sequence[Event]) -> Iterator[Event]:
        for event in events:
            if isinstance(event, Metric):
                new = {name: value for name, value in event.values.items() if self._is_new(name)}
                if new:
                    yield event if len(new) == len(event.values) else replace(event, values=new)
            elif not (isinstance(event, Retraction | Progress) and self._is_still_skipping(event)):
                yield event

    def _is_new(self, name: str) -> bool:
        if self._to_skip[name]:
            self._to_skip[name] -= 1
            return False
        self._journalled[name] = self._journalled.get(name, 0) + 1
        return True

    def _is_still_skipping(self, event: Retraction | Progress) -> bool:
        name = event.name if isinstance(event, Retraction) else None
        return bool(self._to_skip[name] if name else self._to_skip.total())


def _shares_folder(job: Job, other: Job) -> bool:
    here, there = Path(job.folder), Path(other.folder)
    return here.is_relative_to(there) or there.is_relative_to(here)


def _is_named_in(folder: Path, job: Job) -> bool:
    """Lightning puts the job's number into its folder's name, and so do many scripts."""
    below = str(folder).removeprefix(job.folder)
    ids = rf"{re.escape(job.key)}|(?<!\d_){job.number}(?!_\d)"
    return re.search(rf"(?<!\d)(?:{ids})(?!\d)", below) is not None


def _folders_in(place: Path) -> list[Folder]:
    now = time.monotonic()
    for stale in [path for path, (at, _) in _walks.items() if now - at > _WALK_KEPT_S]:
        del _walks[stale]
    if place not in _walks:
        entries = walk(place, MAX_ENTRIES) if os.path.isdir(place) else ()
        folders = [Folder(Tree(), *each) for each in entries]
        _walks[place] = time.monotonic(), folders
    return _walks[place][1]
