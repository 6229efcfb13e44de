"""Signals a job's processes, and waits for them, where no relay is there to do so."""

import signal
from collections.abc import Callable, Iterable

import anyio
import psutil

from tuiwatch.core.faults import ignoring

POLL_S = 0.1


class Termination:
    """Stops a job as its relay would: with TERM, and with KILL after a grace period."""

    def __init__(self, find_processes: Callable[[], Iterable[psutil.Process]]) -> None:
        self._find_processes = find_processes
        self.processes: list[psutil.Process] = []
        """The processes that have been signalled so far."""

    async def run(self, grace_s: float) -> None:
        self.processes += self._find_processes()
        send_signals(self.processes, signal.SIGTERM, signal.SIGCONT)
        await anyio.sleep(grace_s)
        self.processes += self._find_processes()
        send_signals(self.processes, signal.SIGKILL)


async def until_ended(processes: list[psutil.Process]) -> None:
    """Wait until none of the processes is alive. The list may grow meanwhile."""
    while any(map(is_alive, processes)):
        await anyio.sleep(POLL_S)


def send_signals(processes: list[psutil.Process], *numbers: int) -> None:
    for process in dict.fromkeys(processes):
        with ignoring(psutil.Error):  # psutil refuses a PID that has been reused.
            for number in numbers:
                process.send_signal(number)


def is_alive(process: psutil.Process) -> bool:
    with ignoring(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
