"""Streams a job's output file, byte for byte, while it is being written."""

import contextlib
from collections.abc import AsyncGenerator, Callable
from pathlib import Path

import anyio

from tuiwatch.core.appended import AppendedFile

CHUNK_BYTES = 64 << 10
SHORTEST_POLL_S, LONGEST_POLL_S = 0.1, 1.0


async def read_growing(
    path: Path,
    may_grow: Callable[[], bool],
    tail_bytes: int | None = None,
    *,
    has_successors: bool = False,
) -> AsyncGenerator[bytes, None]:
    """Yield the file's bytes. With `tail_bytes`, skip all but that much of any unread part.

    A file that is deleted is followed further, since its writer may not have noticed. With
    `has_successors`, a file that takes its name is a further attempt's, and follows it whole.
    """
    with AppendedFile(path, keep_open=True, stays=has_successors) as file:
        async with contextlib.aclosing(read_open_file(file, may_grow, tail_bytes)) as chunks:
            async for data in chunks:
                yield data


async def read_open_file(
    file: AppendedFile, may_grow: Callable[[], bool], tail_bytes: int | None = None
) -> AsyncGenerator[bytes, None]:
    """As `read_growing`, for a file that the caller holds open."""
    wait_s = SHORTEST_POLL_S
    while True:
        more = may_grow()  # Before reading: once this is false, the file is complete.
        file.refresh()
        if file.size < file.offset:  # Someone else's log was truncated.
            file.offset = 0
        end = file.size
        if tail_bytes is not None and end - file.offset > tail_bytes:
            file.offset = end - tail_bytes
            yield b"\n" + file.read(CHUNK_BYTES).partition(b"\n")[2]
        while file.offset < end and (data := file.read(CHUNK_BYTES)):
            wait_s = SHORTEST_POLL_S
            yield data
            await anyio.lowlevel.checkpoint()
        if file.stays and file.move_on_if_replaced():
            continue
        if not more:
            return
        await anyio.sleep(wait_s)
        wait_s = min(wait_s * 1.2, LONGEST_POLL_S)
