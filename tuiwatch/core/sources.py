"""Combines several sources, and routes each action of a view to the source that owns its target."""

import functools
from collections.abc import AsyncIterator, Awaitable, Callable

import anyio

from tuiwatch.core.bus import Bus
from tuiwatch.core.control import Request
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import DeviceProcess, DevicesSampled, Event, JobStatus, RunStarted
from tuiwatch.core.observation import Observation, Subject
from tuiwatch.core.source import Source

_RECALLED = frozenset({RunStarted, JobStatus, DevicesSampled})


class Sources:
    def __init__(self, *sources: Source) -> None:
        self.all = list(sources)

    @property
    def caught_up(self) -> bool:
        """While following: whether every source has published all that existed at the start."""
        return all(source.caught_up for source in self.all)

    async def publish(self, bus: Bus, *, follow: bool) -> None:
        async with anyio.create_task_group() as tasks:
            for source in self.all:
                tasks.start_soon(functools.partial(source.publish, bus, follow=follow))

    async def read_once(self, on_batch: Callable[[list[Event]], Awaitable[None]]) -> None:
        """Read every source once, and pass the events to `on_batch`.

        Runs are read before devices, so that a device's processes can be matched to their runs.
        """
        recalled: list[Event] = []
        for stage in sorted({source.stage for source in self.all}):
            group, bus = Sources(*(source for source in self.all if source.stage == stage)), Bus()
            for source in group.all:
                source.recall(recalled)
            with bus.subscribe() as batches:
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(group._publish_and_close, bus)
                    async for batch in batches:
                        if not _RECALLED.isdisjoint(map(type, batch)):
                            recalled += (event for event in batch if type(event) in _RECALLED)
                        await on_batch(batch)

    async def _publish_and_close(self, bus: Bus) -> None:
        await self.publish(bus, follow=False)
        bus.close()

    async def load(self, run: str | None) -> None:
        for source in self.all:
            if run is None or source.owns(run):
                await source.load(run)

    async def request(self, run: str, request: Request) -> None:
        await self._owner(run).request(run, request)

    def output(self, run: str, *, follow: bool, tail_bytes: int | None) -> AsyncIterator[bytes]:
        return self._owner(run).output(run, follow=follow, tail_bytes=tail_bytes)

    async def observe(self, subject: Subject) -> Observation:
        return await self._owner(subject.run).observe(subject)

    async def signal(self, host: str, process: DeviceProcess, signal: str) -> None:
        if (source := next((source for source in self.all if source.reaches(host)), None)) is None:
            raise TuiwatchError(f"Processes on {host} cannot be signalled from here.")
        await source.signal(process, signal)

    def _owner(self, run: str) -> Source:
        if (source := next((source for source in self.all if source.owns(run)), None)) is None:
            raise TuiwatchError("That run is no longer there.")
        return source
