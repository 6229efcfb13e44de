"""Finds the user's training jobs that tuiwatch did not start, from the processes on devices."""

import functools
from collections.abc import AsyncIterator, Iterable
from typing import TYPE_CHECKING

import anyio
import psutil
from anyio.abc import TaskGroup
from msgspec.structs import replace

from tuiwatch.core.bus import Bus
from tuiwatch.core.control import Request
from tuiwatch.core.errors import TuiwatchError, UsageError
from tuiwatch.core.events import Device, DevicesSampled, Event, Notice, RunRemoved
from tuiwatch.core.faults import ignoring, report
from tuiwatch.core.locks import host_name
from tuiwatch.core.source import Source
from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.devices.outside.adoptions import adopted_run_around
from tuiwatch.devices.outside.process import OutsideJob, job_on_device, job_with_id

if TYPE_CHECKING:
    from tuiwatch.devices.outside.publisher import JobPublisher
    from tuiwatch.readers.files import TextOptions

_FIRST_FRAME_S = 0.25
"""Following a job loads the log readers, which can wait until a viewer has shown something."""


class _OutsideJobs(Source):
    def __init__(self) -> None:
        self._publishers: dict[str, JobPublisher] = {}

    def _add(
        self, job: OutsideJob, options: "TextOptions | None", *, was_named: bool
    ) -> "JobPublisher":
        from tuiwatch.devices.outside.publisher import JobPublisher  # It loads the log readers.

        return self._publishers.setdefault(job.id, JobPublisher(job, options, was_named=was_named))

    def owns(self, run: str) -> bool:
        return run in self._publishers

    async def is_live(self, run: str) -> bool:
        return self._publishers[run].job.is_alive()

    async def request(self, run: str, request: Request) -> None:
        raise TuiwatchError(
            "tuiwatch did not start this job, so it cannot control it.",
            hint=f"Adopt it first: tuiwatch adopt {self._publishers[run].job.pid}",
        )

    def output(self, run: str, *, follow: bool, tail_bytes: int | None) -> AsyncIterator[bytes]:
        return self._publishers[run].output(follow=follow, tail_bytes=tail_bytes)


class NamedJob(_OutsideJobs):
    """The one job that has a given `pid-...` id."""

    def __init__(self, id: str, options: "TextOptions | None" = None) -> None:
        """Raises UsageError if no such job is running."""
        super().__init__()
        if (job := job_with_id(id)) is None:
            hint = "`tuiwatch adopt PID` keeps a job that tuiwatch did not start after it ends."
            raise UsageError(f"The job {id} is not running here.", hint=hint)
        self._publisher = self._add(job, options, was_named=True)

    @property
    def caught_up(self) -> bool:  # type: ignore[override]
        return self._publisher.caught_up

    async def publish(self, bus: Bus, *, follow: bool) -> None:
        await self._publisher.publish(bus, follow=follow)


class Discovery(_OutsideJobs):
    """Watches the bus for processes on local devices, and publishes their jobs as runs."""

    stage = 2

    def __init__(self) -> None:
        super().__init__()
        self._run_by_process: dict[tuple[int, float | None], str | None] = {}
        """The run of each process examined, by PID and start time. None if it is not a run."""
        self._watching: dict[str, anyio.CancelScope] = {}
        self._recalled: list[DevicesSampled] = []

    def recall(self, events: Iterable[Event]) -> None:
        self._recalled = _samples_in(events)

    async def publish(self, bus: Bus, *, follow: bool) -> None:
        async with anyio.create_task_group() as tasks:
            for sample in self._recalled:
                await self._discover_jobs(sample, bus, tasks, follow=follow)
            if follow:
                await self._follow(bus, tasks)
        for sample in self._recalled:  # Publish them again, now that their runs are known.
            bus.publish(replace(sample, devices=tuple(map(self._with_runs, sample.devices))))

    async def _follow(self, bus: Bus, tasks: TaskGroup) -> None:
        with bus.subscribe() as batches:
            early: list[DevicesSampled] = []
            with anyio.move_on_after(_FIRST_FRAME_S):
                async for batch in batches:
                    early += _samples_in(batch)
            for sample in early:
                await self._discover_jobs(sample, bus, tasks, follow=True)
            async for batch in batches:
                for sample in _samples_in(batch):
                    await self._discover_jobs(sample, bus, tasks, follow=True)

    def _with_runs(self, device: Device) -> Device:
        listed = {run for run, publisher in self._publishers.items() if publisher.is_listed}
        runs = {key: run for key, run in self._run_by_process.items() if run in listed}
        named = (replace(p, run=p.run or runs.get((p.pid, p.started))) for p in device.processes)
        return replace(device, processes=tuple(named))

    async def _discover_jobs(
        self, sample: DevicesSampled, bus: Bus, tasks: TaskGroup, *, follow: bool
    ) -> None:
        for process in (process for device in sample.devices for process in device.processes):
            key = process.pid, process.started
            found = self._run_by_process.get(key)
            if found and process.run and process.run not in self._publishers:
                self._watching[found].cancel()  # It was adopted, and its new run shows it.
            elif process.run is None and process.user and key not in self._run_by_process:
                job, is_adopted = await in_daemon_thread(functools.partial(_find_job, process.pid))
                if not is_adopted:  # If it is, it is found again once its run is deleted.
                    self._run_by_process[key] = job.id if job else None
                if job and job.id not in self._publishers:
                    self._add(job, None, was_named=False)
                    self._watching[job.id] = anyio.CancelScope()
                    tasks.start_soon(self._watch, job.id, bus, follow)

    async def _watch(self, run: str, bus: Bus, follow: bool) -> None:
        publisher = self._publishers[run]
        with self._watching[run] as watching:
            try:
                await publisher.publish(bus, follow=follow)
            except Exception as error:  # One odd job must not take the others off the screen.
                message = f"Process {publisher.job.pid} could not be read: {report(error)}"
                bus.publish(Notice(key=run, message=message))
        if watching.cancel_called:
            del self._publishers[run], self._watching[run]
            self._run_by_process = {k: r for k, r in self._run_by_process.items() if r != run}
            bus.publish(RunRemoved(run=run))


def _samples_in(events: Iterable[Event]) -> list[DevicesSampled]:
    """The samples of this machine's devices."""
    return [
        event for event in events if type(event) is DevicesSampled and event.host == host_name()
    ]


def _find_job(pid: int) -> tuple[OutsideJob | None, bool]:
    """The process's job, if it has no run, and whether it is part of an adopted one."""
    with ignoring(psutil.Error):
        if adopted_run_around(psutil.Process(pid)):
            return None, True
    return job_on_device(pid), False
