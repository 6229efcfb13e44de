"""The job of `tuiwatch run`: a command under the relay, with its output read for metrics."""

import functools
import os
import time
from collections.abc import Awaitable, Callable, Sequence

import anyio
from msgspec.structs import replace

from tuiwatch.core.bus import Bus
from tuiwatch.core.events import JobStatus, Loading
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.tasks import background_tasks
from tuiwatch.devices.event_files import EventFiles
from tuiwatch.devices.job_logs import JobLogs
from tuiwatch.devices.usage import record_usage
from tuiwatch.jobs.attempts import EVENT_FILES_LIST
from tuiwatch.jobs.code.recording import recording_code
from tuiwatch.jobs.handle import RunHandle
from tuiwatch.jobs.job_spec import JobSpec
from tuiwatch.jobs.leases import Lease
from tuiwatch.jobs.orphan import RELAY_KILLED, find_orphan, follow_orphan
from tuiwatch.jobs.relay import final_status, gap_notices, last_sign_of_life, read_record
from tuiwatch.jobs.relay_start import PTY_SIZE, start_relay
from tuiwatch.jobs.retries import lost_retries_notices, run_with_retries
from tuiwatch.jobs.tickets import HeldTicket
from tuiwatch.jobs.transcript import Transcript
from tuiwatch.jobs.waiting import wait_for_turn
from tuiwatch.jobs.waits import GpuCandidate

POLL_S = 0.5
OUTPUT_WAIT_S = 1.0
"""How long after a job's exit its status is held back, while a child keeps the output open."""
FLOOD_BYTES_PER_S = 2e6
FLOOD_SLEEP_FACTOR = 4
"""A job that prints that fast needs the cores, so we sleep this many times as long as we read."""


class Command(JobSpec, frozen=True, kw_only=True, tag="command"):
    argv: tuple[str, ...]
    cwd: str | None = None
    patterns: tuple[str, ...] = ()
    parse: bool = True
    size: tuple[int, int] = PTY_SIZE
    gpus: int = 0
    gpu_memory_bytes: int | None = None
    """Its share of each of its GPUs. None for whole GPUs."""
    gpu_candidates: tuple[GpuCandidate, ...] = ()
    """The GPUs that it could get. With them it can queue while it dozes."""
    held_ticket: HeldTicket | None = None
    """Its place in the queue, if it took one while it dozed."""
    after: tuple[str, ...] = ()
    """The ids of the runs that must succeed before it starts."""
    retries: int = 0
    """How often it may still be started again."""
    retry_args: tuple[str, ...] = ()
    is_retry: bool = False
    """Whether this supervisor has just begun the attempt, so that none of its output is known."""
    tpu_address: str | None = None
    argument_fds: tuple[int, ...] = ()
    """The descriptors that `argv` names, as with a shell's `<(...)`."""
    stdin_fd: int | None = None
    ends_the_run: bool = True
    """False if the run goes on after the command, so that its exit is not announced."""

    @property
    def inherited_fds(self) -> tuple[int, ...]:
        return self.argument_fds if self.stdin_fd is None else (*self.argument_fds, self.stdin_fd)

    def recorded_ending(self, folder: RunFolder) -> JobStatus | None:
        record = read_record(folder)
        return final_status(folder, record) if record and record.ended else None

    async def run(self, bus: Bus, folder: RunFolder) -> JobStatus:
        wait = functools.partial(
            wait_for_turn, bus, folder, gpus=self.gpus, memory_bytes=self.gpu_memory_bytes
        )
        lease = Lease()

        async def attempt(command: Command) -> JobStatus:
            nonlocal lease
            if not command.is_retry or await lease.has_lost_a_gpu():
                lease.release()
                is_first = not command.is_retry
                turn = await (wait(after=self.after, held=self.held_ticket) if is_first else wait())
                if isinstance(turn, JobStatus):
                    return turn
                lease = turn
            return await self._attempt(bus, folder, lease, command)

        try:
            return await self.with_retries(bus, folder, attempt, lambda: lease.release())
        finally:
            lease.release()

    async def with_retries(
        self,
        bus: Bus,
        folder: RunFolder,
        attempt: Callable[["Command"], Awaitable[JobStatus]],
        release: Callable[[], None] = lambda: None,
    ) -> JobStatus:
        """Call `attempt` with this command, and then with that of each retry that is needed."""

        def nth(argv: Sequence[str], number: int) -> Awaitable[JobStatus]:
            left = self.retries - number
            return attempt(replace(self, argv=tuple(argv), retries=left, is_retry=number > 0))

        return await run_with_retries(
            bus,
            folder,
            nth,
            self.argv,
            retries=self.retries,
            retry_args=self.retry_args,
            release=release,
        )

    @staticmethod
    async def _attempt(bus: Bus, folder: RunFolder, lease: Lease, command: "Command") -> JobStatus:
        async with recording_code(bus.publish, folder, command.argv, command.cwd) as recording:
            await start_relay(
                folder,
                command.argv,
                cwd=command.cwd,
                env=lease.env,
                size=command.size,
                stdin=command.stdin_fd,
                pass_fds=command.argument_fds,
                hold=lease.fds,
            )
            if not command.retries:
                # From here on only the relay holds it, so it ends with the job.
                lease.release()
            for fd in command.inherited_fds:
                os.close(fd)
            # `run --detach` returns at the `running` status, and the user may then edit the code.
            await recording.wait()
            return await command.follow(bus, folder, lease.devices)

    async def resume(self, bus: Bus, folder: RunFolder) -> JobStatus:
        if read_record(folder) is None:
            # Its environment was never recorded, so it cannot be started as it was meant to be.
            detail = "its supervisor was killed while it was queued, so it never started"
            return JobStatus(run=folder.id, status="lost", detail=detail)
        bus.publish(*lost_retries_notices(folder, self.retries, self.retry_args))
        return await self.follow(bus, folder)

    async def follow(self, bus: Bus, folder: RunFolder, devices: tuple[str, ...] = ()) -> JobStatus:
        """Publish a started job's events until its output ends. `devices` are its leases."""
        record = read_record(folder)
        if record is None or record.pid is None:
            return await self.read_output(bus, folder)
        run, root = folder.id, record.relay_pid
        bus.publish(
            JobStatus(run=run, time=record.started, status="running", pid=root, devices=devices)
        )
        files = EventFiles(
            run,
            JobLogs([record.pid], since=record.started, cwd=self.cwd, argv=self.argv),
            since=record.started,
            list_file=folder.path / EVENT_FILES_LIST,
            earlier_lists=[each.path / EVENT_FILES_LIST for each in folder.earlier_attempts()],
        )
        usage = functools.partial(
            record_usage, bus, run, root, leased=devices, cwd=self.cwd, tpu_address=self.tpu_address
        )
        watchers = [usage, functools.partial(files.follow, bus, root)]
        was_alive = folder.has_relay()
        last_active_at = last_sign_of_life(folder)
        async with background_tasks(*(watchers if was_alive else ())):
            status = await self.read_output(bus, folder)
            if orphan := find_orphan(folder):
                status = await follow_orphan(bus, folder, orphan)
            elif status.status == "lost" and was_alive:
                status = replace(status, detail=RELAY_KILLED)
            elif status.status == "lost":
                status = replace(status, time=last_active_at)
        await files.finish(bus)
        return status

    async def read_output(self, bus: Bus, folder: RunFolder) -> JobStatus:
        """Publish the events of the folder's output, for as long as its relay's lock is held."""
        with RunHandle(folder) as handle:
            return await self._read_output(bus, folder, handle)

    async def _read_output(self, bus: Bus, folder: RunFolder, handle: RunHandle) -> JobStatus:
        transcript = Transcript(
            folder, patterns=self.patterns, parse=self.parse, is_new=self.is_retry
        )
        status = None
        reported_gap = reported_caught_up = False
        wait_s = POLL_S / 10  # Short at first, so that a short job's end is seen quickly.
        while True:
            # Check the relay before reading, so that the last read gets all of its output.
            relaying = handle.may_have_relay()
            record = handle.record()
            await self._catch_up(bus, transcript)
            if not relaying:
                break
            if record and record.lost_bytes and not reported_gap:
                reported_gap = True
                bus.publish(*gap_notices(folder, record))
            output_outlives_job = (
                record and record.ended and time.time() - record.ended > OUTPUT_WAIT_S
            )
            if (
                output_outlives_job
                and self.ends_the_run
                and not (status or folder.may_be_retried())
            ):
                bus.publish(status := final_status(folder, record))
            if not reported_caught_up:
                reported_caught_up = True
                size = transcript.size
                bus.publish(Loading(run=folder.id, read_bytes=size, total_bytes=size))
            await anyio.sleep(wait_s)
            wait_s = min(wait_s * 1.05, POLL_S)
        bus.publish(*transcript.close(), *gap_notices(folder, record))
        return status or final_status(folder, record)

    @staticmethod
    async def _catch_up(bus: Bus, transcript: Transcript) -> None:
        polled_at = time.monotonic()
        await bus.send(transcript.poll())
        goal = transcript.size  # A job that prints flat out must not keep us here for ever.
        while transcript.offset < min(goal, transcript.size):
            size, before, polled_at = transcript.size, polled_at, time.monotonic()
            await bus.send(transcript.poll())
            if transcript.size - size > FLOOD_BYTES_PER_S * (polled_at - before):
                await anyio.sleep(FLOOD_SLEEP_FACTOR * (time.monotonic() - polled_at))
