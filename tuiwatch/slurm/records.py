"""Gives each Slurm job a run folder, and keeps there what Slurm last said of it."""

import hashlib
import os
from pathlib import Path

import msgspec
from msgspec.structs import replace

from tuiwatch.core import codec
from tuiwatch.core.environment import private_folder
from tuiwatch.core.events import RunStarted
from tuiwatch.core.faults import ignoring
from tuiwatch.core.json_files import read_json_or_none, write_json
from tuiwatch.core.runs import RunFolder, write_atomically
from tuiwatch.core.text import encodable
from tuiwatch.slurm.job import UNKNOWN, Job

RECORD_FILE = "slurm.json"


def read_job(folder: RunFolder) -> Job | None:
    return read_json_or_none(folder.path / RECORD_FILE, Job)


class Records:
    """The runs of the jobs that Slurm still lists, or whose ending is not recorded yet."""

    def __init__(self, cluster: Path) -> None:
        self._cluster = cluster
        self._index = self.index_of(cluster)
        self.runs: dict[str, str] = {}
        """The id of each job's run, by the job's key."""
        with ignoring(OSError, ValueError):
            self.runs = msgspec.json.decode(self._index.read_bytes(), type=dict[str, str])

    @staticmethod
    def index_of(cluster: Path) -> Path:
        return cluster / "runs.json"

    def jobs(self) -> dict[str, Job]:
        """The jobs by their keys, without those whose runs were deleted."""
        found = {key: read_job(RunFolder.of(run)) for key, run in self.runs.items()}
        return {key: job for key, job in found.items() if job and job.key == key}

    def retire(self, job: Job) -> None:
        """End the record of a job whose id Slurm has given to another. Raises OSError."""
        if not job.is_over:
            self.put(replace(job, state=UNKNOWN, reason=None, is_forgotten=True))
        run = self.runs.pop(job.key)
        self.runs[f"retired {run}"] = run

    def put(self, job: Job) -> None:
        """Save the job, making its run if it is new. A deleted run stays deleted. Raises OSError.

        An array must be put before its tasks.
        """
        is_new = job.key not in self.runs
        folder = RunFolder.of(self.runs.setdefault(job.key, self._id_for(job)))
        before = read_job(folder)
        if is_new:
            private_folder("runs")
            folder.path.mkdir(mode=0o700, exist_ok=True)
            folder.events.mkdir(exist_ok=True)
        elif folder.is_deleted() or (before and before.is_over and _is_the_same(before, job)):
            return
        write_json(folder.path / RECORD_FILE, job)
        folder.remote_marker.touch()
        if folder.is_deleted():
            write_atomically(folder.path / "run.json", codec.encode([self._identity(folder, job)]))

    def save(self, listed: set[str]) -> None:
        """Save the index, without the finished jobs that are not `listed`. Raises OSError."""
        kept = {
            key: run
            for key, run in self.runs.items()
            if key in listed or RunFolder.of(run).remote_marker.exists()
        }
        write_atomically(self._index, msgspec.json.encode(kept))

    def _id_for(self, job: Job) -> str:
        """The run's id. Each login node gives the same, in case they cannot share a lock."""
        identity = f"{self._cluster.name} {job.key} {job.submitted_at}"
        return hashlib.sha256(identity.encode()).hexdigest()[:12]

    def _identity(self, folder: RunFolder, job: Job) -> RunStarted:
        parent = self.runs.get(job.array or "") if job.task else None
        name = encodable(job.name) or job.array or job.key
        return RunStarted(
            run=folder.id,
            time=job.submitted_at or job.listed_at,
            name=f"{name}/{job.task}" if parent else name,
            named=True,
            kind="array" if job.is_array else "train",
            parent=parent,
            config={"task": int(job.task)} if job.task else {},
            command=tuple(map(encodable, command_words(job))),
            path=encodable(job.folder),
            slurm_job=job.key,
        )


def command_words(job: Job) -> list[str]:
    """Slurm joins the script and its arguments with spaces, which the script's path may hold."""
    words = job.command.split(" ") if job.command else []
    for end in range(1, len(words) + 1):
        if os.path.isfile(script := " ".join(words[:end])):
            return [script, *filter(None, words[end:])]
    return list(filter(None, words))


def _is_the_same(before: Job, job: Job) -> bool:
    return (before.state, before.restarts, before.tasks) == (job.state, job.restarts, job.tasks)
