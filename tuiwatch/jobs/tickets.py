"""Holds a place in this machine's queue for GPUs, and notices cheaply when the queue changes."""

import contextlib
import os
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

from tuiwatch.core.environment import private_folder
from tuiwatch.core.faults import ignoring
from tuiwatch.core.locks import Lock, lock_state
from tuiwatch.devices.ticket_files import (
    Waiter,
    details_path,
    queue_folder,
    read_queue,
    write_details,
)

FAR_BACK_POLL_S = 1.5
"""How often a job that is far back in the queue checks for a change."""
REREAD_S = 120.0
"""How often the queue is read unprompted, since older versions announce no changes."""
_CHANGES_FILE = ".changed"


class HeldTicket(NamedTuple):
    """A ticket of this process, as the plain data that a `JobSpec` can carry. Never stored."""

    waiter: Waiter
    fd: int


class Ticket:
    """A place in the queue, until its `with` block ends. It is as of the last `refresh`."""

    def __init__(self, waiter: Waiter, lock: Lock) -> None:
        self.waiter, self.lock = waiter, lock
        self.ahead: list[Waiter] = []
        """The earlier waiters that could take one of its GPUs, from the first."""
        self._changes_path = queue_folder() / _CHANGES_FILE
        self._changed_at_ns: int | None = None
        self._read_at: float | None = None
        self._watched: list[Path] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self.lock:
            _discard(self.waiter.ticket)
            announce_change()

    @property
    def rivals(self) -> list[Waiter]:
        """The waiters `ahead` that were started within the same lease as this one, or in none."""
        return [other for other in self.ahead if other.competes_with(self.waiter)]

    @property
    def unclaimed_gpus(self) -> frozenset[str]:
        """Those of its GPUs that no rival could take."""
        return self.waiter.gpus.difference(*(other.gpus for other in self.rivals))

    @property
    def is_far_back(self) -> bool:
        """Whether rivals want all of its GPUs, and there are more rivals than GPUs."""
        return not self.unclaimed_gpus and len(self.rivals) > len(self.waiter.gpus)

    def is_stale(self) -> bool:
        """Whether the queue may have changed. The cost does not grow with the queue's length."""
        return (
            self._read_at is None
            or time.monotonic() - self._read_at > REREAD_S
            or self._last_change_ns() != self._changed_at_ns
            or any(lock_state(path) == "free" for path in self._watched)
        )

    def refresh(self) -> None:
        is_new = self._read_at is None
        self._changed_at_ns, self._read_at = self._last_change_ns(), time.monotonic()
        waiters, abandoned = read_queue()
        for name in abandoned:
            _discard(name)
        own = self.waiter.ticket
        index = next((i for i, each in enumerate(waiters) if each.ticket == own), len(waiters))
        if abandoned or (is_new and waiters[index + 1 :]):
            announce_change()
        self.waiter = waiters[index] if index < len(waiters) else self.waiter
        self.ahead = [other for other in waiters[:index] if other.gpus & self.waiter.gpus]
        # A waiter that is killed announces nothing. The next in line notices, as do all it blocks.
        rivals = self.rivals
        firsts = (next((w for w in rivals if gpu in w.gpus), None) for gpu in self.waiter.gpus)
        watched = {other.ticket for other in (*waiters[:index][-1:], *firsts) if other}
        self._watched = [queue_folder() / name for name in watched]

    def ask_for(self, gpus: frozenset[str]) -> None:
        """Change which GPUs it could take, and keep its place."""
        if gpus != self.waiter.gpus:
            self.waiter, self._read_at = replace(self.waiter, gpus=gpus), None
            with ignoring(OSError):
                write_details(self.waiter)
            announce_change()

    def _last_change_ns(self) -> int | None:
        try:
            return os.stat(self._changes_path).st_mtime_ns
        except OSError:
            return None


def ticket(name: str, gpus: Iterable[str], *, within: str, run: str | None) -> Ticket:
    """Take a place at the end of those with the run's priority."""
    private_folder("queue")
    queue_folder().mkdir(exist_ok=True)
    path = queue_folder() / f"{time.time_ns():020}-{os.urandom(4).hex()}"
    draft = path.with_name(f".{path.name}")
    lock = Lock.acquire(draft)
    assert lock, "a new ticket's lock cannot be held already"
    with contextlib.ExitStack() as on_error:
        waiter = Waiter(path.name, name, frozenset(gpus), within, run)
        own = on_error.enter_context(Ticket(waiter, lock))
        write_details(waiter)
        draft.rename(path)  # Only once locked, or it would look abandoned.
        on_error.pop_all()
    return own


def announce_change() -> None:
    """Have every waiter look at the queue and the GPUs again."""
    path, now_ns = queue_folder() / _CHANGES_FILE, time.time_ns()
    with ignoring(OSError):
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600))
        # A time needs no room on the disk. The kernel's own would be too coarse.
        os.utime(path, ns=(now_ns, now_ns))


def _discard(name: str) -> None:
    (queue_folder() / name).unlink(missing_ok=True)
    details_path(name).unlink(missing_ok=True)
