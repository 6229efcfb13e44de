"""Starts a run's supervisor as a process that outlives the terminal."""

import os
import select
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import msgspec

from tuiwatch.core.errors import TuiwatchError, describe
from tuiwatch.core.faults import ignoring
from tuiwatch.core.json_files import read_json, write_json
from tuiwatch.core.locks import Lock
from tuiwatch.core.runs import RunFolder
from tuiwatch.jobs.relay import JobRecord, read_record

if TYPE_CHECKING:  # A dozing supervisor loads this module, but no event loop.
    from tuiwatch.jobs.job_spec import JobSpec

CATCH_UP_S = 15.0
JOURNAL_LAG_S = 2.0
"""How long a supervisor that keeps up with its job's output takes to journal the job's end."""
_CONFIG_FILE = "work.json"
_SPECS_THAT_END_WITH_THEIR_JOB = ("command", "remote")


class SupervisorConfig(msgspec.Struct, frozen=True, kw_only=True):
    """`work.json`: what a supervisor needs to start the job, or to resume following it."""

    work: dict[str, Any]
    """The `JobSpec`, as plain data."""
    notify: str | None = None
    stop_on: tuple[str, ...] = ()


def launch(
    folder: RunFolder,
    lock: Lock,
    spec: "JobSpec",
    *,
    notify: str | None = None,
    stop_on: Sequence[str] = (),
    stdout: int = subprocess.DEVNULL,
) -> None:
    """Hand `spec` and the folder's owner `lock` to a new supervisor."""
    config = SupervisorConfig(work=msgspec.to_builtins(spec), notify=notify, stop_on=tuple(stop_on))
    with lock:
        try:
            write_json(folder.path / _CONFIG_FILE, config)
            _spawn(folder, lock, "run", stdout, spec.inherited_fds)
        except OSError as error:
            raise TuiwatchError(f"Cannot start the run: {describe(error)}.") from error
    for fd in spec.inherited_fds:  # Otherwise a pipe's reader would never see its end.
        os.close(fd)


def launch_and_catch_up(
    folder: RunFolder, lock: Lock, spec: "JobSpec", *, notify: str | None
) -> None:
    """As `launch`, and wait a while for the supervisor to read the output that there is already."""
    caught_up, write_end = os.pipe()
    with open(caught_up, "rb"):
        with open(write_end, "wb"):
            launch(folder, lock, spec, notify=notify, stdout=write_end)
        select.select([caught_up], [], [], CATCH_UP_S)


def revive(folder: RunFolder) -> int | None:
    """Replace a supervisor that died, if the run had one and nobody else has done so.

    Returns a descriptor for the caller to close. It becomes readable once the new supervisor has
    caught up or ended.
    """
    with ignoring(OSError):
        if (folder.path / _CONFIG_FILE).exists() and (lock := Lock.acquire(folder.owner_lock)):
            caught_up, write_end = os.pipe()
            with lock, open(write_end, "wb"):
                _spawn(folder, lock, "resume", write_end)
            return caught_up
    return None


def read_config(folder: RunFolder) -> SupervisorConfig:
    return read_json(folder.path / _CONFIG_FILE, SupervisorConfig)


def ending_ahead_of_journal(folder: RunFolder, after_s: float = JOURNAL_LAG_S) -> JobRecord | None:
    """The record of a job that ended `after_s` ago, if only its output is left to read."""
    record = read_record(folder)
    if not (record and record.ended and time.time() - record.ended > after_s):
        return None
    if folder.may_be_retried():
        return None
    with ignoring(OSError, ValueError):
        if read_config(folder).work["work"] in _SPECS_THAT_END_WITH_THEIR_JOB:
            return record
    return None


def _spawn(folder: RunFolder, lock: Lock, mode: str, stdout: int, fds: Sequence[int] = ()) -> None:
    # -P keeps the user's own `random.py` or `queue.py` off the import path.
    supervisor = [sys.executable, "-P", "-m", "tuiwatch.cli.supervisor"]
    with folder.supervisor_log.open("ab") as log:
        process = subprocess.Popen(
            [*supervisor, mode, str(folder.path), str(lock.fd)],
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=log,
            pass_fds=[lock.fd, *fds],
            start_new_session=True,
        )
    # Reap it, or it would be a zombie for as long as the dashboard stays open.
    threading.Thread(target=process.wait, daemon=True).start()
