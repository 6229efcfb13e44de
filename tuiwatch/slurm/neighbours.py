"""The user's other jobs, which may write where a job does."""

import getpass
import hashlib
import json
import math
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import msgspec

from tuiwatch.core.faults import ignoring
from tuiwatch.core.runs import RunFolder, write_atomically
from tuiwatch.devices.outside.log_file import LogFile
from tuiwatch.slurm.job import WAITING, Job
from tuiwatch.slurm.records import Records

FRESH_S = 3.0
"""At a first look, an answer younger than this stands for the present, or nothing would show."""


class Tenure(NamedTuple):
    """Until when a file was surely one job's alone."""

    until: float = math.inf
    successor: Job | None = None
    """The job that has written to it since, if one has."""


class Neighbours:
    def __init__(self, cluster: Path) -> None:
        self._cluster = cluster
        self._read_at_ns: int | None = None
        self._jobs: list[Job] = []
        self._runs: dict[str, str] = {}
        self._writers: defaultdict[str, list[Job]] = defaultdict(list)

    def jobs(self) -> list[Job]:
        """Those that Slurm still lists, or whose ending is not recorded yet."""
        with ignoring(OSError):
            if (
                saved_at_ns := Records.index_of(self._cluster).stat().st_mtime_ns
            ) != self._read_at_ns:
                self._read_at_ns, self._writers = saved_at_ns, defaultdict(list)
                records = Records(self._cluster)
                self._runs = records.runs
                self._jobs = [job for job in records.jobs().values() if not job.is_array]
                for job in self._jobs:
                    for path in job.output_paths(getpass.getuser()):
                        self._writers[path].append(job)
        return self._jobs

    def sharing_with(self, keys: set[str]) -> set[str]:
        """The keys of the jobs that have an output file in common with one of these."""
        self.jobs()
        groups = ({job.key for job in writers} for writers in self._writers.values())
        return {key for group in groups if group & keys for key in group}

    def tenure(self, job: Job, path: str, *, is_first_look: bool = False) -> Tenure:
        """A job that waits for the same file may have begun since Slurm last answered."""
        self.jobs()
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
            return Tenure(max(first.started_at or 0, begun_at), first)
        # Where an earlier job's part ends is known only once that job's ending is recorded.
        earlier = (self._runs[other.key] for other in rivals if other.has_started)
        if not job.is_over and any(RunFolder.of(run).remote_marker.exists() for run in earlier):
            return Tenure(0.0)
        is_awaited = any(other.state in WAITING for other in rivals)
        is_fresh = is_first_look and time.time() - job.listed_at < FRESH_S
        return Tenure(job.listed_at) if is_awaited and not is_fresh else Tenure()

    def leave(self, file: LogFile) -> None:
        """Note where a job's part of a file ends, for a later job that appends to it."""
        with ignoring(OSError):
            (note := self._note_of(file.path)).parent.mkdir(exist_ok=True)
            write_atomically(note, json.dumps(msgspec.to_builtins(file)).encode())

    def left_at(self, path: str) -> LogFile | None:
        with ignoring(OSError, ValueError):
            return msgspec.convert(json.loads(self._note_of(path).read_bytes()), LogFile)
        return None

    def _note_of(self, path: str) -> Path:
        return self._cluster / "outputs" / hashlib.sha256(ascii(path).encode()).hexdigest()[:16]
