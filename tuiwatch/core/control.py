"""Requests to whatever hosts a run, left in a file in its folder.

A file, unlike a signal, cannot reach the wrong process, and works from another host.
"""

import contextlib
import os
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Literal

import msgspec

DEFAULT_GRACE_S = 10.0
POLL_S = 0.2


class Request(msgspec.Struct, frozen=True, kw_only=True):
    """One line of the control file. The relay reads `stop` and `signal` for itself."""

    action: Literal["stop", "signal", "pause", "resume", "profile", "release"]
    """`profile` turns the profiler on, or off if it is on. `release` deletes a pod at once."""
    grace_s: float = DEFAULT_GRACE_S
    signal: str | None = None
    """The signal's name, since numbers differ between systems."""

    @property
    def ends(self) -> bool:
        """Whether work that has no job to pass a signal to should take this as `stop`."""
        return self.action == "stop" or self.signal in ("SIGINT", "SIGTERM")


class Control:
    """One run's control file."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def reset(self) -> None:
        # The newline claims a disk block, so that a job can be stopped on a full disk.
        self._path.write_bytes(b"\n")

    def send(self, request: Request) -> None:
        with self._path.open("ab", buffering=0) as file:
            file.write(msgspec.json.encode(request) + b"\n")

    async def requests(self) -> AsyncIterator[Request]:
        """Every request, from the first, until cancelled."""
        import anyio  # Training processes load this module, and never come here.

        offset = 0
        while True:
            lines = self._whole_lines(offset)
            offset += sum(map(len, lines))
            for request in _decoded(lines):
                yield request
            await anyio.sleep(POLL_S)

    async def until_stopped(self) -> Request:
        """Wait for a request that ends the run."""
        async for request in self.requests():
            if request.ends:
                break
        return request

    def has_ending(self) -> bool:
        """Whether any request so far ends the run."""
        return any(
            request.ends or request.action == "release"
            for request in _decoded(self._whole_lines(0))
        )

    def _whole_lines(self, offset: int) -> list[bytes]:
        try:
            if os.stat(self._path).st_size <= offset:
                return []
            data = self._path.read_bytes()[offset:]
        except OSError:
            return []
        return data[: data.rfind(b"\n") + 1].splitlines(keepends=True)


def _decoded(lines: list[bytes]) -> Iterator[Request]:
    for line in lines:
        with contextlib.suppress(ValueError):
            yield msgspec.json.decode(line, type=Request)
