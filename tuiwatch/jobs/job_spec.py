"""The base class of everything that a supervisor can run."""

import msgspec

from tuiwatch.core.bus import Bus
from tuiwatch.core.ending import read_ending
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import JobStatus
from tuiwatch.core.observation import Observation, Subject
from tuiwatch.core.runs import RunFolder


class CannotResumeError(TuiwatchError):
    """The job is still running on another machine, but this supervisor cannot follow it."""


class JobSpec(msgspec.Struct, frozen=True, kw_only=True, tag_field="work"):
    """A command, a sweep, a benchmark: its fields are plain data, kept in `work.json`.

    A subclass's `tag` is its name there, and in `cli/supervising.py`.
    """

    @property
    def inherited_fds(self) -> tuple[int, ...]:
        """The command line's descriptors that the first supervisor is to take over."""
        return ()

    @property
    def runs_under_a_relay(self) -> bool:
        """Whether the run's folder gets a relay's files, or a copy of them."""
        return False

    def is_running_by_itself(self) -> bool:
        """Whether the job is alive, if it is one that never had a relay."""
        return False

    def recorded_ending(self, folder: RunFolder) -> JobStatus | None:
        """How the run ended, if that is its job's exit and the relay has recorded it."""
        return None

    def tpu_server(self) -> str | None:
        """The address of the job's TPU metric server, if the user gave one."""
        return None

    async def observe(self, subject: Subject) -> Observation:
        """Sample the running job's processes. Raises TuiwatchError."""
        from tuiwatch.jobs.observing import observe  # Most jobs never need it.

        return await observe(subject, self.tpu_server())

    async def run(self, bus: Bus, folder: RunFolder) -> JobStatus:
        """Run the job, publishing as the run `folder.id`, and return how it ended."""
        raise NotImplementedError

    async def resume(self, bus: Bus, folder: RunFolder) -> JobStatus:
        """Resume after the supervisor died. This runs in a viewer's environment, not the job's.

        A job that is still running should publish a finished `Loading` once it has caught up:
        `tuiwatch status` waits for that.
        """
        endings = (event for event in read_ending(folder) if isinstance(event, JobStatus))
        return next(endings, JobStatus(run=folder.id, status="lost"))
