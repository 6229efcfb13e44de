"""Writes one Slurm job's journal, for as long as this viewer holds the run's lock."""

import getpass
import os
import time
from typing import Self

import msgspec
from msgspec.structs import replace

from tuiwatch.core.appended import AppendedFile
from tuiwatch.core.events import AttemptStarted, Event, JobStatus, Notice
from tuiwatch.core.faults import ignoring
from tuiwatch.core.journal import JournalWriter
from tuiwatch.core.json_files import read_json_or_none, write_json
from tuiwatch.core.locks import Lock, lock_state
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.threads import DaemonWorker
from tuiwatch.jobs.attempts import set_attempt_aside
from tuiwatch.jobs.copied_output import drop_unrecorded_output
from tuiwatch.jobs.relay import last_lines
from tuiwatch.jobs.transcript import Transcript
from tuiwatch.slurm.job import WAITING, Job
from tuiwatch.slurm.other_jobs import OtherJobs
from tuiwatch.slurm.output_copy import NO_METRIC, Copied, OutputCopy
from tuiwatch.slurm.records import read_job
from tuiwatch.slurm.statuses import ENDING, job_status, slurm_status, with_ending_from_output
from tuiwatch.slurm.tracker_points import TrackerPoints

PLACE_FILE = "slurm-place.json"
JOURNAL_FILE = "slurm.jsonl"
OTHER_HOST_TIMEOUT_S = 120.0
"""Where one login node cannot see another's locks, a lock counts for this long after its use."""
_TAIL_BYTES = 8192
_LOOK_PRECISION_S = 10
_TRACEBACK = b"Traceback (most recent call last)"
_BUFFERING = (
    "Its output file is empty. If Python prints there, it holds that back: put "
    "`export PYTHONUNBUFFERED=1` in the batch script."
)


class _Place(msgspec.Struct, kw_only=True):
    """What the journal has so far."""

    copied: Copied = msgspec.field(default_factory=Copied)
    job: Job | None = None
    """The job as it was when the journal was last brought up to date."""
    status: tuple[str, str | None] | None = None
    has_started: bool = False
    parsed_bytes: int = 0
    tracked_points: dict[str, int] = {}
    notices: dict[str, str] = {}


def is_journalled(folder: RunFolder) -> bool:
    """Whether the journal has all that Slurm last said."""
    return _read_place(folder).job == read_job(folder)


class JobRecorder:
    def __init__(self, folder: RunFolder, lock: Lock, other_jobs: OtherJobs) -> None:
        self.has_changed_since_query = False
        """Whether the job's files show that its state has changed since Slurm last answered."""
        self._folder, self._lock, self._other_jobs = folder, lock, other_jobs
        self._journal = JournalWriter(folder, name=JOURNAL_FILE)
        self._place = _read_place(folder)
        self._saved: object = None
        self._copy = OutputCopy(folder, self._place.copied, other_jobs)
        self._transcript: Transcript | None = None
        self._trackers: TrackerPoints | None = None
        drop_unrecorded_output(folder, self._place.copied.size)

    @classmethod
    def take_over(cls, folder: RunFolder, other_jobs: OtherJobs) -> Self | None:
        """Take the run's lock. None if another viewer has it. Raises OSError."""
        if (state := lock_state(folder.owner_lock)) == "held":
            return None
        if state == "unknown":
            unused_s = time.time() - folder.owner_lock.stat().st_mtime
            if unused_s < OTHER_HOST_TIMEOUT_S:
                return None
        lock = Lock.acquire(folder.owner_lock)
        return cls(folder, lock, other_jobs) if lock else None

    async def update(self, worker: DaemonWorker) -> None:
        """Bring the journal up to date. Files are read on `worker`. Raises OSError."""
        if (job := await worker.run(lambda: read_job(self._folder))) is None:
            return
        before = self._place.job
        if before and job.restarts > before.restarts and self._place.has_started:
            await self._read_trackers(replace(before, state="REQUEUED"), is_last=True)
            await worker.run(lambda: self._begin_attempt(before, job))
        await worker.run(lambda: self._read_output(job))
        if self._place.has_started:
            await self._read_trackers(job, is_last=job.is_over)
        await worker.run(lambda: self._record_state(job))
        self.has_changed_since_query |= bool(self._trackers and self._trackers.awaits_slurm)

    def close(self) -> None:
        self._journal.close()
        with ignoring(OSError):
            os.ftruncate(self._lock.fd, 0)  # It names this host, which others would wait for.
        self._lock.release()

    def _read_output(self, job: Job) -> None:
        place, run = self._place, self._folder.id
        if job.is_array:
            return
        paths = job.output_paths(user := getpass.getuser())
        has_run_unseen = job.is_forgotten and job.has_written(user, since=job.submitted_at or 0)
        if not (job.has_started or place.has_started or has_run_unseen):
            self.has_changed_since_query = job.state in WAITING and job.has_written(
                user, since=job.listed_at
            )
            if job.is_forgotten and paths:
                self._notify(NO_METRIC, f"If it has run, its output went to {paths[0]}.")
            return
        if not place.has_started:
            place.has_started, place.status = True, ("running", None)
            self._journal.write([JobStatus(run=run, time=job.started_at, status="running")])
        for data in self._copy.copy(job, paths):
            self._save()
            tail = data[-_TAIL_BYTES:]
            self.has_changed_since_query |= bool(ENDING.search(tail)) or _TRACEBACK in tail
            self._parse()
        self._parse()
        self.has_changed_since_query |= bool(place.copied.rewritten_at)
        self._notify_about_output(job, has_files=bool(paths))

    def _notify_about_output(self, job: Job, *, has_files: bool) -> None:
        copied, problems = self._place.copied, self._copy.problems
        for problem in problems:
            self._notify(problem.key, problem.message)
        if not has_files:
            self._notify(NO_METRIC, "It has no batch script of its own, and so no output file.")
        elif problems:
            return
        elif not (copied.size or job.is_over or any(copied.sizes.values())):
            self._notify(NO_METRIC, _BUFFERING)
        elif copied.size and NO_METRIC in self._place.notices:
            self._notify(NO_METRIC, "No metric has been found in its output so far.")

    def _parse(self, *, is_last: bool = False) -> None:
        """Journal the new output's events.

        A `Transcript` reads the output from its start, so it is made only once there is more.
        """
        place = self._place
        if place.parsed_bytes == place.copied.size and not (is_last and place.copied.size):
            return
        transcript = self._transcript = self._transcript or Transcript(self._folder)
        self._journal.write(transcript.poll())
        while not transcript.caught_up:
            self._journal.write(transcript.poll())
        if is_last:
            self._journal.write(transcript.close())
            self._transcript = None
        place.parsed_bytes = place.copied.size

    def _begin_attempt(self, before: Job, job: Job) -> None:
        """Finish the attempt before a requeue with what is left of its output, and start anew."""
        place, run = self._place, self._folder.id
        paths = [file.path for file in place.copied.files]
        for _ in self._copy.copy(before, paths, until_requeue=True):
            self._save()
        self._parse(is_last=True)
        number = len(self._folder.earlier_attempts()) + 1
        was = "preempted and requeued" if b"PREEMPTION" in self._tail() else "requeued"
        self._notify(f"attempt {number}", f"Attempt {number} was {was}.")
        set_attempt_aside(self._folder)
        self._journal.write([AttemptStarted(run=run)])
        self._copy.begin_attempt()
        place.job, place.status = replace(before, restarts=job.restarts), None
        place.has_started, place.parsed_bytes, place.tracked_points = False, 0, {}
        self._trackers = None
        self._save()

    async def _read_trackers(self, job: Job, *, is_last: bool) -> None:
        def journal(events: list[Event]) -> None:
            self._journal.write(events)
            self._save()

        self._trackers = self._trackers or TrackerPoints(
            self._folder, job, self._other_jobs.jobs, self._place.tracked_points
        )
        await self._trackers.read(job, journal, is_last=is_last)

    def _record_state(self, listed: Job) -> None:
        place, run = self._place, self._folder.id
        os.utime(self._folder.owner_lock)
        if listed == place.job and not listed.is_over:
            self._save()
            return
        self._parse(is_last=listed.is_over)
        job = with_ending_from_output(listed, self._tail())
        status, slurm = job_status(run, job), slurm_status(run, job)
        if status.status == "exited" and status.exit_code != 0:
            status = replace(status, last_lines=last_lines(self._folder))
        events: list[Event] = [slurm]
        if (status.status, status.detail) != place.status:
            events.append(status)
        self._journal.write(events)
        place.job, place.status = listed, (status.status, status.detail)
        self.has_changed_since_query = job.state == "COMPLETING"
        self._save()
        if listed.is_over:
            self._copy.note_ends(listed)
            self._folder.remote_marker.unlink(missing_ok=True)
            if read_job(self._folder) != listed:  # It was requeued just now.
                self._folder.remote_marker.touch()

    def _notify(self, key: str, message: str) -> None:
        if self._place.notices.get(key) != message:
            self._place.notices[key] = message
            self._journal.write([Notice(run=self._folder.id, key=key, message=message)])

    def _tail(self) -> bytes:
        start = max(self._place.copied.size - _TAIL_BYTES, 0)
        return AppendedFile(self._folder.output, start).read()

    def _save(self) -> None:
        place = self._place
        # The time of the last look alone is not worth a write to a shared file system.
        coarse = replace(place.copied, looked_at=place.copied.looked_at // _LOOK_PRECISION_S)
        if (content := msgspec.to_builtins(replace(place, copied=coarse))) != self._saved:
            write_json(self._folder.path / PLACE_FILE, place)
            self._saved = content


def _read_place(folder: RunFolder) -> _Place:
    return read_json_or_none(folder.path / PLACE_FILE, _Place) or _Place()
