"""`--retries`: starts a job again after a failure, within the same run."""

import functools
import itertools
import re
import shlex
import time
from collections.abc import Awaitable, Callable, Sequence

import anyio
from msgspec.structs import replace

from tuiwatch.core.backoff import backoff
from tuiwatch.core.bus import Bus
from tuiwatch.core.control import POLL_S, Control, Request
from tuiwatch.core.ending import reserve_ending
from tuiwatch.core.errors import describe
from tuiwatch.core.events import AttemptStarted, JobStatus, Notice
from tuiwatch.core.faults import ignoring
from tuiwatch.core.journal_search import find_events
from tuiwatch.core.locks import Lock
from tuiwatch.core.masking import mask_command
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.tasks import background_tasks
from tuiwatch.core.units import format_local
from tuiwatch.jobs.attempts import set_attempt_aside, with_arguments_once
from tuiwatch.jobs.leftovers import end_leftovers
from tuiwatch.jobs.relay import JobRecord, read_record
from tuiwatch.state.phases import status_text

FIRST_WAIT_S, LONGEST_WAIT_S = 2.0, 300.0
RETRIED_ALERT = "stalled"
"""A job that was stopped for any other alert would only raise it again."""
_LEFTOVERS = "retry"
"""Marks the request that ends what a failed attempt has left running."""
_LEFTOVERS_WAIT_S = 1.0
_ERROR = re.compile(r"(?i)error|exception|fault")

Attempt = Callable[[Sequence[str], int], Awaitable[JobStatus]]
"""Runs the job with these arguments, as the retry of this number. The first attempt is 0."""


async def run_with_retries(
    bus: Bus,
    folder: RunFolder,
    attempt: Attempt,
    argv: Sequence[str],
    *,
    retries: int,
    retry_args: Sequence[str],
    release: Callable[[], None] = lambda: None,
) -> JobStatus:
    """How the last attempt ended. `release` is called once a job has ended and none will follow.

    No earlier attempt gets a finished status, so whatever waits for the run goes on waiting.
    """
    retry_argv = with_arguments_once(argv, retry_args)
    waits = backoff(FIRST_WAIT_S, LONGEST_WAIT_S, jitter=0)
    for number in range(retries):
        with _hold_retry_lock(folder) as lock:
            watch = functools.partial(_act_on_exit, folder, lock, release)
            async with background_tasks(watch):
                status = await attempt(retry_argv if number else argv, number)
            if not _deserves_retry(folder, read_record(folder)):
                return status
            retry = f"retry {number + 1} of {retries}"
            if ending := await _prepare_retry(bus, folder, status, retry, next(waits)):
                return ending
            bus.publish(AttemptStarted(run=folder.id, command=retry_argv, is_retry=True))
    return await attempt(retry_argv if retries else argv, retries)


def retries_so_far(folder: RunFolder) -> list[AttemptStarted]:
    """The retries since the user last started or continued the run, oldest first."""
    attempts = (
        e for e in find_events(folder, AttemptStarted)[::-1] if isinstance(e, AttemptStarted)
    )
    return list(itertools.takewhile(lambda attempt: attempt.is_retry, attempts))[::-1]


def lost_retries_notices(
    folder: RunFolder, retries: int, retry_args: Sequence[str]
) -> list[Notice]:
    """For a revived supervisor: a notice that it cannot retry the job, if a retry may be due."""
    record = read_record(folder)
    needs_none = record and record.ended and not _deserves_retry(folder, record)
    if needs_none or not retries or len(retries_so_far(folder)) >= retries:
        return []
    more = f" -- {shlex.join(mask_command(retry_args))}" if retry_args else ""
    message = (
        "The job gets no more retries: its supervisor was killed, and the job's environment is "
        f"never stored. If it fails, retry it with: tuiwatch rerun --continue {folder.id}{more}"
    )
    return [Notice(run=folder.id, key="retries", message=message)]


def _hold_retry_lock(folder: RunFolder) -> Lock:
    with ignoring(OSError):  # The job starts all the same.
        return Lock.acquire(folder.retry_lock) or Lock(-1)
    return Lock(-1)


def _deserves_retry(folder: RunFolder, record: JobRecord | None) -> bool:
    """Whether the attempt failed or stalled. False if it never started, or has no exit code."""
    if record is None or record.pid is None or record.exit_code is None:
        return False
    causes = {request.by for request in folder.control.so_far() if request.ends}
    is_failure = record.stopped or record.exit_code != 0
    return is_failure and causes <= {RETRIED_ALERT, _LEFTOVERS}


async def _act_on_exit(folder: RunFolder, lock: Lock, release: Callable[[], None]) -> None:
    """Once the job exits, free its GPUs if no retry follows, and else stop its children.

    An attempt lasts for as long as a child keeps its output open, which may be for ever.
    """
    while not ((record := read_record(folder)) and record.ended):
        await anyio.sleep(2 * POLL_S)
    if not _deserves_retry(folder, record):
        lock.release()
        release()
        return
    await anyio.sleep(_LEFTOVERS_WAIT_S)
    if not record.stopped:  # A rank may hang on for ever.
        with ignoring(OSError):
            folder.control.send(Request(action="stop", by=_LEFTOVERS))


async def _prepare_retry(
    bus: Bus, folder: RunFolder, ended: JobStatus, retry: str, wait_s: float
) -> JobStatus | None:
    """Wait, then clear the folder. Returns the run's ending if the retry is called off."""
    number, due = len(folder.earlier_attempts()) + 1, time.time() + wait_s
    how = ended.detail if ended.stopped_by else status_text(ended).removeprefix("job ")
    errors = [line.strip() for line in ended.last_lines if _ERROR.search(line)]
    last_line = f": {errors[-1]}" if errors else "."
    bus.publish(
        Notice(
            run=folder.id,
            key=f"attempt {number}",
            message=f"Attempt {number} ended ({how}){last_line}",
        ),
        JobStatus(
            run=folder.id,
            status="queued",
            detail=f"{retry} at {format_local(due, time.time())}",
            last_attempt=ended,
        ),
    )
    cancelled = JobStatus(run=folder.id, status="cancelled", exit_code=ended.exit_code)
    await end_leftovers(folder)
    with anyio.move_on_after(due - time.time()):
        while not (folder.is_deleted() or _has_users_stop(folder.control)):
            await anyio.sleep(POLL_S)
        return replace(cancelled, time=time.time())
    try:
        earlier = set_attempt_aside(folder)
    except OSError as error:
        message = f"The job could not be retried: {describe(error)}."
        bus.publish(Notice(run=folder.id, key="retries", level="error", message=message))
        return replace(ended, time=time.time())
    reserve_ending(folder)
    if _has_users_stop(earlier.control):  # It came at the last moment.
        folder.control.send(Request(action="stop"))
    return None


def _has_users_stop(control: Control) -> bool:
    return any(request.ends and request.by is None for request in control.so_far())
