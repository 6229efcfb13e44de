"""The threads and processes that a function trial has started, such as a background save."""

import multiprocessing
import os
import sys
import threading

import psutil

from tuiwatch.core.faults import ignoring
from tuiwatch.devices.processes import open_files

SERVER_THREADS = "tuiwatch-server"
"""The name prefix of the threads that serve the worker's own requests."""


class Children:
    """The threads and processes that have started since this object was made."""

    def __init__(self) -> None:
        self._earlier_threads = set(threading.enumerate())
        self._earlier_processes = _worker_processes()

    def threads(self) -> list[threading.Thread]:
        new = (thread for thread in threading.enumerate() if thread not in self._earlier_threads)
        return [thread for thread in new if not thread.name.startswith(SERVER_THREADS)]

    def processes(self) -> set[psutil.Process]:
        return _worker_processes() - self._earlier_processes

    def unfinished(self) -> list[str]:
        """The names of the children to wait for: not daemons, idle pools or libraries' helpers."""
        threads = [t.name for t in self.threads() if not t.daemon and not _is_idle_in_a_pool(t)]
        is_daemon = {child.pid: child.daemon for child in multiprocessing.active_children()}
        names = []
        for process in self.processes():
            with ignoring(psutil.Error):
                is_helper = is_daemon.get(process.pid, _shares_a_pipe_with_us(process))
                if not is_helper and process.status() != psutil.STATUS_ZOMBIE:
                    names.append(process.name())
        return threads + names


def _worker_processes() -> set[psutil.Process]:
    """The relay adopts orphans, so its descendants are all that the worker has started."""
    return set(psutil.Process(os.getppid()).children(recursive=True))


def _is_idle_in_a_pool(thread: threading.Thread) -> bool:
    frame = sys._current_frames().get(thread.ident or 0)
    return frame is not None and frame.f_globals["__name__"] == "concurrent.futures.thread"


def _shares_a_pipe_with_us(process: psutil.Process) -> bool:
    """A library's helper, such as torch's compile workers, waits on a pipe and never ends."""
    ours = dict(open_files(os.getpid()))
    pipes = {path for path in ours.values() if path.startswith("pipe:")} - {ours.get(1)}
    return any(path in pipes for _, path in open_files(process.pid))
