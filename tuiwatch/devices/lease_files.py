"""The lock files by which tuiwatch jobs hold GPUs.

A job that holds a GPU may queue further jobs on it. So a GPU has a lock for each level of
nesting, and each lock names its holder.
"""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from tuiwatch.core.environment import home, private_folder
from tuiwatch.core.events import Device
from tuiwatch.core.faults import ignoring
from tuiwatch.core.locks import Lock, lock_state
from tuiwatch.core.text import one_line

MAX_LEVELS = 8


class Holder(NamedTuple):
    token: str
    """Identifies the lease to the jobs that are started within it. Empty if it gave none."""
    name: str


def holders(gpu: str) -> dict[int, Holder]:
    """The GPU's current holders, by nesting level."""
    found = {}
    for level in range(MAX_LEVELS):
        path = _path(gpu, level)
        if level and not path.exists():
            break
        if lock_state(path) == "held":
            found[level] = _read_holder(path)
    return found


def take(gpu: str, holder: Holder, within: Collection[str]) -> Lock | None:
    """Lock the GPU. None if it is held by a lease whose token is not in `within`."""
    taken = holders(gpu)
    level = next((level for level in range(MAX_LEVELS) if level not in taken), None)
    private_folder("leases")
    if level is None or (lock := Lock.acquire(_path(gpu, level))) is None:
        return None
    with ignoring(OSError):  # On a full disk, the lock is held all the same.
        os.lseek(lock.fd, 0, os.SEEK_END)
        os.write(lock.fd, f"\n{holder.token}\n{one_line(holder.name)}".encode())
    # Check after locking: if two jobs lock different levels at once, at least one sees the other.
    if any(at != level and other.token not in within for at, other in holders(gpu).items()):
        lock.release()
        return None
    return lock


def with_leases(devices: Sequence[Device]) -> tuple[Device, ...]:
    """The devices, with `leased` set on those that a job holds."""

    def is_leased(device: Device) -> bool:
        return any(map(holders, (device.id, *(instance.id for instance in device.instances))))

    return tuple(replace(device, leased=is_leased(device)) for device in devices)


def _path(gpu: str, level: int) -> Path:
    name = gpu.replace("/", "_")
    return home() / "leases" / (f"{name}.{level}" if level else name)


def _read_holder(path: Path) -> Holder:
    try:
        _host, token, name = path.read_text(errors="replace").split("\n")
    except (OSError, ValueError):
        return Holder("", "")
    return Holder(token, name)
