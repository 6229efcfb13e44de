"""The user's other jobs, which may write where a job does."""

import getpass
import hashlib
import math
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from tuiwatch.core.faults import ignoring
from tuiwatch.core.json_files import read_json_or_none, write_json
from tuiwatch.core.runs import RunFolder
from tuiwatch.devices.outside.log_file import LogFile
from tuiwatch.slurm.job import WAITING, Job
from tuiwatch.slurm.records import Records

FRESH_S = 3.0
"""When a file is first read, an answer of Slurm's that is younger than this counts as current."""


class Ownership(NamedTuple):
    """Until when a file was surely one job's alone."""

    until: float = math.inf
    successor: Job | None = None
    """The job that has written to it since, if one has."""


class OtherJobs:
    def __init__(self, cluster: Path) -> None:
        self._cluster = cluster
        self._read_at_ns: int | None = None
        self._jobs: list[Job] = []
        self._runs: dict[str, str] = {}
        self._writers: defaultdict[str, list[Job]] = defaultdict(list)

    def jobs(self) -> list[Job]:
        """The jobs that Slurm still lists, or whose ending is not recorded yet."""
        self._refresh()
        return self._jobs

    def sharing_with(self, keys: set[str]) -> set[str]:
        """The keys of the jobs that have an output file in common with one of these."""
        self._refresh()
        groups = ({job.key for job in writers} for writers in self._writers.values())
        return {key for group in groups if group & keys for key in group}

    def ownership(self, job: Job, path: str, *, is_first_look: bool = False) -> Ownership:
        """Until when the file at `path` was surely `job`'s alone."""
        self._refresh()
        rivals = [other for other in self._writers[path] if other.key != job.key]
        begun_at = job.started_at or 0
        later = [
            other
            for other in rivals
            if other.has_started
            and not other.is_forgotten
            and (not other.is_over or (other.ended_at or 0) > begun_at)
            and (other.state != "COMPLETING" or (other.started_at or 0) > begun_at)
        ]
        if first := min(later, key=lambda other: other.started_at or 0, default=None):
            return Ownership(max(first.started_at or 0, begun_at), first)
        # Where an earlier job's part ends is known only once that job's ending is recorded.
        earlier = (self._runs[other.key] for other in rivals if other.has_started)
        if not job.is_over and any(RunFolder.of(run).remote_marker.exists() for run in earlier):
            return Ownership(0.0)
        # A job that waits for the same file may have begun since Slurm last answered.
        is_awaited = any(other.state in WAITING for other in rivals)
        is_fresh = is_first_look and time.time() - job.listed_at < FRESH_S
        return Ownership(job.listed_at) if is_awaited and not is_fresh else Ownership()

    def note_end(self, file: LogFile) -> None:
        """Note where a job's part of a file ends, for a later job that appends to it."""
        with ignoring(OSError):
            (note := self._note_of(file.path)).parent.mkdir(exist_ok=True)
            write_json(note, file)

    def noted_end(self, path: str) -> LogFile | None:
        return read_json_or_none(self._note_of(path), LogFile)

    def _refresh(self) -> None:
        """Read the jobs' records again if a query has saved them since."""
        with ignoring(OSError):
            saved_at_ns = Records.index_of(self._cluster).stat().st_mtime_ns
            if saved_at_ns == self._read_at_ns:
                return
            self._read_at_ns, self._writers = saved_at_ns, defaultdict(list)
            records = Records(self._cluster)
            self._runs = records.runs
            self._jobs = [job for job in records.jobs().values() if not job.is_array]
            for job in self._jobs:
                for path in job.output_paths(getpass.getuser()):
                    self._writers[path].append(job)

    def _note_of(self, path: str) -> Path:
        return self._cluster / "outputs" / hashlib.sha256(ascii(path).encode()).hexdigest()[:16]
