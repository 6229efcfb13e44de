"""Looks at a running job from outside, without pausing it or sending it any signal."""

import functools
import statistics
import time
from collections import defaultdict

import anyio
from msgspec.structs import replace

from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.observation import ASK_THERE, DeviceLoad, Observation, Subject
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.tasks import background_tasks
from tuiwatch.core.threads import DaemonWorker
from tuiwatch.devices.processes import holds_a_device
from tuiwatch.devices.usage import JobDevices
from tuiwatch.jobs.observing.processes import ProcessWatch
from tuiwatch.jobs.observing.stacks import record_stacks
from tuiwatch.jobs.relay import read_record

PROCESS_INTERVAL_S = 0.25
DEVICE_INTERVAL_S = 0.5
READ_LIMIT_S = 10.0
"""Reading the memory of a process that is stuck in a driver can block for ever."""


async def observe(subject: Subject, tpu_address: str | None = None) -> Observation:
    """Sample the job for `subject.seconds`. Raises TuiwatchError if it ends meanwhile."""
    root, worker = _root_of(subject), DaemonWorker("observe")
    try:
        with anyio.fail_after(subject.seconds + 3 * READ_LIMIT_S):
            return await _observe(subject, root, worker, tpu_address)
    except TimeoutError:
        hint = "A process may be stuck in the kernel or a driver: look for errors in `dmesg`."
        raise TuiwatchError("The job's processes could not be read in time.", hint=hint) from None


async def _observe(
    subject: Subject, root: int, worker: DaemonWorker, tpu_address: str | None
) -> Observation:
    watch = await worker.run(lambda: ProcessWatch(root))
    began = time.monotonic()
    loads: defaultdict[str, list[float | None]] = defaultdict(list)

    async def watch_processes() -> None:
        while True:
            await anyio.sleep(PROCESS_INTERVAL_S)
            await worker.run(watch.sample)

    devices = functools.partial(JobDevices, root, subject.leased_devices, tpu_address)
    async with background_tasks(watch_processes, lambda: _watch_devices(devices, loads)):
        samples = await record_stacks(root, watch.python_pids, subject.seconds, READ_LIMIT_S)
        if watch.has_processes:
            await anyio.sleep(max(began + subject.seconds - time.monotonic(), 0))
    processes = await worker.run(watch.finish)
    if not processes:
        raise TuiwatchError("The job ended before the sampling was over.")
    if not loads and any(holds_a_device(process.pid) for process in processes):
        loads["its device"] = []  # In a container, the driver may not say which one it is.
    return Observation(
        seconds=subject.seconds,
        processes=tuple(replace(p, threads=samples.threads.get(p.pid, ())) for p in processes),
        devices=tuple(_mean_load(name, readings) for name, readings in loads.items()),
        stack_problem=samples.problem,
        stack_error=samples.error,
        py_spy=samples.py_spy,
        install_command=samples.install_command,
    )


def _root_of(subject: Subject) -> int:
    """A trial's status names its worker, but a command trial has a relay of its own below that."""
    folder = RunFolder.of(subject.run)
    record = read_record(folder) if folder.has_relay() and not folder.clock.exists() else None
    if (root := record.relay_pid if record else subject.pid) is None:
        raise TuiwatchError("The job runs on another node of its cluster.", hint=ASK_THERE)
    return root


async def _watch_devices(
    open_devices: functools.partial[JobDevices], loads: defaultdict[str, list[float | None]]
) -> None:
    worker = DaemonWorker("observe devices")
    job = await worker.run(open_devices)
    while True:
        for device in await worker.run(job.devices):
            loads[f"{device.kind.upper()} {device.index}"].append(device.utilization_percent)
        await anyio.sleep(DEVICE_INTERVAL_S)


def _mean_load(name: str, readings: list[float | None]) -> DeviceLoad:
    known = [reading for reading in readings if reading is not None]
    return DeviceLoad(name=name, utilization_percent=statistics.fmean(known) if known else None)
