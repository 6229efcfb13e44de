"""Copies a Slurm job's output into its run, where it survives the truncation of a requeue."""

import os
import re
import stat
import time
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from tuiwatch.core.faults import ignoring
from tuiwatch.core.runs import RunFolder
from tuiwatch.devices.outside.interleaving import by_counter, lines_of
from tuiwatch.devices.outside.log_file import LogFile
from tuiwatch.jobs.copied_output import append_output
from tuiwatch.slurm.job import ENDED, Job
from tuiwatch.slurm.other_jobs import OtherJobs
from tuiwatch.slurm.statuses import REQUEUED

NO_METRIC = "unrecognised"
"""The key of a notice that is shown only until the run has a metric."""
CHUNK_BYTES = 8 << 20
LATE_WRITES_S = 120.0
"""A file that was written this long after the job's end has gone to a later job."""
CLOCK_SLACK_S = 5.0
LIVE_S = 15.0
"""New output is dated by its file's time, if the file was last read no longer ago than this."""
_MOST_SIZES = 64
_JOB_ID = re.compile(r"%\d*[jJA]")
"""No later job gets a file whose name has one of these placeholders."""


class Copied(msgspec.Struct, kw_only=True):
    """How far the copy has come. It is plain data, from which the next viewer carries on."""

    files: list[LogFile] = []
    size: int = 0
    looked_at: float = 0.0
    rewritten_at: float | None = None
    """When a file was found truncated. Only a later answer of Slurm's can say why it was."""
    sizes: dict[str, list[tuple[float, int]]] = {}
    """For a file that another job may take over: its size at the latest looks."""


class Problem(NamedTuple):
    key: str
    """The key of its notice."""
    message: str


class _Chunk(NamedTuple):
    data: bytes = b""
    has_more: bool = False
    modified: float = 0.0
    """When its file was last written."""


class OutputCopy:
    def __init__(self, folder: RunFolder, copied: Copied, other_jobs: OtherJobs) -> None:
        self._other_jobs = other_jobs
        self._is_live = False
        self._folder, self.copied = folder, copied
        self.problems: list[Problem] = []
        """The problems that the last `copy` found."""

    def copy(self, job: Job, paths: list[str], *, until_requeue: bool = False) -> Iterator[bytes]:
        """Yields each chunk once it is appended. The caller saves `copied`. Raises OSError."""
        copied, self.problems = self.copied, []
        known = {file.path: file for file in copied.files}
        copied.files = [
            known.get(path) or LogFile(path=path, descriptor="", inode=0) for path in paths
        ]
        self._is_live, copied.looked_at = time.time() - copied.looked_at < LIVE_S, time.time()
        unfinished = copied.files
        while unfinished:
            chunks = [self._read(job, file, until_requeue=until_requeue) for file in unfinished]
            unfinished = [f for f, chunk in zip(unfinished, chunks, strict=True) if chunk.has_more]
            if data := _merged([chunk.data for chunk in chunks if chunk.data]):
                modified = max(chunk.modified for chunk in chunks if chunk.data)
                self._append(data, min(modified, time.time()), is_last=not unfinished)
                yield data

    def begin_attempt(self) -> None:
        """Start a new copy. The files keep their offsets, in case of `--open-mode=append`."""
        self.copied.size, self.copied.rewritten_at = 0, None

    def _read(self, job: Job, file: LogFile, *, until_requeue: bool) -> _Chunk:
        """The file's next chunk. If it cannot be read, that is reported and the chunk is empty."""
        try:
            with open(os.open(file.path, os.O_RDONLY | os.O_NONBLOCK), "rb") as opened:
                info = os.fstat(fd := opened.fileno())
                if not stat.S_ISREG(info.st_mode):
                    self._report(NO_METRIC, f"Its output goes to {file.path}, which is no file.")
                elif until_requeue:
                    return _Chunk(*self._read_until_requeue(file, fd), info.st_mtime)
                elif self._is_the_jobs(job, file, fd, info.st_mtime):
                    return self._read_own_part(job, file, fd, info)
        except FileNotFoundError:
            hint = "Its folder must exist before the job starts, and be shared with this machine."
            if not (file.offset or until_requeue):
                self._report(NO_METRIC, f"Its output file, {file.path}, is not there. {hint}")
        except OSError as error:
            self._report(NO_METRIC, f"Cannot read {file.path}: {error.strerror}.")
        return _Chunk()

    def _read_own_part(self, job: Job, file: LogFile, fd: int, info: os.stat_result) -> _Chunk:
        if not (file.offset or self.copied.size or job.restarts):
            self._pass_over_earlier_job(job, file, fd, info.st_size)
        left = self._own_size(job, file, info) - file.offset
        if left <= 0:
            return _Chunk()
        whole_lines = len(self.copied.files) > 1 and not job.is_over
        data, has_more = file.read(fd, min(left, CHUNK_BYTES), whole_lines=whole_lines)
        return _Chunk(data, has_more and left > CHUNK_BYTES, info.st_mtime)

    def _own_size(self, job: Job, file: LogFile, info: os.stat_result) -> int:
        """How much of the file is surely this job's."""
        ownership = self._other_jobs.ownership(job, file.path, is_first_look=not self._is_live)
        sizes = self.copied.sizes.setdefault(file.path, [])
        if info.st_mtime < ownership.until:
            sizes.clear()
            return info.st_size
        if ownership.successor:
            other = ownership.successor.key
            self._report(
                "shared", f"Job {other} writes to {file.path} too, so the rest is left out."
            )
        if not sizes or sizes[-1][1] != info.st_size:
            sizes[:] = [*sizes[-_MOST_SIZES:], (info.st_mtime, info.st_size)]
        return max((size for written_at, size in sizes if written_at < ownership.until), default=0)

    def _pass_over_earlier_job(self, job: Job, file: LogFile, fd: int, size: int) -> None:
        """With `--open-mode=append`, the file begins with what the last job left there."""
        earlier = self._other_jobs.noted_end(file.path)
        is_alike_again = earlier is not None and size == earlier.offset and job.is_over
        if earlier and earlier.offset and not (is_alike_again or earlier.is_rewritten(fd)):
            file.offset, file.digest = earlier.offset, earlier.digest
            self._report(
                "earlier", f"The start of {file.path} is an earlier job's, and is left out."
            )

    def note_ends(self, job: Job) -> None:
        """Once the job is over, note where its part ends in each file that another may reuse."""
        for pattern, file in zip(job.output_patterns, self.copied.files, strict=False):
            if file.offset and not _JOB_ID.search(pattern):
                with ignoring(OSError):
                    self._other_jobs.note_end(self._after_shared_part(job, file))

    def _after_shared_part(self, job: Job, file: LogFile) -> LogFile:
        """The file, read past what was written as the next job began. That goes to neither job."""
        until = self._other_jobs.ownership(job, file.path).until
        sizes = self.copied.sizes.get(file.path, ())
        end = next((size for at, size in sizes if until <= at < until + CLOCK_SLACK_S), 0)
        file = replace(file)
        with open(file.path, "rb") as opened:
            if end > file.offset and not file.is_rewritten(opened.fileno()):
                file.read(opened.fileno(), end - file.offset, whole_lines=True)
        return file

    def _is_the_jobs(self, job: Job, file: LogFile, fd: int, modified: float) -> bool:
        """Whether the file holds this job's output now. If the job truncated it, it is rewound.

        Jobs may share a file's name, and each truncates the file when it starts.
        """
        copied, ended_at = self.copied, job.ended_at if job.state in ENDED else None
        if modified < (job.started_at or job.submitted_at or 0) - CLOCK_SLACK_S:
            return False
        is_rewritten = file.is_rewritten(fd)
        is_late = ended_at is not None and modified > ended_at + LATE_WRITES_S
        if is_late or (is_rewritten and job.is_over and copied.size):
            self._report("later", f"{file.path} was written again later, so the rest is left out.")
            return False
        if not is_rewritten:
            return True
        if copied.size and not copied.rewritten_at:
            copied.rewritten_at = time.time()
        if copied.size and job.listed_at < (copied.rewritten_at or 0.0):
            return False
        if copied.size:
            self._report("truncated", f"{file.path} was truncated, so some output may be missing.")
        file.rewind()
        copied.sizes.pop(file.path, None)
        copied.rewritten_at = None
        return True

    def _read_until_requeue(self, file: LogFile, fd: int) -> tuple[bytes, bool]:
        """The rest of an attempt that is over, unless the next one has truncated the file."""
        if file.is_rewritten(fd):
            return b"", False
        before = file.offset
        data, has_more = file.read(fd, CHUNK_BYTES, whole_lines=False)
        if found := REQUEUED.search(data):
            file.offset = before
            return file.read(fd, found.end(), whole_lines=False)[0], False
        return data, has_more

    def _report(self, key: str, message: str) -> None:
        self.problems.append(Problem(key, message))

    def _append(self, data: bytes, modified: float, *, is_last: bool) -> None:
        """Append to the run's output. Of unwatched output, only the last line is dated."""
        text = data.rstrip(b"\r\n")
        dated_from = 0 if self._is_live else max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
        dated_from = dated_from if is_last else len(data)
        for part, moment in (data[:dated_from], None), (data[dated_from:], modified):
            if part:
                self.copied.size = append_output(self._folder, self.copied.size, part, moment)


def _merged(parts: list[bytes]) -> bytes:
    if len(parts) < 2:
        return b"".join(parts)
    stdout, stderr = map(lines_of, parts)
    return "".join(by_counter(stdout, stderr)).encode(errors="surrogateescape")
