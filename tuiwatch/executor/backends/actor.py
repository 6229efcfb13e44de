"""The Ray actor that hosts one worker process on a cluster's node."""

import asyncio
import os
import shutil
from collections import deque

from tuiwatch.core.locks import host_name
from tuiwatch.core.tasks import ChangeNotifier
from tuiwatch.devices.visibility import no_gpu_variables
from tuiwatch.executor import protocol
from tuiwatch.executor.backends import folder_copy
from tuiwatch.executor.backends.base import WorkerDiedError, WorkerSettings
from tuiwatch.executor.backends.process import WorkerProcess
from tuiwatch.executor.protocol import Message


class WorkerActor:
    """Messages travel as bytes, since their classes cannot be pickled.

    The worker stops when this process does, and Ray ends it with the sweep or with the node.
    """

    def __init__(self) -> None:
        self._replies: deque[bytes] = deque()
        self._changes = ChangeNotifier()

    async def start(self, settings: WorkerSettings) -> tuple[str, str | None]:
        """Returns the node's name, and the GPUs that Ray gave this actor."""
        import ray

        if not os.path.isdir(settings.cwd):
            raise WorkerDiedError(f"could not start: {host_name()} has no folder {settings.cwd}")
        gpus = ",".join(map(str, ray.get_gpu_ids()))
        env = {"CUDA_VISIBLE_DEVICES": gpus} if gpus else no_gpu_variables()
        self._worker = await WorkerProcess.start(settings, env)
        return f"{host_name()}/{ray.get_runtime_context().get_node_id()[:6]}", gpus or None

    async def call(self, data: bytes) -> bytes:
        reply = await self._worker.call(protocol.Request.FromString(data))
        return bytes(reply.SerializeToString())

    async def begin_trial(self, data: bytes) -> None:
        request = protocol.Request.FromString(data)
        trials = self._worker.folder.path / "trials"
        shutil.rmtree(trials, ignore_errors=True)
        self._folder_reader = folder_copy.FolderReader(trials / request.train.trial_id)
        request.train.copied_to = request.train.folder
        request.train.folder = str(self._folder_reader.path)
        # It outlives this call, so no task group can own it; `next_reply` collects its outcome.
        self._trial = asyncio.create_task(self._worker.call(request, self._queue_reply))
        self._trial.add_done_callback(lambda _: self._changes.notify())

    async def next_reply(self) -> tuple[bytes | None, folder_copy.Pieces]:
        """The next reply and new file data. The reply is None while file data is still behind.

        The last reply, or a crash, comes only after all file data.
        """
        await self._changes.until(lambda: self._replies or self._trial.done())
        pieces = self._folder_reader.read()
        if any(len(piece) == folder_copy.PIECE_BYTES for piece in pieces.values()):
            return None, pieces
        if self._replies:
            return self._replies.popleft(), pieces
        if pieces and self._trial.exception():
            return None, pieces
        return self._trial.result().SerializeToString(), pieces

    async def close(self, grace_s: float | None) -> None:
        await self._worker.close(grace_s)

    async def _queue_reply(self, reply: Message) -> None:
        self._replies.append(reply.SerializeToString())
        self._changes.notify()
