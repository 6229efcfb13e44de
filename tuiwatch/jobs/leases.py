"""Gives GPUs to jobs, first come first served, and says what a job that waits is waiting for."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import anyio

from tuiwatch.core.errors import UsageError
from tuiwatch.core.events import Device
from tuiwatch.core.locks import Lock
from tuiwatch.core.settings import load_known_settings
from tuiwatch.core.text import plural
from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.devices import lease_files, visible_gpus
from tuiwatch.devices.lease_files import Holder
from tuiwatch.devices.registry import pinning_variables
from tuiwatch.jobs.tickets import Waiter, ticket, waiters_before
from tuiwatch.state import occupancy

POLL_S = 0.5
LEASES_VARIABLE = "TUIWATCH_LEASES"
"""The tokens of the leases that a process was started within, from the outermost."""
_LONGEST_COMMAND = 40
_ANOTHER_JOB = "another tuiwatch job"


@dataclass(frozen=True, slots=True)
class Wait:
    need: str
    """What the job waits for, such as `waiting for 2 GPUs`."""
    blocked_by: str | None = None
    """What is in its way, such as `GPU 0 is held by sft`."""


class Lease:
    """A claim on some GPUs, held while any process has its `fds` open. It may have no GPUs."""

    def __init__(
        self, locks: Mapping[str, Lock] | None = None, env: Mapping[str, str] | None = None
    ) -> None:
        self._locks = dict(locks or {})
        self.devices = tuple(self._locks)
        self.fds = tuple(lock.fd for lock in self._locks.values())
        self.env = dict(env or {})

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
    """The usable GPUs. Raises UsageError if there are fewer than `count`."""
    gpus = await usable_gpus()
    if count > len(gpus):
        narrowed = "CUDA_VISIBLE_DEVICES" in os.environ
        raise UsageError(
            f"The job needs {plural(count, 'GPU')}, but this machine has {len(gpus)} that it can "
            f"use{' within CUDA_VISIBLE_DEVICES' if narrowed else ''}.",
            hint="Ask for fewer, or see `tuiwatch doctor`.",
        )
    return gpus


async def acquire(count: int, *, name: str, on_wait: Callable[[Wait], None]) -> Lease:
    """Wait for `count` free GPUs for the job `name`. `on_wait` gets each new reason to wait."""
    gpus = await require_gpus(count)
    within = [token for token in os.environ.get(LEASES_VARIABLE, "").split(",") if token]
    waiter = Waiter(name, frozenset(gpu.id for gpu in gpus), within[-1] if within else "")
    last_wait = None
    with ticket(waiter) as place:
        while True:
            ahead = [other for other in waiters_before(place) if other.gpus & waiter.gpus]
            obstacles = {gpu.id: _obstacle(gpu, ahead, within) for gpu in gpus}
            free = [gpu for gpu in gpus if obstacles[gpu.id] is None]
            if len(free) >= count and (lease := await _take(free[:count], name, within)):
                return lease
            queued_ahead = [other for other in ahead if other.within == waiter.within]
            blocked_by = _explain(gpus, obstacles, queued_ahead)
            if len(gpus) < count:
                blocked_by = f"only {len(gpus)} can be used now: see `tuiwatch doctor`"
            wait = Wait(f"waiting for {plural(count, 'GPU')}", blocked_by)
            if wait != last_wait:
                on_wait(last_wait := wait)
            await anyio.sleep(POLL_S)
            gpus = await usable_gpus()


def _obstacle(gpu: Device, ahead: Sequence[Waiter], within: Sequence[str]) -> str | None:
    """What keeps a job from this GPU, in words that follow `GPU 0 is`."""
    holders = list(lease_files.holders(gpu.id).values())
    if other_holders := [holder for holder in holders if holder.token not in within]:
        return f"held by {other_holders[0].name or _ANOTHER_JOB}"
    if holders:
        # It belongs to the job that this one was started within, whose processes may be on it.
        ahead = [waiter for waiter in ahead if waiter.within == within[-1]]
    elif not occupancy.is_free(gpu):
        return _describe_use(gpu)
    if first := next((waiter for waiter in ahead if gpu.id in waiter.gpus), None):
        return f"kept for {first.name or _ANOTHER_JOB}"
    return None


def _describe_use(gpu: Device) -> str:
    if users := occupancy.users(gpu):
        command = (occupancy.short_command(users[0]) or "")[:_LONGEST_COMMAND]
        known = ": ".join(filter(None, [users[0].user, command]))
        return f"used by process {users[0].pid}" + (f" ({known})" if known else "")
    if unlisted := occupancy.unlisted_use(gpu):
        return f"in use ({unlisted} that no listed process explains)"
    return "not answering"


def _explain(
    gpus: Sequence[Device], obstacles: Mapping[str, str | None], queued_ahead: Sequence[Waiter]
) -> str | None:
    """Why a job waits: `number 2 in the queue, behind big; GPUs 0,1 are held by sft`."""
    indexes: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for gpu in gpus:
        if obstacle := obstacles[gpu.id]:
            indexes[obstacle][str(gpu.index)] = None
    reasons = [
        f"GPU {','.join(listed)} is {obstacle}"
        if len(listed) == 1
        else f"GPUs {','.join(listed)} are {obstacle}"
        for obstacle, listed in indexes.items()
    ]
    if queued_ahead:
        last = queued_ahead[-1].name or _ANOTHER_JOB
        reasons.insert(0, f"number {len(queued_ahead) + 1} in the queue, behind {last}")
    return "; ".join(reasons) or None


async def _take(gpus: Sequence[Device], name: str, within: Sequence[str]) -> Lease | None:
    by_uuid = load_known_settings().pin_by == "uuid"
    env = await in_daemon_thread(lambda: pinning_variables(gpus, by_uuid=by_uuid))
    holder = Holder(os.urandom(6).hex(), name)
    locks = {gpu.id: lock for gpu in gpus if (lock := lease_files.take(gpu.id, holder, within))}
    lease = Lease(locks, env | {LEASES_VARIABLE: ",".join([*within, holder.token])})
    if len(locks) < len(gpus):
        lease.release()
        return None
    return lease
