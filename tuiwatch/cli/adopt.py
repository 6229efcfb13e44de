"""Make a lasting run, with alerts, of a job that is already running. The job is not touched.

It prints the run's id and returns. A rank or a worker stands for its launcher, with all the ranks.
"""

import argparse
import contextlib
import shlex
import time
from collections.abc import Iterator

import psutil
from msgspec.structs import replace

from tuiwatch.cli.printing import say
from tuiwatch.cli.run import add_job_flags
from tuiwatch.cli.sources import local_devices
from tuiwatch.cli.start import record_flags
from tuiwatch.core.environment import private_folder
from tuiwatch.core.errors import TuiwatchError, UsageError, describe
from tuiwatch.core.events import JobStatus, Notice
from tuiwatch.core.journal_search import find_events
from tuiwatch.core.locks import Lock
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.settings import load_settings
from tuiwatch.core.text import one_line
from tuiwatch.devices.outside import adoptions
from tuiwatch.devices.outside.places import find_places
from tuiwatch.devices.outside.process import (
    JOB_ID,
    OutsideJob,
    id_of,
    is_interactive_shell,
    launcher_of,
    process_of_thread,
    run_logged_by,
)
from tuiwatch.devices.outside.publisher import identity_of
from tuiwatch.devices.processes import is_own
from tuiwatch.jobs.adopted import Adopted, begin_copy
from tuiwatch.jobs.detach import launch_and_catch_up
from tuiwatch.readers.console import check_patterns

_FIND_HINT = "`tuiwatch status` and `pgrep -af python` list jobs."
_LOCK_WAIT_S = 10.0


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "pid", metavar="PID", help="the job's process, or the pid-... id that status gives it"
    )
    add_job_flags(parser)


def main(arguments: argparse.Namespace) -> int:
    if arguments.ssh:
        command = shlex.join(["ssh", arguments.ssh[0], "tuiwatch", "adopt", arguments.pid])
        raise UsageError("A job is adopted on its own machine.", hint=f"Try: {command}")
    check_patterns(arguments.pattern)
    local_devices(arguments)  # It refuses a bad --tpu-address.
    notify = arguments.notify or load_settings().notify
    with _one_adoption_at_a_time():
        job = _job_to_adopt(arguments.pid)
        folder, lock = _create_run(arguments, job)
    spec = Adopted(
        job=job,
        patterns=tuple(arguments.pattern),
        parse=not arguments.no_parse,
        tpu_address=arguments.tpu_address,
    )
    try:
        launch_and_catch_up(folder, lock, spec, notify=notify)
    except TuiwatchError:
        folder.remove()
        raise
    if not (folder.is_live() or find_events(folder, JobStatus)):
        raise TuiwatchError(f"The run did not start. See {folder.supervisor_log}.")
    name = arguments.name or identity_of(job).name
    say(f"Adopted process {job.pid} as {name}. To watch it: tuiwatch open {folder.id}")
    for notice in find_events(folder, Notice):
        if isinstance(notice, Notice) and notice.level in ("warn", "error"):
            say(f"tuiwatch: {notice.message}")
    print(folder.id)
    return 0


def _create_run(arguments: argparse.Namespace, job: OutsideJob) -> tuple[RunFolder, Lock]:
    found, places = identity_of(job), find_places(job)
    name = arguments.name or found.name
    folder, lock = RunFolder.create(
        replace(found, name=name, named=bool(arguments.name), kind=arguments.kind, supervised=True)
    )
    try:
        begin_copy(folder, job, places)
        adoptions.record_adoption(job.id, folder.id)
        record_flags(arguments, folder)
    except OSError:
        lock.release()
        folder.remove()
        raise
    return folder, lock


@contextlib.contextmanager
def _one_adoption_at_a_time() -> Iterator[None]:
    deadline = time.monotonic() + _LOCK_WAIT_S
    try:
        while (lock := Lock.acquire(private_folder(adoptions.FOLDER) / "lock")) is None:
            if time.monotonic() > deadline:
                raise TuiwatchError("Another `tuiwatch adopt` has not finished yet.")
        with lock:
            yield
    except OSError as error:
        raise TuiwatchError(f"Cannot adopt the job: {describe(error)}.") from error


def _job_to_adopt(given: str) -> OutsideJob:
    named = JOB_ID.fullmatch(given)
    digits = named[1] if named else given
    if not (digits.isascii() and digits.isdecimal() and len(digits) <= 10 and int(digits)):
        raise UsageError(f"{given!r} is not a PID.", hint=_FIND_HINT)
    pid = int(digits)
    try:
        process = psutil.Process(process_of_thread(pid))
        if process.status() == psutil.STATUS_ZOMBIE or (named and id_of(process) != given):
            raise TuiwatchError(
                f"The job {given} has ended." if named else f"Process {pid} has ended."
            )
        if not is_own(process):
            message = f"Process {pid} belongs to {process.username()}."
            raise TuiwatchError(one_line(message), hint="You can adopt only your own jobs.")
        root = launcher_of(process)
        _refuse_if_it_has_a_run(process, root)
        _refuse_if_it_is_no_job(root)
        return OutsideJob.of(root)
    except (psutil.NoSuchProcess, OverflowError) as error:
        raise TuiwatchError(f"There is no process {pid}.", hint=_FIND_HINT) from error
    except psutil.AccessDenied as error:
        raise TuiwatchError(f"The system does not let you look at process {pid}.") from error


def _refuse_if_it_has_a_run(process: psutil.Process, root: psutil.Process) -> None:
    if run := adoptions.adopted_run_around(process):
        hint = f"To watch it: tuiwatch open {run}"
        raise TuiwatchError(f"Process {process.pid} has been adopted already.", hint=hint)
    if run := run_logged_by(process):
        hint = "" if RunFolder.of(run).is_deleted() else f"To watch it: tuiwatch open {run}"
        message = f"Process {process.pid} is part of a run of tuiwatch already."
        raise TuiwatchError(message, hint=one_line(hint))
    for child in root.children(recursive=True):
        if run := adoptions.adopted_run(id_of(child) or ""):
            message = f"Process {child.pid}, which is part of this job, has been adopted already."
            raise TuiwatchError(message, hint=f"To give it up: tuiwatch rm --force {run}")


def _refuse_if_it_is_no_job(root: psutil.Process) -> None:
    if is_interactive_shell(root):
        children = (str(c.pid) for c in root.children() if c.pid != psutil.Process().pid)
        hint = f"It is running: {running}." if (running := ", ".join(children)) else _FIND_HINT
        raise TuiwatchError(f"Process {root.pid} is a shell, and not a job.", hint=hint)
    if not root.cmdline():
        raise TuiwatchError(f"Process {root.pid} has no command, so it is not a job.")
