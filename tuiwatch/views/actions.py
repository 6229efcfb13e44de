"""What a view may do, beyond showing the state."""

from collections.abc import AsyncIterator
from typing import Protocol

from tuiwatch.core.control import Request
from tuiwatch.core.events import DeviceProcess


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
