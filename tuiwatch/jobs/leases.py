"""Who may use which GPU, and who is next.

A lease and a place in the queue are both file locks, so neither can outlive its holder.
"""

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Self

import anyio

from tuiwatch.core.errors import UsageError
from tuiwatch.core.events import Device
from tuiwatch.core.locks import Lock, host_name, liveness
from tuiwatch.core.runs import private_folder
from tuiwatch.core.text import plural
from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.devices import visible_gpus

POLL_S = 0.5
_BUSY_SHARE = 0.05
"""Of its memory: a GPU with more in use, by processes that cannot be listed, is someone's."""


class Lease:
    """Held for as long as any process has its `fds` open. One with no devices pins nothing."""

    def __init__(self, locks: dict[str, Lock] | None = None) -> None:
        self._locks = locks or {}
        self.devices = tuple(self._locks)
        self.fds = tuple(lock.fd for lock in self._locks.values())
        self.env = {"CUDA_VISIBLE_DEVICES": ",".join(self.devices)} if self.devices else {}

    def release(self) -> None:
        for lock in self._locks.values():
            lock.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


async def usable_gpus() -> list[Device]:
    return [gpu for gpu in await in_daemon_thread(visible_gpus) if gpu.fault is None]


async def require_gpus(count: int) -> list[Device]:
    """The usable GPUs. Raises UsageError if they could never be `count`."""
    gpus = await usable_gpus()
    if count > len(gpus):
        narrowed = "CUDA_VISIBLE_DEVICES" in os.environ
        raise UsageError(
            f"The job needs {plural(count, 'GPU')}, but this machine has {len(gpus)} that it can "
            f"use{' within CUDA_VISIBLE_DEVICES' if narrowed else ''}.",
            hint="Ask for fewer, or see `tuiwatch doctor`.",
        )
    return gpus


async def acquire(count: int, *, on_wait: Callable[[str], None]) -> Lease:
    """Wait, first come first served, for `count` free GPUs. `on_wait` hears of a wait."""
    gpus = await require_gpus(count)
    with _ticket([gpu.id for gpu in gpus]) as ticket:
        told = False
        while True:
            wanted_earlier = _wanted_before(ticket)
            free = [gpu.id for gpu in gpus if gpu.id not in wanted_earlier and _is_free(gpu)]
            if lease := _take(free, count):
                return lease
            if not told:
                told = True
                on_wait(f"waiting for {plural(count, 'GPU')}")
            await anyio.sleep(POLL_S)
            gpus = await usable_gpus()


def _is_free(gpu: Device) -> bool:
    if gpu.read_at is not None or any(process.computes for process in gpu.processes):
        return False
    if gpu.processes_known or gpu.memory_shared:
        return True
    return (gpu.memory_used_bytes or 0) <= _BUSY_SHARE * (gpu.memory_total_bytes or 0)


def _take(free: Sequence[str], count: int) -> Lease | None:
    paths = {gpu: private_folder("leases") / gpu.replace("/", "_") for gpu in free}
    unleased = [gpu for gpu, path in paths.items() if liveness(path) != "alive"]
    if len(unleased) < count:
        return None
    locks = {gpu: lock for gpu in unleased[:count] if (lock := Lock.acquire(paths[gpu]))}
    if len(locks) < count:
        Lease(locks).release()
        return None
    return Lease(locks)


@contextlib.contextmanager
def _ticket(gpus: Sequence[str]) -> Iterator[Path]:
    """A place in this machine's queue. It lists the GPUs that its holder could take."""
    queue = private_folder("queue") / host_name()
    queue.mkdir(exist_ok=True)
    name = f"{time.time_ns():020}-{os.urandom(4).hex()}"
    draft = queue / f".{name}"
    lock = Lock.acquire(draft)
    assert lock, "nobody else knows this name"
    with lock:
        try:
            (queue / f".{name}.gpus").write_text("\n".join(gpus))
            yield draft.rename(queue / name)  # Only now, or it could be taken for a dead one.
        finally:
            _discard(queue / name)


def _wanted_before(ticket: Path) -> set[str]:
    wanted: set[str] = set()
    for name in os.listdir(ticket.parent):
        if not name.startswith(".") and name < ticket.name:
            other = ticket.with_name(name)
            if liveness(other) == "gone":
                _discard(other)
            with contextlib.suppress(FileNotFoundError):
                wanted.update(other.with_name(f".{name}.gpus").read_text().split())
    return wanted


def _discard(ticket: Path) -> None:
    ticket.unlink(missing_ok=True)
    ticket.with_name(f".{ticket.name}.gpus").unlink(missing_ok=True)
