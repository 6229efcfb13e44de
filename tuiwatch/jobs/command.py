"""The job of `tuiwatch run`: a command under the relay, with its output read for metrics.

The readers take most of a supervisor's start-up time. They are imported with `running_job.py`, once
the job has started, so that its GPUs do not stand idle meanwhile.
"""

import functools
import os
from collections.abc import Awaitable, Callable, Sequence

from msgspec.structs import replace

from tuiwatch.core.bus import Bus
from tuiwatch.core.events import JobStatus
from tuiwatch.core.runs import RunFolder
from tuiwatch.jobs.code.recording import recording_code
from tuiwatch.jobs.handle import RunHandle
from tuiwatch.jobs.job_spec import JobSpec
from tuiwatch.jobs.leases import Lease
from tuiwatch.jobs.relay import final_status, read_record
from tuiwatch.jobs.relay_start import PTY_SIZE, start_relay
from tuiwatch.jobs.retries import lost_retries_notices, run_with_retries
from tuiwatch.jobs.tickets import HeldTicket
from tuiwatch.jobs.waiting import wait_for_turn
from tuiwatch.jobs.waits import GpuCandidate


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

    @property
    def runs_under_a_relay(self) -> bool:
        return True

    def recorded_ending(self, folder: RunFolder) -> JobStatus | None:
        record = read_record(folder)
        return final_status(folder, record) if record and record.ended else None

    def tpu_server(self) -> str | None:
        return self.tpu_address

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
            return await command._start_and_follow(bus, folder, lease)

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

    async def _start_and_follow(self, bus: Bus, folder: RunFolder, lease: Lease) -> JobStatus:
        with RunHandle(folder) as handle:
            handle.make_relay_files()
            async with recording_code(bus.publish, folder, self.argv, self.cwd) as recording:
                await self._start(folder, lease)
                # `run --detach` returns at the `running` status, and the code may then be edited.
                await recording.wait()
                return await self.follow(bus, handle, lease.devices)

    async def _start(self, folder: RunFolder, lease: Lease) -> None:
        await start_relay(
            folder,
            self.argv,
            cwd=self.cwd,
            env=lease.env,
            size=self.size,
            stdin=self.stdin_fd,
            pass_fds=self.argument_fds,
            hold=lease.fds,
        )
        if not self.retries:
            # From here on only the relay holds it, so it ends with the job.
            lease.release()
        for fd in self.inherited_fds:
            os.close(fd)

    async def resume(self, bus: Bus, folder: RunFolder) -> JobStatus:
        if read_record(folder) is None:
            # Its environment was never recorded, so it cannot be started as it was meant to be.
            detail = "its supervisor was killed while it was queued, so it never started"
            return JobStatus(run=folder.id, status="lost", detail=detail)
        bus.publish(*lost_retries_notices(folder, self.retries, self.retry_args))
        with RunHandle(folder) as handle:
            return await self.follow(bus, handle)

    async def follow(self, bus: Bus, handle: RunHandle, devices: tuple[str, ...] = ()) -> JobStatus:
        """Publish a started job's events until its output ends. `devices` are its leases."""
        from tuiwatch.jobs.running_job import follow_job

        return await follow_job(
            bus,
            handle,
            functools.partial(self.read_output, bus, handle),
            argv=self.argv,
            cwd=self.cwd,
            devices=devices,
            tpu_address=self.tpu_address,
        )

    async def read_output(self, bus: Bus, handle: RunHandle) -> JobStatus:
        """Publish the events of the run's output, for as long as its relay's lock is held."""
        from tuiwatch.jobs.running_job import read_output

        return await read_output(
            bus,
            handle,
            patterns=self.patterns,
            parse=self.parse,
            is_retry=self.is_retry,
            ends_the_run=self.ends_the_run,
        )
