"""This machine's devices and gauges as a viewer's source."""

import contextlib
import functools
import time
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path

import anyio
from msgspec.structs import replace

from tuiwatch.core.bus import Bus, Subscription
from tuiwatch.core.errors import describe
from tuiwatch.core.events import DeviceProcess, DevicesSampled, Event, Notice
from tuiwatch.core.events.devices import FOREIGN_PIDS
from tuiwatch.core.locks import host_name
from tuiwatch.core.source import Source
from tuiwatch.devices.host import HostSampler
from tuiwatch.devices.join import RunRoots
from tuiwatch.devices.lanes import Lane
from tuiwatch.devices.lease_files import with_leases
from tuiwatch.devices.processes import FOREIGN_HINT, ProcessTable
from tuiwatch.devices.tpu.sampler import TpuSampler, check_address

INTERVAL_S = 1.0
FOLLOW_PATIENCE_S = 0.4
"""How long the other GPUs' readings wait for a slow one's."""
ONCE_PATIENCE_S = 10.0
CPU_WINDOW_S = 0.2


class DeviceSource(Source):
    """Publishes GPUs, TPUs and the host. It learns from the bus which processes are a run's."""

    stage = 1

    def __init__(self, tpu_address: str | None = None, *, root: Path = Path("/")) -> None:
        """`root` is where `sys` and `proc` are found."""
        if tpu_address is not None:
            check_address(tpu_address)
        self._tpu_address = tpu_address
        self._root = root
        self._roots = RunRoots()
        self._tables: list[ProcessTable] = []

    def recall(self, events: Iterable[Event]) -> None:
        self._roots.apply(events)

    def reaches(self, host: str) -> bool:
        return host == host_name()

    async def signal(self, process: DeviceProcess, signal: str) -> None:
        knowing = [table for table in self._tables if table.identity(process.pid)]
        (knowing[0] if knowing else ProcessTable()).send_signal(process, signal)

    async def publish(self, bus: Bus, *, follow: bool) -> None:
        with bus.subscribe() as batches:
            async with anyio.create_task_group() as listening:
                listening.start_soon(self._listen, batches)
                async with anyio.create_task_group() as samplers:
                    for watch in self._watch_host, self._watch_gpus, self._watch_tpus:
                        samplers.start_soon(watch, bus, follow)
                listening.cancel_scope.cancel()

    async def _listen(self, batches: Subscription) -> None:
        async for batch in batches:
            self._roots.apply(batch)

    async def _watch_host(self, bus: Bus, follow: bool) -> None:
        lane, sampler = Lane("host"), HostSampler(self._root)

        async def sample() -> list[Event]:
            return [await lane.run(sampler.sample)]

        if not follow:  # The CPU's share is a difference between two samples.
            with anyio.move_on_after(CPU_WINDOW_S), contextlib.suppress(OSError):
                await sample()
                await anyio.sleep_forever()
        await _repeat(bus, "the host", sample, follow)

    async def _watch_gpus(self, bus: Bus, follow: bool) -> None:
        from tuiwatch.devices.nvidia.sampler import GpuSampler

        lane, sampler = Lane("gpus"), GpuSampler()
        self._tables.append(sampler.table)
        strangers = _Strangers(sampler.table, at_once=not follow)

        def read() -> DevicesSampled | None:
            gpus = sampler.sample(FOLLOW_PATIENCE_S if follow else ONCE_PATIENCE_S)
            return gpus and replace(gpus, devices=with_leases(gpus.devices))

        async def sample() -> list[Event]:
            gpus = await lane.run(read)
            return [self._roots.join(gpus, sampler.table), *strangers.news()] if gpus else []

        await _repeat(bus, "the GPUs", sample, follow)

    async def _watch_tpus(self, bus: Bus, follow: bool) -> None:
        sampler = TpuSampler(self._tpu_address, root=self._root)
        if not sampler.wanted:
            return
        lane = Lane("tpus")
        self._tables.append(sampler.table)
        read = functools.partial(sampler.sample, 0 if follow else ONCE_PATIENCE_S)

        async def sample() -> list[Event]:
            return [self._roots.join(await lane.run(read), sampler.table)]

        with contextlib.closing(sampler):
            await _repeat(bus, "the TPUs", sample, follow)


async def _repeat(
    bus: Bus, subject: str, sample: Callable[[], Awaitable[list[Event]]], follow: bool
) -> None:
    """Publish a sample each second. A fault in one is told, and ends nothing."""
    told = None
    while True:
        try:
            with anyio.fail_after(None if follow else 2 * ONCE_PATIENCE_S):
                bus.publish(*await sample())
        except Exception as error:
            if (message := f"Cannot read {subject}: {describe(error)}") != told:
                bus.publish(Notice(key=subject, message=message))
            told = message
        if not follow:
            return
        # On the second, so that all the gauges change in one frame.
        await anyio.sleep(INTERVAL_S - time.monotonic() % INTERVAL_S)


class _Strangers:
    """Tells once of PIDs that are not of this namespace."""

    def __init__(self, table: ProcessTable, *, at_once: bool) -> None:
        self._table = table
        self._before: frozenset[int] | None = None if at_once else frozenset()
        self._told = False

    def news(self) -> list[Event]:
        before, self._before = self._before, self._table.strangers
        # One that is seen only once had merely exited.
        lasting = self._before if before is None else self._before & before
        if self._told or not lasting:
            return []
        self._told = True
        # It matters only to someone who looks at the processes, so it is no warning.
        message = f"Some processes on the GPUs cannot be seen from here. {FOREIGN_HINT}"
        return [Notice(key=FOREIGN_PIDS, level="debug", message=message)]
