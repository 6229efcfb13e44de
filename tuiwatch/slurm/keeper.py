"""Writes one Slurm job's journal, for as long as this viewer holds the run's lock."""

import getpass
import json
import os
import time
from collections.abc import Sequence
from typing import Self

import msgspec
from msgspec.structs import replace

from tuiwatch.core.bus import Bus
from tuiwatch.core.events import AttemptStarted, Event, JobStatus, Notice
from tuiwatch.core.faults import ignoring
from tuiwatch.core.journal import JournalWriter
from tuiwatch.core.locks import Lock, lock_state
from tuiwatch.core.runs import RunFolder, write_atomically
from tuiwatch.core.tasks import background_tasks
from tuiwatch.core.threads import DaemonWorker
from tuiwatch.devices.event_files import EventFiles
from tuiwatch.jobs.attempt_files import EVENT_FILES_LIST
from tuiwatch.jobs.attempts import set_attempt_aside
from tuiwatch.jobs.copied_output import drop_unrecorded_output
from tuiwatch.jobs.relay import last_lines
from tuiwatch.jobs.transcript import Transcript
from tuiwatch.slurm.job import WAITING, Job
from tuiwatch.slurm.neighbours import Neighbours
from tuiwatch.slurm.output_copy import Copied, OutputCopy
from tuiwatch.slurm.records import read_job
from tuiwatch.slurm.statuses import ENDING, job_status, slurm_status, with_ending_from_output
from tuiwatch.slurm.trackers import SlurmLogs, Unjournalled

PLACE_FILE = "slurm-place.json"
JOURNAL_FILE = "slurm.jsonl"
OTHER_HOST_TIMEOUT_S = 120.0
"""Where one login node cannot see another's locks, a lock counts for this long after its use."""
SCAN_INTERVALS_S = (5.0, 300.0)
"""Trackers' files are looked for at intervals of a tenth of the job's age, within these."""
_TAIL_BYTES = 8192
_TRACEBACK = b"Traceback (most recent call last)"
_BUFFERING = (
    "Its output file is empty. If Python prints there, it holds that back: put "
    "`export PYTHONUNBUFFERED=1` in the batch script."
)


class _Place(msgspec.Struct, kw_only=True):
    """What the journal has so far."""

    copied: Copied = msgspec.field(default_factory=Copied)
    job: Job | None = None
    """As it stood when the journal was last brought up to date."""
    status: tuple[str, str | None] | None = None
    has_started: bool = False
    parsed_bytes: int = 0
    tracked_points: dict[str, int] = {}
    notices: dict[str, str] = {}


def is_journalled(folder: RunFolder) -> bool:
    """Whether the journal has all that Slurm last said."""
    return _read_place(folder).job == read_job(folder)


class Keeper:
    def __init__(self, folder: RunFolder, lock: Lock, neighbours: Neighbours) -> None:
        self.expects_news = False
        """Whether the job's files show that Slurm has more to say than it last did."""
        self._folder, self._lock, self._neighbours = folder, lock, neighbours
        self._journal = JournalWriter(folder, name=JOURNAL_FILE)
        self._place = _read_place(folder)
        self._saved = b""
        self._copy = OutputCopy(folder, self._place.copied, neighbours)
        self._transcript: Transcript | None = None
        self._trackers: tuple[SlurmLogs, EventFiles, Unjournalled] | None = None
        self._next_scan_at = 0.0
        drop_unrecorded_output(folder, self._place.copied.size)

    @classmethod
    def take_over(cls, folder: RunFolder, neighbours: Neighbours) -> Self | None:
        """None if another viewer has the run. Raises OSError."""
        if (state := lock_state(folder.owner_lock)) == "held":
            return None
        if (
            state == "unknown"
            and time.time() - folder.owner_lock.stat().st_mtime < OTHER_HOST_TIMEOUT_S
        ):
            return None
        lock = Lock.acquire(folder.owner_lock)
        return cls(folder, lock, neighbours) if lock else None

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
        self.expects_news |= bool(self._trackers and self._trackers[0].undecided_since)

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
            self.expects_news = job.state in WAITING and job.has_written(user, since=job.listed_at)
            if job.is_forgotten and paths:
                self._notify("unrecognised", f"If it has run, its output went to {paths[0]}.")
            return
        if not place.has_started:
            place.has_started, place.status = True, ("running", None)
            self._journal.write([JobStatus(run=run, time=job.started_at, status="running")])
        for data in self._copy.copy(job, paths):
            self._save()
            tail = data[-_TAIL_BYTES:]
            self.expects_news |= bool(ENDING.search(tail)) or _TRACEBACK in tail
            self._parse()
        self._parse()
        self.expects_news |= bool(place.copied.rewritten_at)
        for problem in self._copy.problems:
            self._notify(
                problem.key if problem.key != "output" else "unrecognised", problem.message
            )
        if not paths:
            self._notify(
                "unrecognised", "It has no batch script of its own, and so no output file."
            )
        elif not (
            place.copied.size
            or self._copy.problems
            or job.is_over
            or any(place.copied.sizes.values())
        ):
            self._notify("unrecognised", _BUFFERING)
        elif place.copied.size and not self._copy.problems and "unrecognised" in place.notices:
            self._notify("unrecognised", "No metric has been found in its output so far.")

    def _parse(self, *, is_last: bool = False) -> None:
        """A reader must start from the output's beginning, so none is made without need."""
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
        """A job that is running again has truncated its files, unless it appends to them."""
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
        folder, bus = self._folder, Bus()
        if self._trackers is None:
            logs = SlurmLogs(job, folder.output, self._neighbours.jobs)
            files = EventFiles(
                folder.id,
                logs,
                since=job.started_at or 0,
                list_file=folder.path / EVENT_FILES_LIST,
                earlier_lists=[each.path / EVENT_FILES_LIST for each in folder.earlier_attempts()],
            )
            self._trackers = logs, files, Unjournalled(self._place.tracked_points)
            self._next_scan_at = 0.0
        logs, files, unjournalled = self._trackers
        logs.job = job if job.has_started else logs.job
        is_answered = logs.undecided_since is not None and job.listed_at > logs.undecided_since
        is_scan_due = (now := time.time()) >= self._next_scan_at or is_answered
        if is_scan_due:
            shortest_s, longest_s = SCAN_INTERVALS_S
            age_s = now - (job.started_at or now)
            self._next_scan_at = now + min(max(age_s / 10, shortest_s), longest_s)

        def journal(events: Sequence[Event]) -> None:
            if new := list(unjournalled.of(events)):
                self._journal.write(new)
                self._save()

        async def journal_all() -> None:
            async for batch in batches:
                journal(batch)

        with bus.subscribe() as batches:
            async with background_tasks(journal_all):
                await (files.finish(bus) if is_last else files.poll(bus, scans=is_scan_due))
            journal(batches.take())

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
        self.expects_news = job.state == "COMPLETING"
        self._save()
        if listed.is_over:
            self._copy.leave_files(listed)
            self._folder.remote_marker.unlink(missing_ok=True)
            if read_job(self._folder) != listed:  # It was requeued just now.
                self._folder.remote_marker.touch()

    def _notify(self, key: str, message: str) -> None:
        if self._place.notices.get(key) != message:
            self._place.notices[key] = message
            self._journal.write([Notice(run=self._folder.id, key=key, message=message)])

    def _tail(self) -> bytes:
        with ignoring(OSError), self._folder.output.open("rb") as output:
            output.seek(max(self._place.copied.size - _TAIL_BYTES, 0))
            return output.read()
        return b""

    def _save(self) -> None:
        place = self._place
        # The time of the last look alone is not worth a write to a shared file system.
        settled = replace(
            place, copied=replace(place.copied, looked_at=place.copied.looked_at // 10)
        )
        if (key := json.dumps(msgspec.to_builtins(settled)).encode()) != self._saved:
            text = json.dumps(msgspec.to_builtins(place))
            write_atomically(self._folder.path / PLACE_FILE, text.encode())
            self._saved = key


def _read_place(folder: RunFolder) -> _Place:
    with ignoring(OSError, ValueError):
        return msgspec.convert(json.loads((folder.path / PLACE_FILE).read_bytes()), _Place)
    return _Place()
