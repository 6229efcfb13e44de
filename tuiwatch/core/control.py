"""Requests to a run, such as stop and pause, appended to a control file in its folder.

A file, unlike a signal, cannot reach the wrong process, and works from another host.
"""

from collections.abc import AsyncIterator
from pathlib import Path
from typing import Literal

import msgspec

from tuiwatch.core.appended import AppendedFile
from tuiwatch.core.faults import ignoring

DEFAULT_GRACE_S = 10.0
POLL_S = 0.2
GAUGES_REQUEST_S = 3.0
"""How often a viewer repeats its request for `gauges`."""


class Request(msgspec.Struct, frozen=True, kw_only=True):
    """One line of the control file. The relay reads `stop` and `signal` for itself."""

    action: Literal["stop", "signal", "pause", "resume", "profile", "release", "gauges"]
    """`profile` turns the profiler on, or off if it is on. `release` deletes a pod at once.

    `gauges` says that someone watches a Slurm job. It never goes into a control file.
    """
    grace_s: float = DEFAULT_GRACE_S
    signal: str | None = None
    """The signal's name, since numbers differ between systems."""
    by: str | None = None
    """For a stop that no user asked for: the kind of the alert that did, or `retry`."""

    @property
    def ends(self) -> bool:
        """Whether this request asks the run to end: `stop`, SIGINT or SIGTERM."""
        return self.action == "stop" or self.signal in ("SIGINT", "SIGTERM")


def encode_request(request: Request) -> bytes:
    return msgspec.json.encode(request) + b"\n"


class Control:
    """One run's control file."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def reset(self) -> None:
        # The newline claims a disk block, so that a job can be stopped on a full disk.
        self.path.write_bytes(b"\n")

    def stopping_alert(self) -> str | None:
        """The kind of the alert for which the run was first asked to end, if it was for one."""
        return next((request.by for request in self.so_far() if request.ends), None)

    def send(self, request: Request) -> None:
        with self.path.open("ab", buffering=0) as file:
            file.write(encode_request(request))

    async def requests(self) -> AsyncIterator[Request]:
        """Every request, from the first, until cancelled. The file may be deleted meanwhile."""
        import anyio  # Training processes load this module, and never call this.

        with AppendedFile(self.path, keep_open=True) as file:
            while True:
                for request in _new_requests(file):
                    yield request
                await anyio.sleep(POLL_S)

    async def until_stopped(self) -> Request:
        """Wait for a request that ends the run."""
        async for request in self.requests():
            if request.ends:
                break
        return request

    def has_end_request(self) -> bool:
        """Whether any request so far ends the run."""
        return any(request.ends or request.action == "release" for request in self.so_far())

    def so_far(self) -> list[Request]:
        """The requests that are in the file now."""
        return _new_requests(AppendedFile(self.path))


def _new_requests(file: AppendedFile) -> list[Request]:
    requests = []
    with ignoring(OSError):
        for line in filter(None, file.read_lines()):
            with ignoring(ValueError):
                requests.append(msgspec.json.decode(line, type=Request))
    return requests
