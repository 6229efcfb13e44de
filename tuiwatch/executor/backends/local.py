"""Workers on this machine, each pinned to GPUs that it has leased."""

from collections import defaultdict

import anyio

from tuiwatch.devices.visibility import no_gpu_variables
from tuiwatch.executor.backends.base import (
    Backend,
    Layout,
    OnWait,
    ResourceRequest,
    Worker,
    WorkerSettings,
)
from tuiwatch.executor.backends.process import WorkerProcess
from tuiwatch.jobs import leases
from tuiwatch.jobs.waits import Wait


class LocalBackend(Backend):
    """A lease lasts from a worker's first start until all that share it have retired."""

    def __init__(
        self,
        name: str,
        resources: ResourceRequest,
        settings: WorkerSettings,
        run: str | None = None,
    ) -> None:
        self._name = name
        self._run = run
        self._resources = resources
        self._settings = settings
        self._layout = Layout(0)
        self._leases: dict[int, leases.Lease] = {}
        self._retired: set[int] = set()
        self._leasing: defaultdict[int, anyio.Lock] = defaultdict(anyio.Lock)
        # One place in the machine's queue at a time, so that other jobs get their turn too.
        self._in_queue = anyio.Lock()
        self._waiting: dict[int, OnWait] = {}
        self._reason: Wait | None = None

    async def open(self) -> int:
        self._layout = await lay_out(self._resources)
        return self._layout.workers

    async def start(self, index: int, on_wait: OnWait) -> Worker:
        if not self._layout.shares:
            return await WorkerProcess.start(self._settings, no_gpu_variables())
        lease = await self._lease(index, on_wait)
        worker = await WorkerProcess.start(self._settings, lease.env, lease.fds)
        worker.devices, worker.gpu = lease.devices, ",".join(lease.devices)
        return worker

    def retire(self, index: int) -> None:
        self._retired.add(index)
        if shares := self._layout.shares:
            sharers = range(index % shares, self._layout.workers, shares)
            if self._retired.issuperset(sharers) and index % shares in self._leases:
                self._leases.pop(index % shares).release()

    async def close(self) -> None:
        while self._leases:
            self._leases.popitem()[1].release()

    async def _lease(self, index: int, on_wait: OnWait) -> leases.Lease:
        share = index % self._layout.shares
        if share in self._leases:
            return self._leases[share]
        self._waiting[index] = on_wait
        if self._reason:
            on_wait(self._reason)
        try:
            async with self._leasing[share]:
                if share not in self._leases:
                    async with self._in_queue:
                        count = self._layout.gpus_per_share
                        self._leases[share] = await leases.acquire(
                            count, name=self._name, on_wait=self._on_wait, run=self._run
                        )
                        self._reason = None
        finally:
            del self._waiting[index]
        return self._leases[share]

    def _on_wait(self, reason: Wait) -> None:
        self._reason = reason
        for on_wait in self._waiting.values():
            on_wait(reason)


async def lay_out(resources: ResourceRequest) -> Layout:
    gpus = 0 if resources.gpus_per_trial == 0 else len(await leases.usable_gpus())
    return resources.lay_out(gpus, "visible")
