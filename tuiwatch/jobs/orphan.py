"""A job whose relay was killed. It has lost its terminal, but it may well run on."""

import os
import signal

import msgspec
import psutil

from tuiwatch.core.bus import Bus
from tuiwatch.core.control import Request
from tuiwatch.core.events import JobStatus, Loading, Notice
from tuiwatch.core.faults import ignoring
from tuiwatch.core.json_files import read_json
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.tasks import background_tasks
from tuiwatch.jobs.attempt_files import (
    ADOPTED_FILE,
)
from tuiwatch.jobs.relay import JobRecord, read_record
from tuiwatch.jobs.signalling import Termination, is_alive, send_signals, until_ended

RELAY_KILLED = "its relay was killed, and took its terminal along"
_START_SLACK_S = 10.0
"""A process whose start time is further than this from the job's has only reused its PID."""


def find_orphan(folder: RunFolder) -> psutil.Process | None:
    """The job's process, if it lives on without its relay."""
    # A run with a clock file has the PID of another machine.
    if folder.has_relay() or folder.remote_marker.exists() or folder.clock.exists():
        return None
    record = read_record(folder)
    return _process_of(record) if record and record.exit_code is None else None


def runs_without_relay(folder: RunFolder) -> bool:
    """Whether the job is alive though no lock shows it: it is an orphan, or was adopted."""
    return find_orphan(folder) is not None or is_adopted_and_alive(folder)


def is_adopted_and_alive(folder: RunFolder) -> bool:
    if not os.path.exists(folder.path / ADOPTED_FILE):
        return False
    from tuiwatch.devices.outside.process import OutsideJob  # Most commands load no devices.

    with ignoring(OSError, ValueError, KeyError):
        record = read_json(folder.path / ADOPTED_FILE, dict)
        return msgspec.convert(record["job"], OutsideJob).is_alive()
    return False


async def follow_orphan(bus: Bus, folder: RunFolder, job: psutil.Process) -> JobStatus:
    """Handle stop and signal requests in the relay's place, until the job ends."""
    message = (
        f"The job's relay was killed, and left it (process {job.pid}) without a terminal. From "
        "then on its prints fail, and its exit code cannot be known."
    )
    bus.publish(Notice(run=folder.id, key="relay", message=message))
    bus.publish(Loading(run=folder.id, read_bytes=0, total_bytes=0))  # All that there is was read.
    earlier_requests = len(folder.control.so_far())
    termination = Termination(lambda: _members(job))

    async def handle_requests() -> None:
        number = 0
        async for request in folder.control.requests():
            number += 1
            if request.action == "stop":
                await termination.run(request.grace_s)
            elif number > earlier_requests:  # The relay passed the earlier signals on.
                _forward(request, job)

    async with background_tasks(handle_requests):
        await until_ended([job])
        await until_ended(termination.processes)
    if termination.processes:
        return JobStatus(run=folder.id, status="cancelled")
    return JobStatus(run=folder.id, status="lost", detail=RELAY_KILLED)


def _process_of(record: JobRecord) -> psutil.Process | None:
    with ignoring(psutil.Error, OSError):
        if record.pid and os.getsid(record.pid) == record.pid:
            process = psutil.Process(record.pid)
            is_same = abs(process.create_time() - record.started) < _START_SLACK_S
            return process if is_same and is_alive(process) else None
    return None


def _members(job: psutil.Process) -> list[psutil.Process]:
    """The processes of the job's session, and their descendants."""
    members: dict[psutil.Process, None] = {}
    for process in psutil.process_iter():
        with ignoring(psutil.Error, OSError):
            if os.getsid(process.pid) == job.pid:
                members |= dict.fromkeys([process, *process.children(recursive=True)])
    return list(members)


def _forward(request: Request, job: psutil.Process) -> None:
    if number := signal.Signals.__members__.get(request.signal or ""):
        is_for_the_leader = number in (signal.SIGUSR1, signal.SIGUSR2)
        send_signals([job] if is_for_the_leader else _members(job), number)
