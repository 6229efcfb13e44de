"""Records the CPU time and the memory of a job's processes."""

import time
from dataclasses import dataclass
from pathlib import Path

import anyio
import psutil

from tuiwatch.core.bus import Bus
from tuiwatch.core.events import ProcessesUsed
from tuiwatch.core.faults import ignoring
from tuiwatch.core.threads import DaemonWorker
from tuiwatch.devices.processes import family

MIN_INTERVAL_S, MAX_INTERVAL_S = 1.0, 30.0
REST_FACTOR = 1000
"""Reading costs more the larger the job is, so the pause grows with that cost."""
STILL_CPU_SHARE, CLOCK_TICK_S = 0.01, 0.01
"""The background threads of a job that hangs use less than this share of a core."""
STILL_BYTES_PER_S = 4096
"""torchrun's heartbeats come to under 1 kB a second, and any loading to far more."""


@dataclass(slots=True)
class _Reading:
    cpu_s: float = 0.0
    cost_s: float = 0.0
    """The CPU seconds that the reading took."""
    job_cpu_s: float = 0.0
    """Without the root's, since a relay keeps waking however its job stands."""
    job_io_bytes: int = 0
    is_blocked: bool = False
    is_alive: bool = False

    def is_still_since(self, before: "_Reading", interval_s: float) -> bool:
        cpu_s = abs(self.job_cpu_s - before.job_cpu_s)
        is_idle = cpu_s <= STILL_CPU_SHARE * interval_s + CLOCK_TICK_S
        is_quiet = abs(self.job_io_bytes - before.job_io_bytes) <= STILL_BYTES_PER_S * interval_s
        return self.is_blocked and is_idle and is_quiet


class _Memory:
    """Counting shared pages takes about 4 ms a GB, so it has a slower pace than the CPU."""

    def __init__(self, root: int) -> None:
        self._root = root
        self._bytes, self._due_at = 0, 0.0

    def latest_bytes(self) -> int:
        if time.monotonic() >= self._due_at:
            began = time.thread_time()
            self._bytes = sum(map(_memory_of, family(self._root)))
            self._due_at = time.monotonic() + REST_FACTOR * (time.thread_time() - began)
        return self._bytes


async def record_processes(bus: Bus, run: str, root: int) -> None:
    """Publish `ProcessesUsed` for `root` and its descendants, until cancelled."""
    worker, memory = DaemonWorker("processes"), _Memory(root)
    last = await worker.run(lambda: _read(root))
    started_at = counted_at = time.monotonic()
    while True:
        by_age = min(max((counted_at - started_at) / 10, MIN_INTERVAL_S), MAX_INTERVAL_S)
        rest_s = 0 if counted_at == started_at else REST_FACTOR * last.cost_s
        await anyio.sleep(max(by_age, rest_s))
        reading = await worker.run(lambda: _read(root))
        before, counted_at = counted_at, time.monotonic()
        if reading.is_alive and (memory_bytes := await worker.run(memory.latest_bytes)):
            bus.publish(
                ProcessesUsed(
                    run=run,
                    # The total falls if a process leaves the family along with its time.
                    cpu_s=round(max(reading.cpu_s - last.cpu_s, 0.0), 2),
                    interval_s=round(counted_at - before, 3),
                    memory_bytes=memory_bytes,
                    is_still=reading.is_still_since(last, counted_at - before),
                )
            )
        last = reading


def _read(root: int) -> _Reading:
    began, reading, pids = time.thread_time(), _Reading(), list(family(root))
    parents, blocked = {root}, set()
    for pid in pids:
        with ignoring(psutil.Error, OSError):
            process = psutil.Process(pid)
            times = process.cpu_times()
            cpu_s = times.user + times.system + times.children_user + times.children_system
            reading.cpu_s += cpu_s
            reading.is_alive |= process.status() != psutil.STATUS_ZOMBIE
            if pid != root and psutil.LINUX:
                io = process.io_counters()
                reading.job_cpu_s += cpu_s
                reading.job_io_bytes += io.read_chars + io.write_chars + io.read_bytes
                parents.add(process.ppid())
                if not _sleeps_by_choice(pid):
                    blocked.add(pid)
    # A launcher sleeps between looks at its ranks, so only processes without children count.
    reading.is_blocked = bool(blocked) and set(pids) - parents <= blocked
    reading.cost_s = time.thread_time() - began
    return reading


def _memory_of(pid: int) -> int:
    """A loader's workers share most of their pages, which the plain size counts for each."""
    with ignoring(psutil.Error, OSError):
        process = psutil.Process(pid)
        return process.memory_full_info().pss if psutil.LINUX else process.memory_info().rss
    return 0


def _sleeps_by_choice(pid: int) -> bool:
    """As in `sleep 2h`, or in a loop that waits for a file. True if the kernel does not say."""
    wait = Path(f"/proc/{pid}/wchan").read_text()
    # Before Python 3.11, `time.sleep` is a `select`.
    return wait in ("", "0") or "nanosleep" in wait or "select" in wait
