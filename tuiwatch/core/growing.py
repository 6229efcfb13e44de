"""A file that something is still appending to, byte for byte."""

import contextlib
import os
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import BinaryIO

import anyio

CHUNK_BYTES = 64 << 10
SHORTEST_POLL_S, LONGEST_POLL_S = 0.1, 1.0


async def read_growing(
    path: Path, may_grow: Callable[[], bool], tail_bytes: int | None = None
) -> AsyncIterator[bytes]:
    """All of it, or with `tail_bytes` only so much of whatever has yet to be read.

    A file that is deleted is followed further, since its writer may not have noticed.
    """
    offset, wait_s = 0, SHORTEST_POLL_S
    file: BinaryIO | None = None
    with contextlib.ExitStack() as held:
        while True:
            more = may_grow()  # Asked first: after a no, the file is complete.
            with contextlib.suppress(FileNotFoundError):
                file = path.open("rb")
                held.close()
                held.push(file)
            size = file.seek(0, 2) if file else 0
            offset = offset if offset <= size else 0
            if file and tail_bytes is not None and size - offset > tail_bytes:
                file.seek(size - tail_bytes)
                file.readline(CHUNK_BYTES)
                offset = file.tell()
                yield b"\n"
            while file and offset < size and (data := os.pread(file.fileno(), CHUNK_BYTES, offset)):
                offset, wait_s = offset + len(data), SHORTEST_POLL_S
                yield data
                await anyio.lowlevel.checkpoint()
            if not more:
                return
            await anyio.sleep(wait_s)
            wait_s = min(wait_s * 1.2, LONGEST_POLL_S)
