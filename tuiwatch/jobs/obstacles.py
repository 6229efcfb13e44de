"""Finds what keeps a queued job from each GPU, and puts it in words."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from tuiwatch.core.events import Device
from tuiwatch.core.units import format_gpu_memory
from tuiwatch.devices import lease_files
from tuiwatch.devices.sharing import Holder, Room
from tuiwatch.devices.ticket_files import Waiter
from tuiwatch.jobs.queue_labels import label_of

_MOST_NAMES = 3
_ANOTHER_JOB = "another tuiwatch job"


def new_lease_token(run: str | None) -> str:
    """A token for a lease. It starts with its run's id, so that waiting jobs can name that run."""
    token = os.urandom(6).hex()
    return f"{run}.{token}" if run else token


def obstacle(
    gpu: Device,
    claim: Holder,
    ahead: Sequence[Waiter],
    describe_use: Callable[[Device, Room], str | None],
) -> str | None:
    """What keeps a job from this GPU, in words that follow `GPU 0 is`.

    `describe_use` says whether the GPU's readings show other use.
    """
    room = lease_files.room_on(gpu, claim)
    if not room.fits:
        return _describe_holders(room)
    if use := describe_use(gpu, room):
        return use
    if room.is_inside:
        # It belongs to the job that this one was started within, whose processes may be on it.
        ahead = [waiter for waiter in ahead if waiter.within == claim.innermost]
    # A job that waits within another's share has no use for the rest of the GPU.
    shares = {rival.token for rival in room.rivals}
    ahead = [waiter for waiter in ahead if waiter.within not in shares]
    if first := next((waiter for waiter in ahead if gpu.id in waiter.gpus), None):
        return f"kept for {_waiter_label(first)}"
    return None


def explain(
    gpus: Sequence[Device], obstacles: Mapping[str, str | None], queued_ahead: Sequence[Waiter]
) -> str | None:
    """Why a job waits: `number 2 in the queue, behind big; GPUs 0,1 are held by sft`."""
    indexes: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for gpu in gpus:
        if found := obstacles[gpu.id]:
            indexes[found][str(gpu.index)] = None
    reasons = [
        f"GPU {','.join(listed)} is {found}"
        if len(listed) == 1
        else f"GPUs {','.join(listed)} are {found}"
        for found, listed in indexes.items()
    ]
    if queued_ahead:
        last = _waiter_label(queued_ahead[-1])
        reasons.insert(0, f"number {len(queued_ahead) + 1} in the queue, behind {last}")
    return "; ".join(reasons) or None


def _describe_holders(room: Room) -> str:
    if not room.is_large_enough:
        return "too small"
    if room.left_bytes is None:
        whole = next(rival for rival in room.rivals if not rival.memory_bytes)
        return f"held by {_holder_label(whole)}"
    names = sorted(set(map(_holder_label, room.rivals)))
    more = f" and {len(names) - _MOST_NAMES} more" if names[_MOST_NAMES:] else ""
    left = f" ({format_gpu_memory(room.left_bytes)} left)" if room.size_bytes else ""
    return f"shared by {', '.join(names[:_MOST_NAMES])}{more}{left}"


def _waiter_label(waiter: Waiter) -> str:
    return label_of(waiter.run, waiter.name or _ANOTHER_JOB)


def _holder_label(holder: Holder) -> str:
    run = holder.token.rpartition(".")[0]
    return label_of(run or None, holder.name or _ANOTHER_JOB)
