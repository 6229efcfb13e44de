"""Finds the files that a job's loggers write, by what it holds open and by what they say of it."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import psutil

from tuiwatch.core.faults import ignoring
from tuiwatch.core.locks import host_name
from tuiwatch.devices.processes import family, open_files
from tuiwatch.devices.tracked_runs import (
    Job,
    TrackedRun,
    TrackedRuns,
    folders_below,
    places_named_by,
)
from tuiwatch.readers.files import job_log_format
from tuiwatch.readers.files.choose_parser import is_wandb_file
from tuiwatch.readers.files.tree import Folder

_CLOCK_SLACK_S = 2.0
EVENT_FILE_NAME = re.compile(r"tfevents\.(?P<time>\d+)\.(?P<host>.+)\.(?P<pid>\d+)\.\d+(?:\.|$)")
_WANDB_LOG = "logs/debug.log"
_WANDB_PID = re.compile(rb"INFO +\S+:(\d+) \[")
_HEAD_BYTES = 8192


class Found(NamedTuple):
    files: list[Path]
    """The files that are the job's alone."""
    tracked: list[TrackedRun]
    in_doubt: list[TrackedRun]
    """Further runs that may be the job's."""


class LogFinder(Protocol):
    pids: set[int]
    living_pids: list[int]

    def find(self, root: int | None, known: Sequence[TrackedRun]) -> Found: ...


class JobLogs:
    """The `LogFinder` of a job on this machine.

    It goes by names too, since PyTorch's writer holds its file open only during a write.
    """

    def __init__(
        self, pids: Iterable[int], *, since: float, cwd: str | None, argv: Sequence[str]
    ) -> None:
        self.pids = set(pids)
        """Every process that the job is known to have had."""
        self.living_pids: list[int] = []
        self._started_at, self._since = since, since - _CLOCK_SLACK_S
        self._argv = argv
        self._here = Path(cwd or ".").absolute()
        self._search_paths = places_named_by(argv, self._here)
        self._environment: Mapping[str, str] = os.environ
        self._tracked = TrackedRuns()

    def find(self, root: int | None, known: Sequence[TrackedRun]) -> Found:
        """`root` is the job's PID, or None once it has ended. Blocks."""
        self.living_pids = family(root) if root else []
        self.pids.update(self.living_pids)
        with ignoring(psutil.Error):
            self._environment = psutil.Process(root).environ() if root else self._environment
        held = [Path(path) for pid in self.living_pids for _, path in open_files(pid)]
        folders = list(self._folders())
        files = {path for each in held for path in self._files_held_as(each)}
        for folder in folders:
            named = (folder.path / name for name in folder.files if job_log_format(name))
            files.update(filter(self._names_the_job, named))
        pids, is_alive = frozenset(self.pids), root is not None
        job = Job(self._started_at, self._argv, self._here, self._environment, pids, is_alive)
        runs = self._tracked.find(job, folders, held, known)
        return Found(sorted({path.resolve() for path in files}), *runs)

    def _folders(self) -> Iterator[Folder]:
        for place in self._search_paths:
            yield from folders_below(place)
        if wandb_folder := self._environment.get("WANDB_DIR"):
            yield from folders_below(self._here / wandb_folder)

    def _files_held_as(self, held: Path) -> Iterable[Path]:
        """The logs that an open file stands for. Of a wandb run, a job holds only the debug log."""
        is_wandbs_log = str(held).endswith(_WANDB_LOG)
        paths = held.parent.parent.glob("run-*.wandb") if is_wandbs_log else [held]
        return (path for path in paths if job_log_format(path.name) and self._is_recent(path))

    def _is_recent(self, path: Path) -> bool:
        """Whether the file was written since the job began. If not, the job only reads it."""
        try:
            return path.stat().st_mtime >= self._since
        except OSError:
            return False

    def _names_the_job(self, path: Path) -> bool:
        """Whether the file is recent, and its name or wandb's log has one of the job's PIDs."""
        if named := EVENT_FILE_NAME.search(path.name):
            is_recent = int(named["time"]) >= self._since
            return is_recent and named["host"] == host_name() and int(named["pid"]) in self.pids
        if is_wandb_file(path.name) and self._is_recent(path):
            with ignoring(OSError), open(path.parent / _WANDB_LOG, "rb") as log:
                logged = _WANDB_PID.search(log.read(_HEAD_BYTES))
                return logged is not None and int(logged[1]) in self.pids
        return False
