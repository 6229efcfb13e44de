"""Every vendor's back end, and what the queue asks of them together."""

import functools
from collections.abc import Sequence

from tuiwatch.core.events import Device
from tuiwatch.devices.backend import BackendOptions, DeviceBackend
from tuiwatch.devices.nvidia.backend import NvidiaBackend
from tuiwatch.devices.tpu.backend import TpuBackend

BACKENDS: list[type[DeviceBackend]] = [
    NvidiaBackend,
    TpuBackend,
]


def create_backends(options: BackendOptions) -> list[DeviceBackend]:
    return [backend(options) for backend in BACKENDS]


@functools.cache
def shared_backends(tpu_address: str | None) -> list[DeviceBackend]:
    """For everything in a process that needs only the main gauges."""
    return create_backends(BackendOptions(detailed=False, tpu_address=tpu_address))


def visible_gpus() -> list[Device]:
    """The GPUs that a job started from here could use. A job cannot mix vendors: the first wins.

    A GPU with a `fault` keeps its place. Blocks, but not for ever. Raises TuiwatchError if a driver
    is broken; with no driver there are simply no GPUs.
    """
    return _first_with_gpus()[1]


def pinning_variables(gpus: Sequence[Device], *, by_uuid: bool) -> dict[str, str]:
    """The environment that gives a job just these of `visible_gpus`. Blocks, but not for ever."""
    backend = _first_with_gpus()[0]
    return backend.pinning_variables(gpus, by_uuid=by_uuid) if backend else {}


def _first_with_gpus() -> tuple[DeviceBackend | None, list[Device]]:
    for backend in shared_backends(None):
        if gpus := backend.assignable_gpus():
            return backend, gpus
    return None, []
