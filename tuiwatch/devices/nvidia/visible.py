"""The GPUs that a process started from here could use."""

import contextlib
import functools
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import Device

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
    """The one sampler for everything in a process that needs no more than the main gauges."""
    from tuiwatch.devices.nvidia.sampler import GpuSampler

    return GpuSampler(detailed=False)


def visible_gpus() -> list[Device]:
    """A new reading of the GPUs that `CUDA_VISIBLE_DEVICES` allows, in its order.

    A partitioned GPU comes as one device for each MIG instance. A GPU with a `fault` keeps its
    place. Blocks, but not for ever.
    Raises TuiwatchError if the driver is broken; with no driver there are simply no GPUs.
    """
    sample = shared_sampler().sample()
    if sample is None or sample.problem:
        problem = sample.problem if sample else "the NVIDIA driver does not answer"
        raise TuiwatchError(f"Cannot read the GPUs: {problem}.", hint="See `tuiwatch doctor`.")
    gpus = list(sample.devices)
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    mixed = len({gpu.name for gpu in gpus if gpu.name}) > 1
    if mixed and chosen and os.environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID":
        order = _cuda_order()
        gpus.sort(key=lambda gpu: order.index(gpu.id) if gpu.id in order else len(order))
    return select(gpus, chosen)


def pinning_variables(gpus: Sequence[Device], *, by_uuid: bool) -> dict[str, str]:
    """The environment that gives a child process just these GPUs. Blocks, but not for ever.

    Indexes are preferred, since DeepSpeed and vLLM cannot read UUIDs. But CUDA's indexes are not
    the driver's on a machine with a partitioned GPU, or with one that CUDA cannot open.
    """
    sample = shared_sampler().sample()
    if by_uuid or sample is None or any(gpu.fault or gpu.instances for gpu in sample.devices):
        return {"CUDA_VISIBLE_DEVICES": ",".join(gpu.id for gpu in gpus)}
    indexes = ",".join(str(gpu.index) for gpu in gpus)
    return {"CUDA_VISIBLE_DEVICES": indexes, "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}


def select(gpus: Sequence[Device], chosen: str | None) -> list[Device]:
    """Read `chosen` as CUDA reads its variable, over `gpus` in CUDA's order."""
    if chosen is None:
        return [part for gpu in gpus for part in _parts(gpu)]
    selected: dict[str, Device] = {}
    for entry in chosen.split(","):
        if not (parts := _named(gpus, entry.strip())):
            break
        if any(part.id in selected for part in parts):
            return []
        selected |= {part.id: part for part in parts}
    return list(selected.values())


def _named(gpus: Sequence[Device], entry: str) -> list[Device]:
    if number := re.match(r"\+?[0-9]{1,9}", entry):
        return _parts(gpus[int(number[0])]) if int(number[0]) < len(gpus) else []
    if entry.startswith("GPU-"):
        matches = [gpu for gpu in gpus if gpu.id.startswith(entry)]
        return _parts(matches[0]) if len(matches) == 1 else []
    instances = [
        part
        for gpu in gpus
        for instance, part in zip(gpu.instances, _parts(gpu), strict=False)
        if (entry.startswith("MIG-") and instance.id.startswith(entry))
        or entry == f"MIG-{gpu.id}/{instance.gpu_instance}/{instance.compute_instance}"
    ]
    return instances if len(instances) == 1 else []


def _parts(gpu: Device) -> list[Device]:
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
    """CUDA numbers unlike GPUs fastest first. Asked in a child, since it cannot be unloaded."""
    everything = {k: v for k, v in os.environ.items() if k != "CUDA_VISIBLE_DEVICES"}
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        command = [sys.executable, "-I", "-S", "-c", _LIST_IN_CUDA_ORDER]
        done = subprocess.run(command, env=everything, capture_output=True, text=True, timeout=20)
        return done.stdout.split()
    return []
