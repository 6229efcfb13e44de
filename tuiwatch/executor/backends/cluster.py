"""Workers on an existing Ray cluster.

Ray places an actor for each. The actor starts the same worker process as a single machine has,
passes requests and replies through, and sends back the files of each trial.
"""

import logging
import os
import socket
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import anyio
import ray

from tuiwatch.core.errors import TuiwatchError, UsageError, describe
from tuiwatch.core.faults import ignoring
from tuiwatch.core.tasks import background_tasks
from tuiwatch.core.text import plural
from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.executor import protocol
from tuiwatch.executor.backends import folder_copy
from tuiwatch.executor.backends.actor import WorkerActor
from tuiwatch.executor.backends.base import (
    Backend,
    OnUpdate,
    OnWait,
    ResourceRequest,
    Worker,
    WorkerDiedError,
    WorkerSettings,
)
from tuiwatch.executor.protocol import Message
from tuiwatch.jobs.waits import Wait

CONNECT_LIMIT_S = 60.0
PLACED_WITHIN_S = 10.0
"""An actor that takes longer counts as waiting for room."""
CLOSE_LIMIT_S = 15.0


class RayWorker(Worker):
    def __init__(self, actor: Any, settings: WorkerSettings) -> None:
        self._actor = actor
        self.settings = settings

    async def start(self) -> None:
        self.node, self.gpu = await self._call_actor("start", self.settings)

    async def call(self, request: Message, on_update: OnUpdate | None = None) -> Message:
        data = request.SerializeToString()
        if not request.HasField("train"):
            return protocol.Reply.FromString(await self._call_actor("call", data))
        await self._call_actor("begin_trial", data)
        while True:
            reply_bytes, pieces = await self._call_actor("next_reply")
            with ignoring(OSError):  # A failed write must not end the trial.
                folder_copy.append(Path(request.train.folder), pieces)
            if reply_bytes is None:
                continue
            if (reply := protocol.Reply.FromString(reply_bytes)).code != protocol.PENDING:
                return reply
            if on_update:
                await on_update(reply)

    async def close(self, grace_s: float | None = None) -> None:
        limit_s = self.settings.grace_s + CLOSE_LIMIT_S
        with anyio.move_on_after(limit_s, shield=True), ignoring(WorkerDiedError):
            if self.node:
                await self._call_actor("close", grace_s)
        ray.kill(self._actor)

    async def _call_actor(self, method: str, *arguments: object) -> Any:
        try:
            return await getattr(self._actor, method).remote(*arguments)
        except ray.exceptions.RayTaskError as error:
            cause = error.cause
            reason = str(cause) if isinstance(cause, WorkerDiedError) else f"met {describe(cause)}"
            raise WorkerDiedError(reason) from error
        except ray.exceptions.RayError as error:
            if self.node:
                raise WorkerDiedError(f"was lost with its Ray actor on {self.node}") from error
            last_line = str(error).strip().rpartition("\n")[2]
            raise WorkerDiedError(f"could not be started by Ray ({last_line})") from error


class RayBackend(Backend):
    def __init__(self, address: str, request: ResourceRequest, settings: WorkerSettings) -> None:
        self._address = address
        self._request = request
        self._settings = settings
        self._resources: dict[str, float] = {}
        self._connected = False

    async def open(self) -> int:
        with anyio.move_on_after(CONNECT_LIMIT_S) as connecting:
            gpus = await in_daemon_thread(self._connect)
        if connecting.cancelled_caught:
            raise TuiwatchError(f"The Ray cluster at {self._address} does not answer.")
        ResourceRequest(gpus_per_trial=self._request.gpus_per_trial).lay_out(
            max(gpus), "on the largest node"
        )
        each = self._request.gpus_per_trial or 1
        layout = self._request.lay_out(sum(n // each * each for n in gpus), "in the cluster")
        if not layout.shares:
            self._resources = {"num_cpus": 1, "num_gpus": 0}
        elif layout.workers_per_share == 1:
            self._resources = {"num_cpus": 0, "num_gpus": each}
        elif each == 1:
            # Rounded down to Ray's own precision, or three thirds might not fit in one.
            self._resources = {"num_cpus": 0, "num_gpus": 10**4 // layout.workers_per_share / 10**4}
        else:
            raise UsageError(
                "On Ray, trials that have several GPUs cannot share them.",
                hint="Lower `workers` or `trials_per_gpu`.",
            )
        return layout.workers

    async def start(self, index: int, on_wait: OnWait) -> Worker:
        worker = RayWorker(
            ray.remote(WorkerActor).options(**self._resources).remote(), self._settings
        )
        try:
            await self._place_actor(worker, on_wait)
        except BaseException:
            await worker.close()
            raise
        return worker

    def retire(self, index: int) -> None:
        """Ray has taken back the GPUs already, when the worker was closed."""

    async def close(self) -> None:
        if self._connected:
            self._connected = False
            with anyio.move_on_after(CLOSE_LIMIT_S, shield=True):
                await in_daemon_thread(ray.shutdown)

    def _connect(self) -> list[int]:
        """Connect to the cluster. Returns how many GPUs each node has."""
        if not ray.is_initialized():
            _require_listener(self._address)
            os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
            try:
                ray.init(self._address, log_to_driver=False, logging_level=logging.ERROR)
            except (OSError, RuntimeError, ValueError) as error:
                reason = str(error).strip().partition("\n")[0]
                raise TuiwatchError(f"Cannot join Ray at {self._address}: {reason}") from error
            self._connected = True
        return [int(node["Resources"].get("GPU", 0)) for node in ray.nodes() if node["Alive"]]

    async def _place_actor(self, worker: RayWorker, on_wait: OnWait) -> None:
        async def report_if_slow() -> None:
            await anyio.sleep(PLACED_WITHIN_S)
            gpus = self._resources["num_gpus"]
            needed = plural(max(int(gpus), 1), "GPU" if gpus else "CPU")
            on_wait(Wait(f"waiting for {needed} on Ray"))

        async with background_tasks(report_if_slow):
            await worker.start()


def _require_listener(address: str) -> None:
    """Raise if nothing listens at the address, since Ray would retry for many minutes."""
    if address == "auto":
        return
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not (host and port):
        raise UsageError(
            f"{address!r} is not the address of a Ray cluster.",
            hint="Give HOST:PORT, ray://HOST:PORT or auto.",
        )
    try:
        socket.create_connection((host, port), timeout=10).close()
    except OSError as error:
        raise TuiwatchError(f"Cannot reach Ray at {address}: {describe(error)}.") from error
