"""A running job's GPU readings, through one step of that job, for as long as someone watches."""

import os
import subprocess
import sys
import time
from pathlib import Path

import anyio
import msgspec
from anyio.abc import Process
from anyio.streams.buffered import BufferedByteReceiveStream

from tuiwatch.core.bus import Bus
from tuiwatch.core.errors import TuiwatchError, describe
from tuiwatch.core.events import DevicesUsed, DeviceUse, Notice
from tuiwatch.core.faults import ignoring
from tuiwatch.core.locks import Lock
from tuiwatch.core.runs import RunFolder, write_atomically
from tuiwatch.core.tasks import background_tasks
from tuiwatch.core.text import one_line
from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.slurm import commands
from tuiwatch.slurm.job import Job
from tuiwatch.slurm.sampler import INTERVAL_S

SAFE_FROM = (22, 5)
"""In earlier versions of Slurm, an overlapping step keeps the job's own next step waiting."""
READINGS_FILE, LOCK_FILE = "gauges.json", "gauges.lock"
STALE_S = 5 * INTERVAL_S
_LONGEST_LINE = 1 << 20


async def show_gauges(bus: Bus, folder: RunFolder, job: Job) -> None:
    """Publish readings until cancelled or the step ends. Viewers of one job share its step."""
    try:
        if await in_daemon_thread(commands.version) < SAFE_FROM:
            raise TuiwatchError("before Slurm 22.05, reading them could hold the job up")
        async with background_tasks(lambda: _publish_readings(bus, folder)):
            while (lock := Lock.acquire(folder.path / LOCK_FILE)) is None:
                await anyio.sleep(INTERVAL_S)
            with lock:
                await _run_step(job, folder.path / READINGS_FILE)
    except (TuiwatchError, OSError) as error:
        message = f"Its GPUs' gauges are not shown: {describe(error).rstrip('.')}."
        bus.publish(Notice(run=folder.id, key="gauges", level="info", message=message))
    finally:
        bus.publish(DevicesUsed(run=folder.id, devices=(), interval_s=0))


async def _publish_readings(bus: Bus, folder: RunFolder) -> None:
    """The readings cover only a part of the job, so they are not journalled and add no energy."""
    path, published_at = folder.path / READINGS_FILE, 0.0
    while True:
        with ignoring(OSError, ValueError):
            written_at = path.stat().st_mtime
            is_stale = abs(time.time() - written_at) > STALE_S
            if is_stale or written_at != published_at:
                uses = msgspec.json.decode(path.read_bytes(), type=tuple[DeviceUse, ...])
                bus.publish(
                    DevicesUsed(run=folder.id, devices=() if is_stale else uses, interval_s=0)
                )
                published_at = written_at
        await anyio.sleep(INTERVAL_S / 2)


async def _start_step(job: Job) -> Process:
    """Start `sampler.py` on each of the job's nodes."""
    nodes = job.node_count or 1
    command = [
        *("srun", "--overlap", f"--jobid={job.number}", f"--nodes={nodes}", f"--ntasks={nodes}"),
        *("--ntasks-per-node=1", "--immediate=5", "--job-name=tuiwatch", "--chdir=/", "--mpi=none"),
        *(sys.executable, "-P", "-m", "tuiwatch.slurm.sampler"),
    ]
    # Inside another allocation, srun would take that one's variables as its flags.
    variables = {
        name: value
        for name, value in os.environ.items()
        if name == "SLURM_CONF" or not name.startswith(("SLURM_", "SRUN_", "CUDA_VISIBLE", "ROCR_"))
    }
    return await anyio.open_process(
        command, stderr=subprocess.STDOUT, env=variables, start_new_session=True
    )


async def _run_step(job: Job, readings: Path) -> None:
    """Save the step's readings until it ends. Raises TuiwatchError if it gives none."""
    by_id: dict[tuple[str | None, int], DeviceUse] = {}
    problem = "the step found no GPU"
    process = await _start_step(job)
    try:
        assert process.stdout
        lines = BufferedByteReceiveStream(process.stdout)
        while True:
            line = await lines.receive_until(b"\n", _LONGEST_LINE)
            try:
                uses = msgspec.json.decode(line, type=list[DeviceUse])
            except ValueError:
                problem = one_line(line.decode(errors="replace"))
                continue
            if not (uses or by_id):
                raise TuiwatchError(problem)
            by_id |= {(use.node, use.index): use for use in uses}
            write_atomically(readings, msgspec.json.encode([by_id[key] for key in sorted(by_id)]))
    except (anyio.IncompleteRead, anyio.DelimiterNotFound):
        if not by_id:
            raise TuiwatchError(problem) from None
    finally:
        with anyio.move_on_after(STALE_S, shield=True):
            await process.aclose()  # It closes the step's stdin, which ends it cleanly.
