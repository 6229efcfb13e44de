"""A job's saved output, byte for byte."""

import contextlib
from collections.abc import AsyncIterator

import anyio

from tuiwatch.core.locks import liveness
from tuiwatch.core.runs import RunFolder

CHUNK_BYTES = 64 << 10
POLL_S = 0.1


async def read_output(
    folder: RunFolder, *, follow: bool, tail_bytes: int | None = None
) -> AsyncIterator[bytes]:
    """All of it, or with `tail_bytes` only so much of whatever has yet to be read."""
    offset = 0
    while True:
        # Asked first: once nobody holds a lock, the file is complete.
        more = follow and any(liveness(p) != "gone" for p in (folder.owner_lock, folder.relay_lock))
        with contextlib.suppress(FileNotFoundError), folder.output.open("rb") as file:
            size = file.seek(0, 2)
            if tail_bytes is not None and size - offset > tail_bytes:
                file.seek(size - tail_bytes)
                file.readline(CHUNK_BYTES)
                offset = file.tell()
                yield b"\n"
            file.seek(offset)
            while offset < size and (data := file.read(CHUNK_BYTES)):
                offset += len(data)
                yield data
                await anyio.lowlevel.checkpoint()
        if not more:
            return
        await anyio.sleep(POLL_S)
