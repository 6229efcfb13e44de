"""Keeps what one function trial does to its process from reaching the next."""

import contextlib
import os
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

from tuiwatch.core.faults import ignoring
from tuiwatch.core.runs import RUN_VARIABLE

_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


@contextlib.contextmanager
def own_process_state(run_folder: Path) -> Iterator[None]:
    """Afterwards the working folder, environment, signal handlers and streams are as they were."""
    folder, environment = os.open(".", os.O_RDONLY), dict(os.environ)
    handlers = {number: signal.getsignal(number) for number in _SIGNALS}
    streams, arguments = (sys.stdout, sys.stderr), list(sys.argv)
    os.environ[RUN_VARIABLE] = str(run_folder)  # For the processes that the trial starts.
    try:
        yield
    finally:
        _flush()
        sys.stdout, sys.stderr = streams
        sys.argv = arguments
        for number, handler in handlers.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)
        os.fchdir(folder)
        os.close(folder)


@contextlib.contextmanager
def printing_to(descriptor: int) -> Iterator[None]:
    """Redirect stdout and stderr, C code's and children's too, to `descriptor`. Closes it after."""
    saved = os.dup(1), os.dup(2)
    try:
        _point_at(descriptor, descriptor)
        yield
    finally:
        _point_at(*saved)
        for fd in *saved, descriptor:
            os.close(fd)


def can_print() -> bool:
    """Whether stdout and stderr are still open. A logger that tees them may have closed them."""
    try:
        return not (sys.stdout.closed or sys.stderr.closed)
    except ValueError:  # The stream was detached from its buffer.
        return False


def exit_forked_child(code: int) -> None:
    """End a child that the trial forked. It has none of the worker's threads to return to."""
    _flush()
    os._exit(code)


def _point_at(stdout: int, stderr: int) -> None:
    _flush()
    os.dup2(stdout, 1)
    os.dup2(stderr, 2)


def _flush() -> None:
    for stream in sys.stdout, sys.stderr:
        with ignoring(OSError, ValueError, AttributeError):
            stream.flush()
