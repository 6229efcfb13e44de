"""Gives GPUs to jobs, by priority and then in order of arrival."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Self

import anyio

from tuiwatch.core.errors import UsageError
from tuiwatch.core.events import Device
from tuiwatch.core.locks import Lock
from tuiwatch.core.settings import load_known_settings
from tuiwatch.core.text import plural
from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.core.units import format_gpu_memory
from tuiwatch.devices import lease_files
from tuiwatch.devices.registry import pinning_variables, visible_gpus
from tuiwatch.devices.sharing import Holder
from tuiwatch.devices.visibility import narrowing_variables
from tuiwatch.jobs.gpu_use import describe_use
from tuiwatch.jobs.obstacles import explain, new_lease_token, obstacle
from tuiwatch.jobs.tickets import FAR_BACK_POLL_S, Ticket, announce_change, ticket
from tuiwatch.jobs.waits import Wait, describe_need

POLL_S = 0.5


class Lease:
    """A claim on some GPUs, held while any process has its `fds` open. It may have no GPUs."""

    def __init__(
        self,
        locks: Mapping[str, Sequence[Lock]] | None = None,
        env: Mapping[str, str | None] | None = None,
    ) -> None:
        self._locks = [lock for of_one_gpu in (locks or {}).values() for lock in of_one_gpu]
        self.devices = tuple(locks or ())
        self.fds = tuple(lock.fd for lock in self._locks)
        self.env = dict(env or {})

    async def has_lost_a_gpu(self) -> bool:
        usable = await usable_gpus() if self.devices else []
        return not {gpu.id for gpu in usable}.issuperset(self.devices)

    def release(self) -> None:
        for lock in self._locks:
            lock.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


async def usable_gpus() -> list[Device]:
    return [gpu for gpu in await in_daemon_thread(visible_gpus) if gpu.fault is None]


async def require_gpus(count: int, memory_bytes: int | None = None) -> list[Device]:
    """The usable GPUs that can hold `memory_bytes`. Raises UsageError if fewer than `count`."""
    gpus = await usable_gpus()
    if count > len(gpus):
        narrowed = " and ".join(narrowing_variables())
        raise UsageError(
            f"The job needs {plural(count, 'GPU')}, but this machine has {len(gpus)} that it can "
            f"use{f' within {narrowed}' if narrowed else ''}.",
            hint="Ask for fewer, or see `tuiwatch doctor`.",
        )
    rooms = [lease_files.room_on(gpu, lease_files.new_claim("", memory_bytes)) for gpu in gpus]
    large = [gpu for gpu, room in zip(gpus, rooms, strict=True) if room.is_large_enough]
    if count > len(large):
        sizes = sorted({room.capacity_bytes for room in rooms if room.capacity_bytes})
        have = f"have {', '.join(map(format_gpu_memory, sizes))}" if sizes else "report no size"
        if all(gpu.partition_mode for gpu in gpus):
            # The rows of `status` show the whole board's memory, which would contradict this.
            have = f"are partitions, which {have}{'' if sizes else ' of their own'}"
        raise UsageError(
            f"The job needs {describe_need(count, memory_bytes)}, but "
            f"{f'only {len(large)}' if large else 'none'} can hold that: the GPUs that it can use "
            f"{have}.",
            hint="Lower --gpu-memory, or leave it out to get whole GPUs.",
        )
    return large


async def acquire(
    count: int,
    *,
    name: str,
    on_wait: Callable[[Wait], None],
    memory_bytes: int | None = None,
    run: str | None = None,
    pause: Callable[[float], Awaitable[None]] = anyio.sleep,
    held: Ticket | None = None,
) -> Lease:
    """Wait for `count` free GPUs for the job `name`, or for `memory_bytes` of each.

    The job has the priority of `run`. `on_wait` gets each new reason to wait. `pause` sleeps
    between two looks, and may raise to give up. `held` is its ticket, if it has one already.
    """
    claim = lease_files.new_claim(name, memory_bytes)
    need = f"waiting for {describe_need(count, memory_bytes)}"
    if held is None:
        large_enough = await require_gpus(count, memory_bytes)
        held = ticket(name, (gpu.id for gpu in large_enough), within=claim.innermost, run=run)
    candidates = held.waiter.gpus
    last_wait = last_obstacles = None
    with held as own:
        while True:
            gpus = await usable_gpus()
            # A job that the working GPUs are too few for must not keep them from others.
            own.ask_for(candidates if len(gpus) >= count else frozenset())
            if is_prompted := own.is_stale():
                own.refresh()
            obstacles = {gpu.id: obstacle(gpu, claim, own.ahead, describe_use) for gpu in gpus}
            free = [gpu for gpu in gpus if obstacles[gpu.id] is None]
            chosen = _fullest_first(free, claim)[:count]
            if len(chosen) == count and (lease := await _take(chosen, claim, run)):
                return lease
            if obstacles != last_obstacles and not is_prompted:
                announce_change()  # Those behind do not watch the GPUs for themselves.
            last_obstacles = obstacles
            blocked_by = explain(gpus, obstacles, own.rivals)
            if len(gpus) < count:
                blocked_by = f"only {len(gpus)} can be used now: see `tuiwatch doctor`"
            wait = Wait(need, blocked_by, len(own.rivals) + 1, own.waiter.priority)
            if wait != last_wait:
                on_wait(last_wait := wait)
            if own.waiter.gpus:
                await _until_gpus_need_reading(own, count, pause)
            else:
                await pause(POLL_S)


async def _until_gpus_need_reading(
    own: Ticket, count: int, pause: Callable[[float], Awaitable[None]]
) -> None:
    """Reading the GPUs is costly, so a job that others keep from starting waits for a change."""
    could_start = len(own.unclaimed_gpus) >= count
    interval_s = FAR_BACK_POLL_S if own.is_far_back else POLL_S
    await pause(interval_s)
    while not (could_start or own.is_stale()):
        await pause(interval_s)


def _fullest_first(gpus: Sequence[Device], claim: Holder) -> list[Device]:
    """Shares are packed tightly, which keeps whole GPUs free for the jobs that need them."""
    if claim.memory_bytes is None:
        return list(gpus)
    return sorted(gpus, key=lambda gpu: lease_files.room_on(gpu, claim).left_bytes or 0)


async def _take(gpus: Sequence[Device], claim: Holder, run: str | None) -> Lease | None:
    by_uuid = load_known_settings().pin_by == "uuid"
    env = await in_daemon_thread(lambda: pinning_variables(gpus, by_uuid=by_uuid))
    # A new token for each try: another job may be deleting the share that a failed try left.
    claim = claim._replace(token=new_lease_token(run))
    locks = {gpu.id: taken for gpu in gpus if (taken := lease_files.take(gpu, claim))}
    lease = Lease(
        locks, env | {lease_files.LEASES_VARIABLE: ",".join([*claim.within, claim.token])}
    )
    if len(locks) < len(gpus):
        lease.release()
        return None
    return lease
