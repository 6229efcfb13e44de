"""The source that publishes this machine's device and host readings to a viewer."""

import contextlib
import time
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path

import anyio
from msgspec.structs import replace

from tuiwatch.core.bus import Bus, Subscription
from tuiwatch.core.events import DeviceProcess, DevicesSampled, Event, Notice
from tuiwatch.core.events.devices import FOREIGN_PIDS
from tuiwatch.core.faults import ignoring, report
from tuiwatch.core.locks import host_name
from tuiwatch.core.source import Source
from tuiwatch.core.threads import DaemonWorker
from tuiwatch.devices.backend import ONE_OFF_TIMEOUT_S, BackendOptions, DeviceBackend
from tuiwatch.devices.host import HostSampler
from tuiwatch.devices.join import RunRoots
from tuiwatch.devices.lease_files import with_leases
from tuiwatch.devices.processes import FOREIGN_HINT, ProcessTable
from tuiwatch.devices.registry import create_backends
from tuiwatch.devices.reservations import with_reservations
from tuiwatch.devices.tpu.sampler import check_address

INTERVAL_S = 1.0
FOLLOW_TIMEOUT_S = 0.4
"""How long a sample waits for a slow GPU before it is published with the others' readings."""
CPU_WINDOW_S = 0.2


class DeviceSource(Source):
    """Publishes device and host samples, with each process matched to a run on the bus."""

    stage = 1

    def __init__(self, tpu_address: str | None = None, *, root: Path = Path("/")) -> None:
        """`root` is where `sys` and `proc` are found."""
        if tpu_address is not None:
            check_address(tpu_address)
        self._options = BackendOptions(tpu_address=tpu_address, root=root)
        self._roots = RunRoots()
        self._tables: list[ProcessTable] = []

    def recall(self, events: Iterable[Event]) -> None:
        self._roots.apply(events)

    def reaches(self, host: str) -> bool:
        return host == host_name()

    async def signal(self, process: DeviceProcess, signal: str) -> None:
        tables = [table for table in self._tables if table.identity(process.pid)]
        (tables[0] if tables else ProcessTable()).send_signal(process, signal)

    async def publish(self, bus: Bus, *, follow: bool) -> None:
        backends = [b for b in create_backends(self._options) if b.may_have_devices]
        self._tables = [backend.processes for backend in backends]
        with bus.subscribe() as batches:
            async with anyio.create_task_group() as listening:
                listening.start_soon(self._listen, batches)
                async with anyio.create_task_group() as samplers:
                    samplers.start_soon(self._watch_host, bus, follow)
                    for backend in backends:
                        samplers.start_soon(self._watch_devices, backend, bus, follow)
                listening.cancel_scope.cancel()

    async def _listen(self, batches: Subscription) -> None:
        async for batch in batches:
            self._roots.apply(batch)

    async def _watch_host(self, bus: Bus, follow: bool) -> None:
        worker, sampler = DaemonWorker("host"), HostSampler(self._options.root)

        async def sample() -> list[Event]:
            return [await worker.run(sampler.sample)]

        if not follow:  # CPU use is measured between two samples.
            with anyio.move_on_after(CPU_WINDOW_S), ignoring(OSError):
                await sample()
                await anyio.sleep_forever()
        await _repeat(bus, "the host", sample, follow)

    async def _watch_devices(self, backend: DeviceBackend, bus: Bus, follow: bool) -> None:
        worker = DaemonWorker(backend.title)
        foreign_pids = _ForeignPidNotice(backend.processes, at_once=not follow)

        def read() -> DevicesSampled | None:
            found = backend.sample(FOLLOW_TIMEOUT_S if follow else ONE_OFF_TIMEOUT_S)
            return found and replace(found, devices=with_reservations(with_leases(found.devices)))

        async def sample() -> list[Event]:
            if (found := await worker.run(read)) is None:
                return []
            return [self._roots.join(found, backend.processes), *foreign_pids.poll()]

        with contextlib.closing(backend):
            await _repeat(bus, f"the {backend.title}", sample, follow)


async def _repeat(
    bus: Bus, subject: str, sample: Callable[[], Awaitable[list[Event]]], follow: bool
) -> None:
    """Publish a sample each second, or once without `follow`. An error becomes a notice."""
    last_error = None
    while True:
        try:
            with anyio.fail_after(None if follow else 2 * ONE_OFF_TIMEOUT_S):
                bus.publish(*await sample())
        except Exception as error:
            if (message := f"Cannot read {subject}: {report(error)}") != last_error:
                bus.publish(Notice(key=subject, message=message))
            last_error = message
        if not follow:
            return
        # On the second, so that all the gauges change in one frame.
        await anyio.sleep(INTERVAL_S - time.monotonic() % INTERVAL_S)


class _ForeignPidNotice:
    """Gives one notice if the driver lists PIDs from another PID namespace."""

    def __init__(self, table: ProcessTable, *, at_once: bool) -> None:
        self._table = table
        self._before: frozenset[int] | None = None if at_once else frozenset()
        self._reported = False

    def poll(self) -> list[Event]:
        before, self._before = self._before, self._table.foreign_pids
        # A PID that is unknown in only one sample belonged to a process that had just exited.
        lasting = self._before if before is None else self._before & before
        if self._reported or not lasting:
            return []
        self._reported = True
        # Not a warning, since it matters only to someone who looks at the process list.
        message = f"Some processes on the GPUs cannot be seen from here. {FOREIGN_HINT}"
        return [Notice(key=FOREIGN_PIDS, level="debug", message=message)]
