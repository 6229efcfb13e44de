"""A file that something is still appending to, byte for byte."""

import contextlib
from collections.abc import AsyncIterator, Callable
from pathlib import Path

import anyio

CHUNK_BYTES = 64 << 10
SHORTEST_POLL_S, LONGEST_POLL_S = 0.1, 1.0


async def read_growing(
    path: Path, may_grow: Callable[[], bool], tail_bytes: int | None = None
) -> AsyncIterator[bytes]:
    """All of it, or with `tail_bytes` only so much of whatever has yet to be read."""
    offset, wait_s = 0, SHORTEST_POLL_S
    while True:
        more = may_grow()  # Asked first: after a no, the file is complete.
        with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
            size = file.seek(0, 2)
            offset = offset if offset <= size else 0
            if tail_bytes is not None and size - offset > tail_bytes:
                file.seek(size - tail_bytes)
                file.readline(CHUNK_BYTES)
                offset = file.tell()
                yield b"\n"
            file.seek(offset)
            while offset < size and (data := file.read(CHUNK_BYTES)):
                offset, wait_s = offset + len(data), SHORTEST_POLL_S
                yield data
                await anyio.lowlevel.checkpoint()
        if not more:
            return
        await anyio.sleep(wait_s)
        wait_s = min(wait_s * 1.2, LONGEST_POLL_S)
