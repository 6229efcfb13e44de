"""Decides which of a machine's AMD GPUs the queue may hand out."""

import os
from collections.abc import Iterator

from msgspec.structs import replace

from tuiwatch.core.events import Device
from tuiwatch.devices.amd.sampler import Sample
from tuiwatch.devices.amd.visible import allowed_by
from tuiwatch.devices.visibility import HIP_VARIABLE, ROCR_VARIABLE
from tuiwatch.state import occupancy


def assignable(sample: Sample, *, has_nvidia_card: bool) -> list[Device]:
    """The GPUs and partitions that this process's variables allow, in their order.

    An APU beside a real GPU is there for the display, and is too small to train on. Beside AMD's
    GPUs, it counts if AMD's own variables leave nothing else.
    """
    parts = {part.id: part for device in sample.devices for part in _parts(device)}
    nodes = allowed_by(os.environ, sample.counted)
    allowed = [parts[sample.ids[node]] for node in nodes if node in sample.ids]
    if discrete := [gpu for gpu in allowed if not gpu.memory_shared]:
        return discrete
    is_alone = all(device.memory_shared for device in sample.devices)
    was_chosen = ROCR_VARIABLE in os.environ or HIP_VARIABLE in os.environ
    return allowed if (is_alone or was_chosen) and not has_nvidia_card else []


def _parts(device: Device) -> Iterator[Device]:
    if not device.instances:
        yield device
    # The gauges are the whole board's, so by them one job would make every partition busy. Only
    # the use that no listed process explains counts against each, as it may be on any of them.
    unlisted_bytes = occupancy.unlisted_memory(device)
    unlisted_percent = None if occupancy.users(device) else device.utilization_percent
    for instance in device.instances:
        processes = tuple(p for p in device.processes if p.instance == instance.id)
        own_bytes = sum(process.memory_bytes or 0 for process in processes)
        used_bytes = None if unlisted_bytes is None else own_bytes + max(unlisted_bytes, 0)
        yield replace(
            device,
            id=instance.id,
            utilization_percent=unlisted_percent,
            memory_used_bytes=used_bytes,
            memory_total_bytes=instance.memory_total_bytes,
            power_watts=None,
            instances=(),
            processes=processes,
        )
