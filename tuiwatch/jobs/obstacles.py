"""Finds what keeps a queued job from each GPU, and puts it in words."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from tuiwatch.core.events import Device
from tuiwatch.core.units import format_gpu_memory
from tuiwatch.devices import lease_files
from tuiwatch.devices.sharing import Holder, Room
from tuiwatch.devices.ticket_files import Waiter
from tuiwatch.state import occupancy

_LONGEST_COMMAND = 40
_MOST_NAMES = 3
_ANOTHER_JOB = "another tuiwatch job"


def obstacle(gpu: Device, claim: Holder, ahead: Sequence[Waiter]) -> str | None:
    """What keeps a job from this GPU, in words that follow `GPU 0 is`."""
    room = lease_files.room_on(gpu, claim)
    if not room.fits:
        return _describe_holders(room)
    if room.rivals:
        if shortage := _describe_shortage(gpu, room):
            return shortage
    elif not room.is_inside and not occupancy.is_free(gpu):
        return _describe_use(gpu)
    if room.is_inside:
        # It belongs to the job that this one was started within, whose processes may be on it.
        ahead = [waiter for waiter in ahead if waiter.within == claim.within[-1]]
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


def _describe_shortage(gpu: Device, room: Room) -> str | None:
    """Sizes are not enforced, so a share that fits by the book may not fit on the GPU."""
    if gpu.read_at is not None:
        return "not answering"
    if gpu.memory_used_bytes is None or gpu.memory_total_bytes is None:
        return None
    is_short = gpu.memory_used_bytes + (room.size_bytes or 0) > gpu.memory_total_bytes
    return "short of memory, since more is in use than was booked" if is_short else None


def _describe_use(gpu: Device) -> str:
    if users := occupancy.users(gpu):
        command = (occupancy.short_command(users[0]) or "")[:_LONGEST_COMMAND]
        known = ": ".join(filter(None, [users[0].user, command]))
        return f"used by process {users[0].pid}" + (f" ({known})" if known else "")
    if unlisted := occupancy.unlisted_use(gpu):
        return f"in use ({unlisted} that no listed process explains)"
    return "not answering"
