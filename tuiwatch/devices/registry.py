"""The list of device back ends, and the queue's questions to them."""

import functools
from collections.abc import Sequence

from tuiwatch.core.events import Device
from tuiwatch.devices.amd.backend import AmdBackend
from tuiwatch.devices.backend import BackendOptions, DeviceBackend
from tuiwatch.devices.nvidia.backend import NvidiaBackend
from tuiwatch.devices.tpu.backend import TpuBackend

BACKENDS: list[type[DeviceBackend]] = [
    NvidiaBackend,
    AmdBackend,
    TpuBackend,
]


def create_backends(options: BackendOptions) -> list[DeviceBackend]:
    return [backend(options) for backend in BACKENDS]


@functools.cache
def shared_backends(tpu_address: str | None) -> list[DeviceBackend]:
    """Back ends that read only the main gauges, created once per process."""
    return create_backends(BackendOptions(detailed=False, tpu_address=tpu_address))


def visible_gpus() -> list[Device]:
    """The GPUs that a job started by this process could use, from the first vendor with any.

    Faulty GPUs stay in the list. Blocks, with a timeout. Raises TuiwatchError if a driver is
    broken; with no driver, the list is empty.
    """
    return _first_with_gpus()[1]


def pinning_variables(gpus: Sequence[Device], *, by_uuid: bool) -> dict[str, str | None]:
    """Environment variables that restrict a job to `gpus`; None unsets one. May block a while."""
    backend = _first_with_gpus()[0]
    return backend.pinning_variables(gpus, by_uuid=by_uuid) if backend else {}


def _first_with_gpus() -> tuple[DeviceBackend | None, list[Device]]:
    for backend in shared_backends(None):
        if gpus := backend.assignable_gpus():
            return backend, gpus
    return None, []
