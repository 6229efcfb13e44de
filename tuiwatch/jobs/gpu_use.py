"""Checks a GPU's readings for use that no lease accounts for, which keeps a job off it."""

from tuiwatch.core.events import Device
from tuiwatch.devices.sharing import Room
from tuiwatch.state import occupancy

_LONGEST_COMMAND = 40


def describe_use(gpu: Device, room: Room) -> str | None:
    """Why the job may not have the GPU, in words that follow `GPU 0 is`. None if it may."""
    if room.rivals:
        return _describe_shortage(gpu, room)
    return None if room.is_inside or occupancy.is_free(gpu) else _describe_users(gpu)


def _describe_shortage(gpu: Device, room: Room) -> str | None:
    """Sizes are not enforced, so the GPU may have less free memory than its shares leave."""
    if gpu.read_at is not None:
        return "not answering"
    if gpu.memory_used_bytes is None or gpu.memory_total_bytes is None:
        return None
    is_short = gpu.memory_used_bytes + (room.size_bytes or 0) > gpu.memory_total_bytes
    return "short of memory, since more is in use than was booked" if is_short else None


def _describe_users(gpu: Device) -> str:
    if users := occupancy.users(gpu):
        command = (occupancy.short_command(users[0]) or "")[:_LONGEST_COMMAND]
        known = ": ".join(filter(None, [users[0].user, command]))
        return f"used by process {users[0].pid}" + (f" ({known})" if known else "")
    if unlisted := occupancy.unlisted_use(gpu):
        return f"in use ({unlisted} that no listed process explains)"
    return "not answering"
