"""File locks that show whether a process lives. Unlike a PID, a lock ends with its holder."""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, Self

from tuiwatch.core.faults import ignoring

LockState = Literal["held", "free", "unknown"]


def host_name() -> str:
    return os.uname().nodename


class Lock:
    """A held lock. A child process that is given `fd` holds it too."""

    def __init__(self, fd: int) -> None:
        self.fd = fd

    @classmethod
    def acquire(cls, path: Path) -> Self | None:
        """Take the lock, and note this host in it. None if another process has it."""
        fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        # Retry, since `lock_state` in another process takes the lock for microseconds.
        for _ in range(5):
            try:
                fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                time.sleep(0.005)
                continue
            except OSError:
                pass  # This file system has no locks: `lock_state` will say "unknown".
            with ignoring(OSError):  # On a full disk, the lock is held all the same.
                os.ftruncate(fd, os.pwrite(fd, os.fsencode(host_name()), 0))
            return cls(fd)
        os.close(fd)
        return None

    @classmethod
    def acquire_shared(cls, path: Path) -> Self | None:
        """Keep `acquire` from the lock, along with others. `lock_state` does not show this."""
        fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(fd, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(fd)
            return None
        except OSError:
            pass  # This file system has no locks.
        return cls(fd)

    def release(self) -> None:
        """Close this process's descriptor; a child may still hold the lock. Safe to repeat."""
        if self.fd >= 0:
            os.close(self.fd)
            self.fd = -1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


@contextlib.contextmanager
def locking_folder(path: Path) -> Iterator[None]:
    """Wait for other processes to leave such a block, so that no change of theirs is lost.

    The block runs all the same if the folder is missing, or its file system has no locks.
    """
    with contextlib.ExitStack() as stack:
        with ignoring(OSError):
            fd = os.open(path, os.O_RDONLY)
            stack.callback(os.close, fd)
            fcntl.flock(fd, fcntl.LOCK_EX)
        yield


def is_held(fd: int) -> bool:
    """Whether the lock on a file that is open here is held elsewhere."""
    try:
        fcntl.flock(fd, fcntl.LOCK_SH | fcntl.LOCK_NB)
        fcntl.flock(fd, fcntl.LOCK_UN)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def lock_state(path: Path) -> LockState:
    """Whether the lock at `path` is held."""
    try:
        fd = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return "free"
    except OSError:
        return "unknown"
    try:
        fcntl.flock(fd, fcntl.LOCK_SH | fcntl.LOCK_NB)
        holder = os.fsdecode(os.read(fd, 256))
    except BlockingIOError:
        return "held"
    except OSError:
        return "unknown"
    finally:
        os.close(fd)
    # Not every network file system shows one host's locks to another.
    return "free" if holder in ("", host_name()) else "unknown"
