"""The detached process that hosts a run: `python -m tuiwatch.cli.supervisor MODE FOLDER LOCK`."""

import importlib
import os
import signal
import sys
from pathlib import Path

import anyio
import msgspec

from tuiwatch.core.bus import Bus, Subscription
from tuiwatch.core.events import JobStatus, Loading
from tuiwatch.core.faults import report
from tuiwatch.core.logs import set_up_logging
from tuiwatch.core.package_files import remember_package_files
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.settings import load_known_settings
from tuiwatch.jobs.detach import read_config
from tuiwatch.jobs.job_spec import JobSpec
from tuiwatch.jobs.supervisor import supervise

JOB_SPECS = {
    "command": "tuiwatch.jobs.command:Command",
    "adopted": "tuiwatch.jobs.adopted:Adopted",
    "sweep": "tuiwatch.executor.sweep.job_spec:SweepSpec",
    "bench": "tuiwatch.bench.work:Benchmark",
    "remote": "tuiwatch.remote.job:RemoteCommand",
    "pod": "tuiwatch.pods.job_spec:PodRun",
}
"""Where each kind of work lives. Only the one in use is imported, to keep this process small."""


async def host(folder: RunFolder, *, resume: bool) -> None:
    config = read_config(folder)
    module, name = JOB_SPECS[config.work["work"]].split(":")
    work: JobSpec = msgspec.convert(config.work, getattr(importlib.import_module(module), name))
    bus = Bus()
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(_close_stdout_once_caught_up, bus.subscribe())
        tasks.start_soon(_ignore_term_while_queued, bus.subscribe(), folder.id)
        thresholds = load_known_settings().alerts
        await supervise(
            bus,
            folder,
            work,
            notify=config.notify,
            thresholds=thresholds,
            stop_on=config.stop_on,
            resume=resume,
        )
        tasks.cancel_scope.cancel()


async def _ignore_term_while_queued(batches: Subscription, run: str) -> None:
    """A queued job's environment is only in this process, so no other could start the job."""
    with batches:
        async for batch in batches:
            for status in (e for e in batch if isinstance(e, JobStatus) and e.run == run):
                is_queued = status.status == "queued"
                signal.signal(signal.SIGTERM, _do_nothing if is_queued else signal.SIG_DFL)


def _do_nothing(*_: object) -> None:
    """Used in place of SIG_IGN, which the processes of a sweep or a link would inherit."""


async def _close_stdout_once_caught_up(batches: Subscription) -> None:
    """Whoever revived this supervisor waits for that."""
    with batches:
        async for batch in batches:
            if any(isinstance(e, Loading) and e.read_bytes == e.total_bytes for e in batch):
                break
    with open(os.devnull, "wb") as null:
        os.dup2(null.fileno(), 1)


def main() -> None:
    mode, path, lock_fd = sys.argv[1:]
    os.set_inheritable(int(lock_fd), False)
    signal.signal(signal.SIGHUP, _do_nothing)
    folder = RunFolder(Path(path))
    remember_package_files()
    set_up_logging(folder.supervisor_log)
    try:
        anyio.run(lambda: host(folder, resume=mode == "resume"))
    except Exception as error:
        sys.exit(report(error))


if __name__ == "__main__":
    main()
