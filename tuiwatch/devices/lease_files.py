"""The lock files by which tuiwatch jobs hold GPUs.

A job that holds a GPU may queue further jobs on it. So a GPU has a lock for each level of
nesting, and each lock names its holder. A job that holds only some of a GPU's memory also has a
lock of its own, a share, which is named for its size.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from tuiwatch.core.environment import home, private_folder
from tuiwatch.core.events import Device
from tuiwatch.core.faults import ignoring
from tuiwatch.core.locks import Lock, lock_state
from tuiwatch.core.text import one_line
from tuiwatch.devices.sharing import Holder, Room, booked_bytes

MAX_LEVELS = 8
LEASES_VARIABLE = "TUIWATCH_LEASES"
"""The tokens of the leases that a process was started within, from the outermost."""


class _Locks(NamedTuple):
    levels: dict[int, Holder]
    shares: list[Holder]

    @property
    def holders(self) -> list[Holder]:
        tokens = {share.token for share in self.shares}
        return [each for each in self.levels.values() if each.token not in tokens] + self.shares


def new_claim(name: str, memory_bytes: int | None) -> Holder:
    """What a job that this process starts would hold."""
    within = tuple(token for token in os.environ.get(LEASES_VARIABLE, "").split(",") if token)
    return Holder(os.urandom(6).hex(), name, memory_bytes, within)


def room_on(gpu: Device, claim: Holder) -> Room:
    return Room.of(gpu, _read_locks(gpu.id).holders, claim)


def take(gpu: Device, claim: Holder) -> list[Lock]:
    """Lock the GPU, or a share of it. Empty if its holders leave no room for the claim."""
    private_folder("leases")
    held = _read_locks(gpu.id)
    size_bytes = Room.of(gpu, held.holders, claim).size_bytes
    locks = [_take_share(gpu.id, claim, size_bytes)] if size_bytes else []
    if size_bytes and 0 not in held.levels:
        # Older versions know no shares, but cannot lock a level whose lock is shared.
        level_lock = Lock.acquire_shared(_path(gpu.id, 0))
    else:
        level_lock = _take_level(gpu.id, claim, held)
    locks += [level_lock] if level_lock else []
    # Check after locking: if two jobs take different locks at once, at least one sees the other.
    if level_lock and room_on(gpu, claim).fits:
        return locks
    for lock in locks:
        lock.release()
    return []


def with_leases(devices: Sequence[Device]) -> tuple[Device, ...]:
    """The devices, with `leased` and `shared_bytes` set on those that jobs hold."""

    def with_lease(device: Device) -> Device:
        ids = (device.id, *(instance.id for instance in device.instances))
        holders = [holder for id in ids for holder in _read_locks(id).holders]
        return replace(device, leased=bool(holders), shared_bytes=booked_bytes(holders) or None)

    return tuple(map(with_lease, devices))


def _read_locks(gpu: str) -> _Locks:
    levels = {}
    for level in range(MAX_LEVELS):
        path = _path(gpu, level)
        if level and not path.exists():
            break
        if lock_state(path) == "held":
            levels[level] = _read_holder(path)
    shares = []
    for path in _share_paths(gpu):
        if lock_state(path) == "held":
            with ignoring(ValueError):
                size, token, *within = path.name.split("-")
                shares.append(Holder(token, _read_holder(path).name, int(size), tuple(within)))
    return _Locks(levels, shares)


def _take_level(gpu: str, claim: Holder, held: _Locks) -> Lock | None:
    level = next((level for level in range(MAX_LEVELS) if level not in held.levels), None)
    if level is None or (lock := Lock.acquire(_path(gpu, level))) is None:
        return None
    _write_holder(lock, claim)
    return lock


def _take_share(gpu: str, claim: Holder, size_bytes: int) -> Lock:
    folder = _shares_folder(gpu)
    folder.mkdir(exist_ok=True)
    for ended in [path for path in _share_paths(gpu) if lock_state(path) != "held"]:
        ended.unlink(missing_ok=True)
    # What the queue counts on is in the name, since a full disk may refuse the content.
    name = "-".join([str(size_bytes), claim.token, *claim.within])
    lock = Lock.acquire(folder / f".{name}")
    assert lock, "a new share's lock cannot be held already"
    _write_holder(lock, claim)
    (folder / f".{name}").rename(folder / name)  # Only once locked, or it would look ended.
    return lock


def _path(gpu: str, level: int) -> Path:
    name = gpu.replace("/", "_")
    return home() / "leases" / (f"{name}.{level}" if level else name)


def _shares_folder(gpu: str) -> Path:
    return Path(f"{_path(gpu, 0)}.shares")


def _share_paths(gpu: str) -> list[Path]:
    folder = _shares_folder(gpu)
    try:
        return [folder / name for name in sorted(os.listdir(folder)) if not name.startswith(".")]
    except FileNotFoundError:
        return []


def _write_holder(lock: Lock, holder: Holder) -> None:
    with ignoring(OSError):  # On a full disk, the lock is held all the same.
        os.lseek(lock.fd, 0, os.SEEK_END)
        os.write(lock.fd, f"\n{holder.token}\n{one_line(holder.name)}".encode())


def _read_holder(path: Path) -> Holder:
    try:
        _host, token, name = path.read_text(errors="replace").split("\n")
    except (OSError, ValueError):
        return Holder("", "")
    return Holder(token, name)
