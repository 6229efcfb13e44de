"""Finds what keeps a queued job from each GPU, and puts it in words."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from tuiwatch.core.events import Device
from tuiwatch.core.units import format_gpu_memory
from tuiwatch.devices import lease_files
from tuiwatch.devices.sharing import Holder, Room
from tuiwatch.devices.ticket_files import Waiter

_MOST_NAMES = 3
_ANOTHER_JOB = "another tuiwatch job"


def obstacle(
    gpu: Device,
    claim: Holder,
    ahead: Sequence[Waiter],
    describe_use: Callable[[Device, Room], str | None],
) -> str | None:
    """What keeps a job from this GPU, in words that follow `GPU 0 is`.

    `describe_use` gives what the GPU's readings have against the job.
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
        return f"kept for {first.name or _ANOTHER_JOB}"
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
        last = queued_ahead[-1].name or _ANOTHER_JOB
        reasons.insert(0, f"number {len(queued_ahead) + 1} in the queue, behind {last}")
    return "; ".join(reasons) or None


def _describe_holders(room: Room) -> str:
    if not room.is_large_enough:
        return "too small"
    if room.left_bytes is None:
        whole = next(rival for rival in room.rivals if not rival.memory_bytes)
        return f"held by {whole.name or _ANOTHER_JOB}"
    names = sorted({rival.name or _ANOTHER_JOB for rival in room.rivals})
    more = f" and {len(names) - _MOST_NAMES} more" if names[_MOST_NAMES:] else ""
    left = f" ({format_gpu_memory(room.left_bytes)} left)" if room.size_bytes else ""
    return f"shared by {', '.join(names[:_MOST_NAMES])}{more}{left}"
