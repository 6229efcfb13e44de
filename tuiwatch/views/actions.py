"""What a view may do, beyond showing the state."""

from collections.abc import AsyncIterator
from typing import Protocol

from tuiwatch.core.control import Request
from tuiwatch.core.events import DeviceProcess


class Actions(Protocol):
    """Each may raise TuiwatchError. `core.source.Source` says what they do."""

    async def load(self, run: str | None) -> None: ...

    async def request(self, run: str, request: Request) -> None: ...

    def output(self, run: str, *, follow: bool, tail_bytes: int | None) -> AsyncIterator[bytes]: ...

    async def signal(self, host: str, process: DeviceProcess, signal: str) -> None: ...
