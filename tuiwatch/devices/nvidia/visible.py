"""Works out which GPUs `CUDA_VISIBLE_DEVICES` allows."""

import functools
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from tuiwatch.core.events import Device
from tuiwatch.core.faults import ignoring

if TYPE_CHECKING:
    from tuiwatch.devices.nvidia.sampler import GpuSampler

_LIST_IN_CUDA_ORDER = """
import ctypes, uuid
cuda, device, raw = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.create_string_buffer(16)
ordinal = 0
cuda.cuInit(0)
while cuda.cuDeviceGet(ctypes.byref(device), ordinal) == cuda.cuDeviceGetUuid(raw, device) == 0:
    print(f"GPU-{uuid.UUID(bytes=raw.raw)}")
    ordinal += 1
"""


@functools.cache
def shared_sampler() -> "GpuSampler":
    """A sampler that reads only the main gauges, created once per process."""
    from tuiwatch.devices.nvidia.sampler import GpuSampler

    return GpuSampler(detailed=False)


def allowed_by_environment(devices: Sequence[Device]) -> list[Device]:
    """The devices that `CUDA_VISIBLE_DEVICES` allows, in the variable's order."""
    gpus = list(devices)
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    mixed = len({gpu.name for gpu in gpus if gpu.name}) > 1
    if mixed and chosen and os.environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID":
        order = _cuda_order()
        gpus.sort(key=lambda gpu: order.index(gpu.id) if gpu.id in order else len(order))
    return select(gpus, chosen)


def select(gpus: Sequence[Device], chosen: str | None) -> list[Device]:
    """The devices that the `CUDA_VISIBLE_DEVICES` value `chosen` selects, by CUDA's rules.

    `gpus` must be in CUDA's order. An invalid entry ends the list, and a repeated one empties it.
    """
    if chosen is None:
        return [part for gpu in gpus for part in _assignable_parts(gpu)]
    selected: dict[str, Device] = {}
    for entry in chosen.split(","):
        if not (parts := _matching(gpus, entry.strip())):
            break
        if any(part.id in selected for part in parts):
            return []
        selected |= {part.id: part for part in parts}
    return list(selected.values())


def _matching(gpus: Sequence[Device], entry: str) -> list[Device]:
    """The devices that one entry names: an index, or a unique prefix of a GPU's or MIG's id."""
    if number := re.match(r"\+?[0-9]{1,9}", entry):
        return _assignable_parts(gpus[int(number[0])]) if int(number[0]) < len(gpus) else []
    if entry.startswith("GPU-"):
        matches = [gpu for gpu in gpus if gpu.id.startswith(entry)]
        return _assignable_parts(matches[0]) if len(matches) == 1 else []
    instances = [
        part
        for gpu in gpus
        for instance, part in zip(gpu.instances, _assignable_parts(gpu), strict=False)
        if (entry.startswith("MIG-") and instance.id.startswith(entry))
        or entry == f"MIG-{gpu.id}/{instance.gpu_instance}/{instance.compute_instance}"
    ]
    return instances if len(instances) == 1 else []


def _assignable_parts(gpu: Device) -> list[Device]:
    """A device for each of the GPU's MIG instances, or the GPU itself if it has none."""
    return [
        replace(
            gpu,
            id=instance.id,
            name=instance.name,
            memory_used_bytes=instance.memory_used_bytes,
            memory_total_bytes=instance.memory_total_bytes,
            power_watts=None,  # The board's, which would be counted once for each instance.
            instances=(),
            processes=tuple(p for p in gpu.processes if p.instance == instance.id),
        )
        for instance in gpu.instances
    ] or [gpu]


@functools.cache
def _cuda_order() -> list[str]:
    """The GPUs' UUIDs in CUDA's order, which puts the fastest model first.

    A child process asks, since CUDA cannot be unloaded.
    """
    everything = {k: v for k, v in os.environ.items() if k != "CUDA_VISIBLE_DEVICES"}
    with ignoring(OSError, subprocess.TimeoutExpired):
        command = [sys.executable, "-I", "-S", "-c", _LIST_IN_CUDA_ORDER]
        done = subprocess.run(command, env=everything, capture_output=True, text=True, timeout=20)
        return done.stdout.split()
    return []
