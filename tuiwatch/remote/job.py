"""The job of `tuiwatch run --ssh`: a command on another host, mirrored here."""

import functools

import anyio
from msgspec.structs import replace

from tuiwatch.core.bus import Bus
from tuiwatch.core.events import JobStatus
from tuiwatch.core.observation import Observation, Subject
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.tasks import background_tasks
from tuiwatch.jobs.command import Command
from tuiwatch.jobs.job_spec import JobSpec
from tuiwatch.jobs.relay import read_record
from tuiwatch.jobs.retries import retries_so_far
from tuiwatch.jobs.waiting import wait_for_turn
from tuiwatch.remote.host import HostSource
from tuiwatch.remote.mirror import Mirror
from tuiwatch.remote.ssh import Ssh
from tuiwatch.remote.usage import record_remote_usage

POLL_S = 1.0
ABANDON_S = 60.0
"""How long a run whose folder here was deleted waits for a host that cannot be reached."""


class RemoteCommand(JobSpec, frozen=True, kw_only=True, tag="remote"):
    ssh: Ssh
    command: Command
    """Its `cwd` is on the host."""

    @property
    def runs_under_a_relay(self) -> bool:
        return True

    def recorded_ending(self, folder: RunFolder) -> JobStatus | None:
        return self.command.recorded_ending(folder)

    async def observe(self, subject: Subject, remote_command: str | None = None) -> Observation:
        record = read_record(RunFolder.of(subject.run))
        async with HostSource(self.ssh, remote_command).connected() as host:
            return await host.observe(replace(subject, pid=record.relay_pid if record else None))

    async def run(self, bus: Bus, folder: RunFolder) -> JobStatus:
        if not _may_have_started(folder):
            turn = await wait_for_turn(bus, folder, after=self.command.after)
            if isinstance(turn, JobStatus):
                return turn
        attempt = functools.partial(self._attempt, bus, folder)
        return await self.command.with_retries(bus, folder, attempt)

    async def _attempt(self, bus: Bus, folder: RunFolder, command: Command) -> JobStatus:
        spec = {"command": command.argv, "cwd": command.cwd, "size": command.size}
        earlier = len(folder.earlier_attempts())
        remote_folder = f"{folder.id}.{earlier + 1}" if earlier else folder.id
        mirror = Mirror(bus, folder, lambda: self.ssh, remote_folder, spec)
        usage = functools.partial(
            record_remote_usage, bus, folder.id, lambda: self.ssh, every_gpu=False
        )

        async def give_up_when_abandoned() -> None:
            await _until_abandoned(mirror, folder)
            following.cancel()

        detail = f"its folder here was deleted, and {self.ssh.host} cannot be reached"
        status = JobStatus(run=folder.id, status="unknown", detail=detail)
        with anyio.CancelScope() as following:
            async with background_tasks(usage, give_up_when_abandoned):
                status = await mirror.follow(command)
        folder.remote_marker.unlink(missing_ok=True)
        return status

    async def resume(self, bus: Bus, folder: RunFolder) -> JobStatus:
        if self.command.after and not _may_have_started(folder):
            # It counted as ended while it had no supervisor, so `stop` may have passed over it.
            return await self.command.resume(bus, folder)
        # Unlike a local job, it needs none of the user's environment, so it can still start.
        done = retries_so_far(folder)
        argv = done[-1].command if done else self.command.argv
        command = replace(self.command, argv=argv, retries=max(self.command.retries - len(done), 0))
        return await replace(self, command=command).run(bus, folder)


def _may_have_started(folder: RunFolder) -> bool:
    return folder.remote_marker.exists() or read_record(folder) is not None


async def _until_abandoned(mirror: Mirror, folder: RunFolder) -> None:
    needed_at = anyio.current_time()
    while anyio.current_time() - needed_at < ABANDON_S:
        await anyio.sleep(POLL_S)
        if mirror.is_connected or not folder.is_deleted():
            needed_at = anyio.current_time()
