"""Marks the idle GPUs that the queue keeps for a job."""

from collections.abc import Sequence

from msgspec.structs import replace

from tuiwatch.core.events import Device
from tuiwatch.core.faults import ignoring
from tuiwatch.core.runs import RunFolder
from tuiwatch.devices.ticket_files import Waiter, read_queue
from tuiwatch.state import occupancy


def with_reservations(devices: Sequence[Device]) -> tuple[Device, ...]:
    """The devices, with `held_for` set on those that are idle only because a job waits for more."""
    idle = {device.id for device in devices if not device.leased and occupancy.is_free(device)}
    waiters: list[Waiter] = []
    if idle:
        with ignoring(OSError):
            waiters = read_queue()[0]

    def held_for(device: Device) -> str | None:
        ids = {device.id, *(instance.id for instance in device.instances)}
        first = next((waiter for waiter in waiters if waiter.gpus & ids), None)
        return _current_name(first) if first and device.id in idle else None

    return tuple(replace(device, held_for=held_for(device)) for device in devices)


def _current_name(waiter: Waiter) -> str:
    started = RunFolder.of(waiter.run).started() if waiter.run else None
    return (started.name if started else waiter.name) or "a queued job"
