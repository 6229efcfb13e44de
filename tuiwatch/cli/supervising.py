"""The event loop of a supervisor process: it loads the run's `JobSpec`, and supervises that."""

import importlib
import os

import anyio
import msgspec

from tuiwatch.core.bus import Bus, Subscription
from tuiwatch.core.events import JobStatus, Loading
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.settings import load_known_settings
from tuiwatch.jobs.detach import SupervisorConfig
from tuiwatch.jobs.job_spec import JobSpec
from tuiwatch.jobs.supervisor import supervise
from tuiwatch.jobs.supervisor_signals import end_protection, protect_queued_job

JOB_SPECS = {
    "command": "tuiwatch.jobs.command:Command",
    "adopted": "tuiwatch.jobs.adopted:Adopted",
    "sweep": "tuiwatch.executor.sweep.job_spec:SweepSpec",
    "bench": "tuiwatch.bench.job_spec:Benchmark",
    "remote": "tuiwatch.remote.job:RemoteCommand",
    "pod": "tuiwatch.pods.job_spec:PodRun",
}
"""The class of each kind of job. Only the one in use is imported, to keep this process small."""


def run_supervisor(folder: RunFolder, config: SupervisorConfig, *, resume: bool) -> None:
    anyio.run(_supervise, folder, config, resume)


async def _supervise(folder: RunFolder, config: SupervisorConfig, resume: bool) -> None:
    module, name = JOB_SPECS[config.work["work"]].split(":")
    spec: JobSpec = msgspec.convert(config.work, getattr(importlib.import_module(module), name))
    bus = Bus()
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(_close_stdout_once_caught_up, bus.subscribe())
        tasks.start_soon(_protect_job_while_queued, bus.subscribe(), folder)
        thresholds = load_known_settings().alerts
        await supervise(
            bus,
            folder,
            spec,
            notify=config.notify,
            thresholds=thresholds,
            stop_on=config.stop_on,
            resume=resume,
        )
        tasks.cancel_scope.cancel()


async def _protect_job_while_queued(batches: Subscription, folder: RunFolder) -> None:
    with batches:
        async for batch in batches:
            for status in (e for e in batch if isinstance(e, JobStatus) and e.run == folder.id):
                if status.status == "queued":
                    protect_queued_job(folder)
                else:
                    end_protection()


async def _close_stdout_once_caught_up(batches: Subscription) -> None:
    """The process that revived this supervisor waits for its stdout to close."""
    with batches:
        async for batch in batches:
            if any(isinstance(e, Loading) and e.read_bytes == e.total_bytes for e in batch):
                break
    with open(os.devnull, "wb") as null:
        os.dup2(null.fileno(), 1)
