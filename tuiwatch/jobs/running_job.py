"""Follows a job that runs under a relay: its output, its event files and its use of devices."""

import functools
import time
from collections.abc import Awaitable, Callable, Sequence

import anyio
from msgspec.structs import replace

from tuiwatch.core.bus import Bus
from tuiwatch.core.events import JobStatus, Loading
from tuiwatch.core.tasks import background_tasks
from tuiwatch.devices.event_files import EventFiles
from tuiwatch.devices.job_logs import JobLogs
from tuiwatch.devices.usage import record_usage
from tuiwatch.jobs.attempt_files import EVENT_FILES_LIST
from tuiwatch.jobs.handle import RunHandle
from tuiwatch.jobs.orphan import RELAY_KILLED, find_orphan, follow_orphan
from tuiwatch.jobs.relay import final_status, gap_notices, last_sign_of_life, running_status
from tuiwatch.jobs.transcript import Transcript

POLL_S = 0.5
OUTPUT_WAIT_S = 1.0
"""How long after a job's exit its status is held back, while a child keeps the output open."""
FLOOD_BYTES_PER_S = 2e6
FLOOD_SLEEP_FACTOR = 4
"""A job that prints that fast needs the cores, so we sleep this many times as long as we read."""


async def follow_job(
    bus: Bus,
    handle: RunHandle,
    read_its_output: Callable[[], Awaitable[JobStatus]],
    *,
    argv: Sequence[str],
    cwd: str | None,
    devices: tuple[str, ...],
    tpu_address: str | None,
) -> JobStatus:
    """Publish a local job's events until its output ends, and return how it ended."""
    folder, record = handle.folder, handle.record()
    if record is None or record.pid is None:
        return await read_its_output()
    run, root = folder.id, record.relay_pid
    bus.publish(running_status(folder, record, devices))
    files = EventFiles(
        run,
        JobLogs([record.pid], since=record.started, cwd=cwd, argv=argv),
        since=record.started,
        list_file=folder.path / EVENT_FILES_LIST,
        earlier_lists=[each.path / EVENT_FILES_LIST for each in folder.earlier_attempts()],
    )
    usage = functools.partial(
        record_usage, bus, run, root, leased=devices, cwd=cwd, tpu_address=tpu_address
    )
    watchers = [usage, functools.partial(files.follow, bus, root)]
    was_alive = folder.has_relay()
    last_active_at = last_sign_of_life(folder)
    async with background_tasks(*(watchers if was_alive else ())):
        status = await read_its_output()
        if orphan := find_orphan(folder):
            status = await follow_orphan(bus, folder, orphan)
        elif status.status == "lost" and was_alive:
            status = replace(status, detail=RELAY_KILLED)
        elif status.status == "lost":
            status = replace(status, time=last_active_at)
    await files.finish(bus)
    return status


async def read_output(
    bus: Bus,
    handle: RunHandle,
    *,
    patterns: Sequence[str],
    parse: bool,
    is_retry: bool,
    ends_the_run: bool,
) -> JobStatus:
    """Publish the events of the job's output until its relay ends, and return how the job ended.

    `Command` describes the options.
    """
    folder = handle.folder
    transcript = Transcript(folder, patterns=patterns, parse=parse, is_new=is_retry)
    status = None
    reported_gap = reported_caught_up = False
    wait_s = POLL_S / 10  # Short at first, so that a short job's end is seen quickly.
    while True:
        # Check the relay before reading, so that the last read gets all of its output.
        has_relay, record = handle.may_have_relay(), handle.record()
        await _catch_up(bus, transcript)
        if not has_relay:
            break
        if record and record.lost_bytes and not reported_gap:
            reported_gap = True
            bus.publish(*gap_notices(folder, record))
        outlives_job = record and record.ended and time.time() - record.ended > OUTPUT_WAIT_S
        if outlives_job and ends_the_run and not (status or folder.may_be_retried()):
            bus.publish(status := final_status(folder, record))
        if not reported_caught_up:
            reported_caught_up = True
            size = transcript.size
            bus.publish(Loading(run=folder.id, read_bytes=size, total_bytes=size))
        await anyio.sleep(wait_s)
        wait_s = min(wait_s * 1.05, POLL_S)
    bus.publish(*transcript.close(), *gap_notices(folder, record))
    return status or final_status(folder, record)


async def _catch_up(bus: Bus, transcript: Transcript) -> None:
    polled_at = time.monotonic()
    await bus.send(transcript.poll())
    goal = transcript.size  # A job that prints flat out must not keep us here for ever.
    while transcript.offset < min(goal, transcript.size):
        size, before, polled_at = transcript.size, polled_at, time.monotonic()
        await bus.send(transcript.poll())
        if transcript.size - size > FLOOD_BYTES_PER_S * (polled_at - before):
            await anyio.sleep(FLOOD_SLEEP_FACTOR * (time.monotonic() - polled_at))
