"""Which run this process logs to."""

import atexit
import contextlib
import os
import sys
import threading
from collections.abc import Callable, Container, Iterable, Iterator
from pathlib import Path

import tuiwatch
from tuiwatch.core.errors import TuiwatchError, describe
from tuiwatch.core.events import Event, JobStatus, RunStarted
from tuiwatch.core.faults import ignoring
from tuiwatch.core.journal import JournalWriter, unsaved_points_message
from tuiwatch.core.locks import Lock
from tuiwatch.core.runs import RUN_VARIABLE, RunFolder

_RANK_VARIABLES = ("RANK", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "LOCAL_RANK")


class Session:
    """A run being logged to. Without a folder it discards everything, as other ranks do."""

    def __init__(self, folder: RunFolder | None, hook: Callable[[], None] | None = None) -> None:
        self.folder = folder
        self.run = folder.id if folder else ""
        self.hook = hook
        self.step = 0
        """The last step that was given or counted."""
        self.counting = threading.RLock()
        self.lock: Lock | None = None
        """Held if this process made the run, and so must record its end."""
        self._is_closed = False
        self._writer = JournalWriter(folder) if folder else None

    def write(self, event: Event) -> None:
        if self._writer:
            try:
                self._writer.write((event,))
            except OSError as error:
                warn_once("disk", f"cannot save events ({describe(error)}); training goes on")
                self._writer.note_unsaved_points()
            if self._is_closed:  # Nobody will close it again after a late thread's write.
                self._writer.close()

    def close(self) -> None:
        self._is_closed = True
        if self._writer:
            self._writer.close()
            self._writer.note_unsaved_points()
            if lost := self._writer.unsaved_points:
                warn_once(f"lost {self.run}", unsaved_points_message(lost))

    def forked(self) -> None:
        """In a child process: write a file of its own, and do not keep the run alive."""
        self.counting = threading.RLock()
        self._writer = JournalWriter(self.folder) if self.folder else None
        if self.lock:
            self.lock.release()
            self.lock = None


active: Session | None = None
by_thread: dict[threading.Thread, Session] = {}
"""Threads that have outlived the trial that started them, and still log to it."""
_starting = threading.RLock()
_warned: set[str] = set()


def warn_once(topic: str, message: str) -> None:
    # Not `warnings`, which a script may have turned into errors.
    if topic not in _warned and len(_warned) < 100:
        _warned.add(topic)
        with ignoring(Exception):
            print(f"tuiwatch: {message}", file=sys.stderr)


def current(*, name: str | None = None, all_ranks: bool = False) -> Session:
    """The process's session, begun on first use."""
    global active
    if by_thread and (own := by_thread.get(threading.current_thread())):
        return own
    with _starting:
        if active is None or (all_ranks and active.folder is None):
            active = _begin(name) if all_ranks or rank() == 0 else Session(None)
        return active


@contextlib.contextmanager
def logging_to(folder: RunFolder, hook: Callable[[], None] | None = None) -> Iterator[Session]:
    """Send this process's logging to another run for a while, as a worker does for a trial.

    `hook` is called after each `log`. It may block, or raise into the caller.
    """
    global active
    before = active
    session = active = Session(folder, hook)
    try:
        yield session
    finally:
        active, session.hook = before, None
        session.close()


def keep_logging_to(session: Session, threads: Iterable[threading.Thread]) -> None:
    """Have these threads log to `session` until they are released."""
    by_thread.update(dict.fromkeys(threads, session))


def release_threads(*, but: Container[threading.Thread]) -> None:
    """Have threads log to the active session again, except for those in `but`."""
    for thread in [thread for thread in by_thread if thread not in but]:
        del by_thread[thread]


def rank() -> int:
    given = (os.environ.get(variable, "") for variable in _RANK_VARIABLES)
    first = next((int(text) for text in given if text.isdecimal()), None)
    # torch.multiprocessing.spawn sets no variable.
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return int(distributed.get_rank())
    return first or 0


def _begin(name: str | None) -> Session:
    joined = Path(os.environ.get(RUN_VARIABLE, ""))
    if joined.name and (joined / "events").is_dir():
        session = Session(RunFolder(joined))
    else:
        try:
            session = _create_run(name)
        except (TuiwatchError, OSError, RuntimeError) as error:
            warn_once("disk", f"nothing will be logged: {describe(error)}")
            return Session(None)
    _call_at_exit(session)
    return session


def _call_at_exit(session: Session) -> None:
    atexit.register(_end, session)
    if _is_multiprocessing_child():  # A forked child exits without calling `atexit`.
        import multiprocessing.util

        multiprocessing.util.Finalize(None, _end, (session,), exitpriority=0)


def _is_multiprocessing_child() -> bool:
    multiprocessing = sys.modules.get("multiprocessing")
    return multiprocessing is not None and multiprocessing.parent_process() is not None


def _create_run(name: str | None) -> Session:
    script = Path(sys.argv[0]).stem if sys.argv and sys.argv[0][:1] not in ("", "-") else "python"
    started = RunStarted(name=name or script, command=tuple(sys.orig_argv), path=os.getcwd())
    folder, lock = RunFolder.create(started)
    session = Session(folder)
    session.lock = lock
    # A child may leave by `os._exit`, and a pool ends its idle workers with a signal.
    is_child = os.getpid() != tuiwatch._IMPORTED_BY_PID or _is_multiprocessing_child()
    session.write(
        JobStatus(run=folder.id, status="running", pid=os.getpid(), exits_silently=is_child)
    )
    return session


def _end(session: Session) -> None:
    if session.lock:
        # Python does not tell an exit handler the code, but an uncaught error implies one.
        error = None if hasattr(sys, "ps1") else getattr(sys, "last_value", None)
        if _is_multiprocessing_child() and isinstance(sys.exception(), Exception):
            error = sys.exception()
        interrupted = isinstance(error, KeyboardInterrupt)
        session.write(
            JobStatus(
                run=session.run,
                status="cancelled" if interrupted else "exited",
                exit_code=130 if interrupted else 1 if error else None,
                last_lines=(f"{type(error).__name__}: {error}"[:500],) if error else (),
            )
        )
    session.close()
    if session.lock:
        session.lock.release()
        session.lock = None


def _after_fork() -> None:
    global _starting
    _starting = threading.RLock()
    if active:
        active.forked()


os.register_at_fork(after_in_child=_after_fork)
