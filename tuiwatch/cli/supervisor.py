"""The detached process that hosts a run: `python -m tuiwatch.cli.supervisor MODE FOLDER LOCK`."""

import importlib
import os
import signal
import sys
from pathlib import Path

import anyio
import msgspec

from tuiwatch.core.bus import Bus, Subscription
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import Loading
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.settings import Thresholds, load_settings
from tuiwatch.jobs.detach import read_orders
from tuiwatch.jobs.supervisor import supervise
from tuiwatch.jobs.work import Work

WORK = {
    "command": "tuiwatch.jobs.command:Command",
    "sweep": "tuiwatch.executor.sweep.work:SweepWork",
    "bench": "tuiwatch.bench.work:Benchmark",
    "remote": "tuiwatch.remote.job:RemoteCommand",
    "pod": "tuiwatch.pods.work:PodRun",
}
"""Where each kind of work lives. Only the one in use is imported, to keep this process small."""


async def host(folder: RunFolder, *, resume: bool) -> None:
    orders = read_orders(folder)
    module, name = WORK[orders.work["work"]].split(":")
    work: Work = msgspec.convert(orders.work, getattr(importlib.import_module(module), name))
    bus = Bus()
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(_close_stdout_once_caught_up, bus.subscribe())
        await supervise(
            bus, folder, work, notify=orders.notify, thresholds=_thresholds(), resume=resume
        )
        tasks.cancel_scope.cancel()


def _thresholds() -> Thresholds:
    try:
        return load_settings().alerts
    except TuiwatchError:  # Viewers tell the user; the job must go on all the same.
        return Thresholds()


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
    # Not SIG_IGN, which the processes of a sweep or a link would inherit.
    signal.signal(signal.SIGHUP, lambda *_: None)
    anyio.run(lambda: host(RunFolder(Path(path)), resume=mode == "resume"))


if __name__ == "__main__":
    main()
