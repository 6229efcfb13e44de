"""What the kernel says of a job's processes. None of it needs permission to trace them."""

import os
import shlex
import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import psutil

from tuiwatch.core.faults import ignoring
from tuiwatch.core.masking import mask_command
from tuiwatch.core.observation import Process
from tuiwatch.core.text import encodable
from tuiwatch.devices.processes import family, is_python
from tuiwatch.jobs.relay_start import is_relay_command

_RANK_VARIABLES = ("RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "LOCAL_RANK", "SLURM_PROCID")
_LONGEST_COMMAND = 200
_SHORTEST_CPU_SPAN_S = 0.1
"""CPU time comes in ticks, so a process that was seen only once would seem idle."""


class ProcessWatch:
    """Follows the processes below `root`, also those that start while it watches."""

    def __init__(self, root: int) -> None:
        self._root = root
        self._watched: dict[int, _Watched | None] = {}
        """None for the processes that are tuiwatch's own."""
        self.sample()

    @property
    def has_processes(self) -> bool:
        return any(self._watched.values())

    @property
    def python_pids(self) -> list[int]:
        return [pid for pid, watched in self._watched.items() if watched and watched.is_python]

    def sample(self) -> list[int]:
        """Take a reading of each process, and return the PIDs of those that are alive."""
        alive = []
        for pid in family(self._root):
            with ignoring(psutil.Error):
                if pid not in self._watched:
                    process = psutil.Process(pid)
                    self._watched[pid] = None if _is_ours(process) else _Watched(process)
                if (watched := self._watched[pid]) and watched.sample():
                    alive.append(pid)
        return alive

    def finish(self) -> list[Process]:
        """Every process that was seen. Empty if none is left, since the job has then ended."""
        if not self.sample():
            return []
        seen = (watched.summary() for watched in self._watched.values() if watched)
        return [process for process in seen if process.state and process.name != "py-spy"]


class _Watched:
    def __init__(self, process: psutil.Process) -> None:
        self._process = process
        self.is_python = is_python(process)
        self._parent = process.ppid()
        self._environment: Mapping[str, str] = {}
        with ignoring(psutil.AccessDenied):
            self._environment = process.environ()
        self._command = shlex.join(mask_command(process.cmdline()))[:_LONGEST_COMMAND]
        self._name, self._memory_bytes = "", 0
        self._states: Counter[str] = Counter()
        self._waits: Counter[str] = Counter()
        self._first = self._last = self._counters()

    def sample(self) -> bool:
        """False if the process has ended. Raises psutil.Error."""
        process = self._process
        with process.oneshot():
            if (state := process.status()) == psutil.STATUS_ZOMBIE:
                return False
            # A loader's worker renames itself after the fork.
            self._name, self._memory_bytes = process.name(), process.memory_info().rss
            self._last = self._counters()
        self._states[state] += 1
        with ignoring(OSError):
            if (wait := Path(f"/proc/{process.pid}/wchan").read_text()) not in ("", "0"):
                self._waits[wait] += 1
        return True

    def summary(self) -> Process:
        elapsed_s, cpu_s, wakeups = (b - a for a, b in zip(self._first, self._last, strict=True))
        state = _most_common(self._states)
        return Process(
            pid=self._process.pid,
            parent=self._parent,
            name=encodable(self._name),
            command=encodable(self._command),
            is_python=self.is_python,
            rank=self._number(*_RANK_VARIABLES),
            world_size=self._number("WORLD_SIZE", "OMPI_COMM_WORLD_SIZE"),
            local_world_size=self._number("LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"),
            state=state,
            kernel_wait=None if state == psutil.STATUS_RUNNING else _most_common(self._waits),
            cpu_percent=100 * cpu_s / elapsed_s if elapsed_s >= _SHORTEST_CPU_SPAN_S else None,
            memory_bytes=self._memory_bytes,
            wakeups=int(wakeups),
        )

    def _counters(self) -> tuple[float, float, int]:
        """The time, the CPU seconds used, and how often the main thread has gone to sleep."""
        cpu = self._process.cpu_times()
        return time.monotonic(), cpu.user + cpu.system, self._process.num_ctx_switches().voluntary

    def _number(self, *variables: str) -> int | None:
        values = (self._environment.get(name, "") for name in variables)
        return next((int(value) for value in values if value.isdecimal() and len(value) < 9), None)


def _is_ours(process: psutil.Process) -> bool:
    return process.pid == os.getpid() or is_relay_command(process.cmdline())


def _most_common(counts: Counter[str]) -> str | None:
    return counts.most_common(1)[0][0] if counts else None
