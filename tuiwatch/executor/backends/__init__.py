"""Where workers run: on this machine, or on a Ray cluster."""

from tuiwatch.core.errors import require_extra
from tuiwatch.executor.backends.base import Backend, ResourceRequest, WorkerSettings


def choose_backend(
    name: str,
    ray_address: str | None,
    resources: ResourceRequest,
    settings: WorkerSettings,
    run: str | None = None,
) -> Backend:
    """`name` is what other jobs are told holds the GPUs. It queues with the priority of `run`."""
    if ray_address is None:
        from tuiwatch.executor.backends.local import LocalBackend

        return LocalBackend(name, resources, settings, run)
    require_extra("ray", "ray", "Running on a cluster")
    from tuiwatch.executor.backends.cluster import RayBackend

    return RayBackend(ray_address, resources, settings)
