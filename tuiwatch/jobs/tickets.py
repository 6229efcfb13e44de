"""This machine's queue for GPUs. A place in it is a file lock, so it ends with its holder."""

import contextlib
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from tuiwatch.core.environment import private_folder
from tuiwatch.core.faults import ignoring
from tuiwatch.core.locks import Lock, host_name, lock_state


@dataclass(frozen=True, slots=True)
class Waiter:
    name: str
    gpus: frozenset[str]
    """The GPUs that it could take."""
    within: str = ""
    """The token of the lease that it was started within, if any."""


@contextlib.contextmanager
def ticket(waiter: Waiter) -> Iterator[Path]:
    """Hold a place at the end of the queue."""
    queue = private_folder("queue") / host_name()
    queue.mkdir(exist_ok=True)
    path = queue / f"{time.time_ns():020}-{os.urandom(4).hex()}"
    draft = path.with_name(f".{path.name}")
    lock = Lock.acquire(draft)
    assert lock, "a new ticket's lock cannot be held already"
    # Version 0.1.0 takes each word for a GPU's id, and so passes over the last two.
    name = quote(waiter.name, errors="replace")
    words = [*waiter.gpus, f"name={name}", f"within={waiter.within}"]
    with lock:
        try:
            _details(path).write_text("\n".join(words))
            yield draft.rename(path)  # Only once locked, or it would look abandoned.
        finally:
            _discard(path)


def waiters_before(own: Path) -> list[Waiter]:
    """The waiters ahead of the ticket `own`, in queue order."""
    waiters = []
    for name in sorted(os.listdir(own.parent)):
        if not name.startswith(".") and name < own.name:
            other = own.with_name(name)
            if lock_state(other) == "free":
                _discard(other)
            with ignoring(FileNotFoundError):
                waiters.append(_parse(_details(other).read_text().split()))
    return waiters


def _parse(words: list[str]) -> Waiter:
    fields = dict(word.split("=", 1) for word in words if "=" in word)
    gpus = frozenset(word for word in words if "=" not in word)
    return Waiter(unquote(fields.get("name", "")), gpus, fields.get("within", ""))


def _details(path: Path) -> Path:
    return path.with_name(f".{path.name}.gpus")


def _discard(path: Path) -> None:
    path.unlink(missing_ok=True)
    _details(path).unlink(missing_ok=True)
