"""Reads and follows logs as a viewer does, here or on a host."""

import contextlib

import anyio
import pytest

from tuiwatch import Bus
from tuiwatch.core.tasks import background_tasks
from tuiwatch.readers.files import FileSource, TextOptions, source
from tuiwatch.remote import files as remote_files
from tuiwatch.state import State


class LocalShell:
    """Stands for an SSH link, and runs its scripts on this machine."""

    host = "box"

    @contextlib.asynccontextmanager
    async def shell(self):
        yield self

    async def ask(self, script, timeout_s=None):
        return (await anyio.run_process(["sh", "-c", script])).stdout


@pytest.fixture(params=["here", "on a host"])
def source_of(request, monkeypatch):
    monkeypatch.setattr(source, "POLL_S", 0.02)
    monkeypatch.setattr(source, "SEARCH_S", 0.05)
    monkeypatch.setattr(remote_files, "POLL_S", 0.05)
    if request.param == "here":
        return lambda path: FileSource([path])
    return lambda path: remote_files.RemoteFiles(LocalShell(), str(path), TextOptions())


async def read(logs):
    bus, state = Bus(), State()

    async def fold():
        async for batch in batches:
            state.apply(batch)

    with bus.subscribe() as batches:
        async with background_tasks(fold):
            await logs.publish(bus, follow=False)
        state.apply(batches.take())
    return state


@contextlib.asynccontextmanager
async def following(logs):
    """Gives a function that returns the state as it is by then."""
    bus, state = Bus(), State()

    def current():
        state.apply(batches.take())
        return state

    with bus.subscribe() as batches:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(lambda: logs.publish(bus, follow=True))
            yield current
            tasks.cancel_scope.cancel()
