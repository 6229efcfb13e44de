"""The threads and processes that a function trial has started, such as a background save."""

import multiprocessing
import os
import sys
import threading
import traceback
from types import FrameType

import psutil

from tuiwatch.core.faults import ignoring
from tuiwatch.devices.processes import open_files

SERVER_THREADS = "tuiwatch-server"
"""The name prefix of the threads that serve the worker's own requests."""
LOADER_WORKER = "pt_data_worker"
"""The name that torch gives to a DataLoader's worker processes."""


class Children:
    """The threads and processes that have started work since this object was made."""

    def __init__(self) -> None:
        # A pool outlives the trial that made it, and its idle threads serve the next trial.
        self.earlier_threads = {t for t in threading.enumerate() if not _is_idle(t)}
        self._earlier_processes = _worker_processes()

    def threads(self) -> list[threading.Thread]:
        """The threads that are at work for this trial."""
        new = (thread for thread in threading.enumerate() if thread not in self.earlier_threads)
        return [t for t in new if not t.name.startswith(SERVER_THREADS) and not _is_idle(t)]

    def processes(self) -> set[psutil.Process]:
        return _worker_processes() - self._earlier_processes

    def terminate(self) -> None:
        """Send TERM, but not to a DataLoader's workers: their death would interrupt a save."""
        for process in self.processes():
            with ignoring(psutil.Error):
                if process.name() != LOADER_WORKER:
                    process.terminate()

    def unfinished(self) -> list[str]:
        """The names of the children to wait for: not daemons, idle pools or libraries' helpers."""
        threads = [t.name for t in self.threads() if not t.daemon or _pending_results(_calls(t))]
        is_daemon = {child.pid: child.daemon for child in multiprocessing.active_children()}
        names = []
        for process in self.processes():
            with ignoring(psutil.Error):
                is_helper = is_daemon.get(process.pid, _shares_a_pipe_with_us(process))
                if not is_helper and process.status() != psutil.STATUS_ZOMBIE:
                    names.append(process.name())
        return threads + names


def _worker_processes() -> set[psutil.Process]:
    """All that the worker has started: the relay's descendants, since it adopts orphans."""
    return set(psutil.Process(os.getppid()).children(recursive=True))


def _is_idle(thread: threading.Thread) -> bool:
    """Whether the thread is waiting to be given work, in a pool or on a queue."""
    calls = _calls(thread)
    if (pending := _pending_results(calls)) is not None:
        return pending == 0
    is_in_pool = next(iter(calls), None) in (
        "concurrent.futures.thread._worker",
        "multiprocessing.pool.worker",
    )
    return is_in_pool or "queue.get" in list(calls)[:2]


def _pending_results(calls: dict[str, FrameType]) -> int | None:
    """How many tasks a `multiprocessing.Pool` has left, if these calls collect its results."""
    frame = calls.get("multiprocessing.pool._handle_results")
    return None if frame is None else len(frame.f_locals.get("cache", ()))


def _calls(thread: threading.Thread) -> dict[str, FrameType]:
    """The thread's frames by `module.function`, innermost first."""
    innermost = sys._current_frames().get(thread.ident or 0)
    frames = [frame for frame, _ in traceback.walk_stack(innermost)] if innermost else []
    return {f"{f.f_globals.get('__name__')}.{f.f_code.co_name}": f for f in frames}


def _shares_a_pipe_with_us(process: psutil.Process) -> bool:
    """Whether it is a library's helper, such as torch's compile workers, which never ends."""
    ours = dict(open_files(os.getpid()))
    pipes = {path for path in ours.values() if path.startswith("pipe:")} - {ours.get(1)}
    return any(path in pipes for _, path in open_files(process.pid))
