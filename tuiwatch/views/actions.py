"""What a view may do, beyond showing the state."""

from collections.abc import AsyncIterator, Sequence
from typing import Literal, Protocol

from tuiwatch.core.code_changes import CodeChanges
from tuiwatch.core.control import Request
from tuiwatch.core.events import DeviceProcess
from tuiwatch.core.observation import Observation, Subject
from tuiwatch.state import Run
from tuiwatch.state.comparison import Comparison


class Actions(Protocol):
    """Calls that the command line gives to a view. Each may raise TuiwatchError."""

    async def load(self, run: str | None) -> None:
        """Load a run's history, or with None the older runs."""

    async def request(self, run: str, request: Request) -> None:
        """Send a request, such as stop or pause, to a run."""

    def output(self, run: str, *, follow: bool, tail_bytes: int | None) -> AsyncIterator[bytes]:
        """A run's output: its last `tail_bytes` or all of it, and with `follow` what comes next."""

    async def signal(self, host: str, process: DeviceProcess, signal: str) -> None:
        """Send the named signal to a process on one of the host's devices."""


class RunManager(Protocol):
    """What a view may do to stored runs. Each call may raise TuiwatchError."""

    async def adopt(self, run: Run) -> list[str]:
        """Make a lasting run of a job that was only found. Returns sentences for the user."""

    async def rename(self, run: Run, name: str) -> None: ...

    async def set_tags(self, run: Run, tags: Sequence[str]) -> None: ...

    async def set_note(self, run: Run, note: str) -> None: ...

    async def set_priority(self, run: Run, priority: str) -> None:
        """`priority` is as the user typed it."""

    async def move(self, run: Run, by: Literal[-1, 1]) -> list[str]:
        """Move a queued run one place back, or with -1 forward. Returns sentences for the user."""

    async def remove(self, run: Run) -> None: ...

    async def rerun(self, run: Run, more: Sequence[str], *, continues: bool) -> list[str]:
        """Start the run's command with `more` appended. Returns sentences for the user."""

    async def save_report(self, comparison: Comparison, path: str) -> list[str]:
        """Write the comparison as `tuiwatch report` does. Returns sentences for the user."""

    async def observe(self, run: Run, subject: Subject) -> Observation:
        """Sample a running job's processes, on whichever host they are."""

    async def code_changes(self, a: Run, b: Run) -> CodeChanges: ...
