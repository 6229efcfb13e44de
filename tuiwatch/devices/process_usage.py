"""Records the CPU time and the memory of a job's processes."""

import time

import anyio
import psutil

from tuiwatch.core.bus import Bus
from tuiwatch.core.events import ProcessesUsed
from tuiwatch.core.faults import ignoring
from tuiwatch.core.threads import DaemonWorker
from tuiwatch.devices.processes import family

MIN_INTERVAL_S, MAX_INTERVAL_S = 1.0, 30.0
REST_FACTOR = 1000
"""Counting shared memory costs more the larger the job is, so the pause grows with that cost."""


async def record_processes(bus: Bus, run: str, root: int) -> None:
    """Publish `ProcessesUsed` for `root` and its descendants, until cancelled."""
    worker = DaemonWorker("processes")
    counted_cpu_s, _, cost_s = await worker.run(lambda: _read(root))
    started_at = counted_at = time.monotonic()
    while True:
        by_age = min(max((counted_at - started_at) / 10, MIN_INTERVAL_S), MAX_INTERVAL_S)
        await anyio.sleep(by_age if counted_at == started_at else max(by_age, REST_FACTOR * cost_s))
        cpu_s, memory_bytes, cost_s = await worker.run(lambda: _read(root))
        before, counted_at = counted_at, time.monotonic()
        if memory_bytes:
            bus.publish(
                ProcessesUsed(
                    run=run,
                    # The total falls if a process leaves the family along with its time.
                    cpu_s=round(max(cpu_s - counted_cpu_s, 0.0), 2),
                    interval_s=round(counted_at - before, 3),
                    memory_bytes=memory_bytes,
                )
            )
        counted_cpu_s = cpu_s


def _read(root: int) -> tuple[float, int, float]:
    """The family's CPU seconds so far, its memory, and the CPU seconds that reading them took."""
    began, cpu_s, memory_bytes = time.thread_time(), 0.0, 0
    for pid in family(root):
        with ignoring(psutil.Error):
            process = psutil.Process(pid)
            times = process.cpu_times()
            cpu_s += times.user + times.system + times.children_user + times.children_system
            # A loader's workers share most of their pages, which the plain size counts for each.
            memory_bytes += (
                process.memory_full_info().pss if psutil.LINUX else process.memory_info().rss
            )
    return cpu_s, memory_bytes, time.thread_time() - began
