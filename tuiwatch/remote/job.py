"""The work of `tuiwatch run --ssh`."""

import functools
from typing import Any

from tuiwatch.core.bus import Bus
from tuiwatch.core.events import JobStatus
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.tasks import beside
from tuiwatch.jobs.command import Command
from tuiwatch.jobs.work import Work
from tuiwatch.remote.mirror import Mirror
from tuiwatch.remote.ssh import Ssh
from tuiwatch.remote.usage import record_remote_usage


class RemoteCommand(Work, frozen=True, kw_only=True, tag="remote"):
    ssh: Ssh
    command: Command
    """Its `cwd` is on the host."""

    def recorded_ending(self, folder: RunFolder) -> JobStatus | None:
        return self.command.recorded_ending(folder)

    async def run(self, bus: Bus, folder: RunFolder) -> JobStatus:
        command = self.command
        spec = {"command": command.argv, "cwd": command.cwd, "size": command.size}
        return await self._follow(bus, folder, spec)

    async def resume(self, bus: Bus, folder: RunFolder) -> JobStatus:
        # Unlike a local job, it needs none of the user's environment, so it can still start.
        return await (
            self._follow(bus, folder, None) if folder.output.exists() else self.run(bus, folder)
        )

    async def _follow(self, bus: Bus, folder: RunFolder, spec: dict[str, Any] | None) -> JobStatus:
        usage = functools.partial(
            record_remote_usage, bus, folder.id, lambda: self.ssh, every_gpu=False
        )
        async with beside(usage):
            status = await Mirror(bus, folder, lambda: self.ssh, folder.id, spec).follow(
                self.command
            )
        folder.elsewhere.unlink(missing_ok=True)
        return status
