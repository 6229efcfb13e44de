"""Helpers for anyio tasks: running some in the background, and waiting for a condition."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable

import anyio

from tuiwatch.core.errors import leaves


@contextlib.asynccontextmanager
async def background_tasks(*helpers: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
    """Run `helpers` for as long as the block lasts. An error comes out as it is, not in a group."""
    try:
        async with anyio.create_task_group() as tasks:
            for helper in helpers:
                tasks.start_soon(_call, helper)
            yield
            tasks.cancel_scope.cancel()
    except ExceptionGroup as group:
        first = leaves(group)[0]
        raise first from first.__cause__


async def _call(helper: Callable[[], Awaitable[None]]) -> None:
    await helper()


class ChangeNotifier:
    """Lets tasks wait for a condition, which is checked again after each `notify`."""

    def __init__(self) -> None:
        self._waiting: list[anyio.Event] = []

    def notify(self) -> None:
        while self._waiting:
            self._waiting.pop().set()

    async def until(self, condition: Callable[[], object]) -> None:
        while not condition():
            self._waiting.insert(0, event := anyio.Event())
            await event.wait()
