"""Records a job's use of devices, disk, CPU and memory in its journal."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import anyio
from msgspec.structs import replace

from tuiwatch.core.bus import Bus
from tuiwatch.core.environment import home
from tuiwatch.core.events import Device, DevicesUsed, DeviceUse, DiskUsed, Notice
from tuiwatch.core.faults import report
from tuiwatch.core.threads import DaemonWorker
from tuiwatch.devices.host import disk_space
from tuiwatch.devices.process_usage import record_processes
from tuiwatch.devices.processes import ProcessTable
from tuiwatch.devices.registry import shared_backends

MIN_INTERVAL_S, MAX_INTERVAL_S = 1.0, 5.0
"""The interval grows with the job's age: short jobs get readings, and long ones stay cheap."""
SAMPLE_TIMEOUT_S = 1.0


async def record_usage(
    bus: Bus,
    run: str,
    pid: int,
    *,
    leased: Sequence[str] = (),
    cwd: str | None = None,
    tpu_address: str | None = None,
) -> None:
    """Publish the readings of the job below `pid`, until cancelled.

    The job's devices are those that it has processes on, and those `leased` to it. Never raises.
    """
    try:
        job = JobDevices(pid, leased, tpu_address)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(_record_devices, bus, run, job)
            tasks.start_soon(_record_disk, bus, run, [Path(cwd or ".").absolute(), home()])
            tasks.start_soon(record_processes, bus, run, pid)
    except Exception as error:
        message = f"The job's devices are no longer recorded: {report(error)}"
        bus.publish(Notice(run=run, key="usage", message=message))


async def _record_devices(bus: Bus, run: str, job: "JobDevices") -> None:
    worker = DaemonWorker("usage")
    started_at = counted_at = time.monotonic()
    devices: tuple[DeviceUse, ...] = ()

    def publish() -> None:
        nonlocal counted_at
        before, counted_at = counted_at, time.monotonic()
        bus.publish(DevicesUsed(run=run, devices=devices, interval_s=round(counted_at - before, 3)))

    try:
        while True:
            previous, devices = devices, await worker.run(job.devices)
            if devices or previous:  # An empty event marks that the job left its devices.
                publish()
            else:
                counted_at = time.monotonic()
            await anyio.sleep(
                min(max((counted_at - started_at) / 30, MIN_INTERVAL_S), MAX_INTERVAL_S)
            )
    finally:
        if devices:  # Count the time since the last readings.
            publish()


async def _record_disk(bus: Bus, run: str, folders: Sequence[Path]) -> None:
    def fullest() -> DiskUsed | None:
        disks = [
            DiskUsed(run=run, path=str(folder), used_bytes=space[0], total_bytes=space[1])
            for folder in folders
            if (space := disk_space(folder))
        ]
        return min(disks, key=_free_bytes, default=None)

    worker, published_free = DaemonWorker("disk"), None
    while True:
        disk = await worker.run(fullest)
        if disk and (
            published_free is None or abs(_free_bytes(disk) - published_free) > published_free / 10
        ):
            published_free = _free_bytes(disk)
            bus.publish(disk)
        await anyio.sleep(MAX_INTERVAL_S)


def _free_bytes(disk: DiskUsed) -> int:
    return disk.total_bytes - disk.used_bytes


class JobDevices:
    """Picks one job's devices out of the machine's."""

    def __init__(self, pid: int, leased: Sequence[str], tpu_address: str | None) -> None:
        self._pid = pid
        self._leased = frozenset(leased)
        self._backends = [b for b in shared_backends(tpu_address) if b.may_have_devices]
        self._previous_ids: set[str] = set()

    def devices(self) -> tuple[DeviceUse, ...]:
        found: list[Device] = []
        for backend in self._backends:
            if sample := backend.sample(SAMPLE_TIMEOUT_S):
                found += self._own(sample.devices, backend.processes)
        self._previous_ids = {device.id for device in found}
        return tuple(map(use_of, found))

    def _own(self, devices: Sequence[Device], table: ProcessTable) -> Iterator[Device]:
        for device in devices:
            identities = filter(None, (table.identity(p.pid) for p in device.processes))
            if (
                any(ancestor.pid == self._pid for known in identities for ancestor in known.lineage)
                or not self._leased.isdisjoint([device.id, *(i.id for i in device.instances)])
                # A lost GPU lists no processes, but its job still needs the alert.
                or (device.fault in ("lost", "hung") and device.id in self._previous_ids)
            ):
                yield device


def use_of(device: Device) -> DeviceUse:
    """The part of a device's readings that a run's journal keeps."""
    use = DeviceUse(
        id=device.id,
        index=device.index,
        kind=device.kind,
        fault=device.fault,
        problem=device.problem,
    )
    if device.read_at is not None:  # Stale readings must not count towards energy.
        return use
    return replace(
        use,
        utilization_percent=device.utilization_percent,
        memory_used_bytes=device.memory_used_bytes,
        memory_total_bytes=device.memory_total_bytes,
        power_watts=device.power_watts,
        temperature_c=device.temperature_c,
        slowed_by=device.slowed_by,
        ecc_uncorrected=device.ecc_uncorrected,
    )
