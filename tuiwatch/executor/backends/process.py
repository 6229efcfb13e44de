"""One worker process on this machine, under a relay that ends it if its owner dies."""

import os
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import anyio
import grpc

from tuiwatch.core.errors import TuiwatchError, describe
from tuiwatch.core.faults import ignoring
from tuiwatch.core.locks import Lock
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.core.units import format_duration
from tuiwatch.executor import protocol
from tuiwatch.executor.backends.base import OnUpdate, Worker, WorkerDiedError, WorkerSettings
from tuiwatch.executor.limits import START_LIMIT_S
from tuiwatch.executor.protocol import Message
from tuiwatch.jobs.relay import last_lines, read_record
from tuiwatch.jobs.relay_start import close_owner_pipe, start_relay

PREFIX = "tuiwatch-worker-"
POLL_S = 0.01
EXIT_LIMIT_S = 10.0
"""A process that is stuck in the driver outlasts even SIGKILL."""
LONGEST_TEMPORARY_PATH = 60
"""A socket's path can have only about 100 bytes."""


class WorkerProcess(Worker):
    """A worker process. Its temporary folder holds its socket, and its output between trials."""

    def __init__(self, settings: WorkerSettings) -> None:
        self.settings = settings
        usual = tempfile.gettempdir()
        root = Path(usual if len(os.fsencode(usual)) <= LONGEST_TEMPORARY_PATH else "/tmp")
        _remove_abandoned(root)
        self.folder = RunFolder(Path(tempfile.mkdtemp(prefix=PREFIX, dir=root)))
        self.folder.events.mkdir()
        self.socket = self.folder.path / protocol.SOCKET
        self._owner = Lock.acquire(self.folder.owner_lock)
        self._owner_pipe: int | None = None
        # gRPC's fork handlers print at each fork of the user's program, and can abort the child.
        os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
        self._channel = grpc.insecure_channel(f"unix:{self.socket}", protocol.OPTIONS)
        self._call = self._channel.unary_stream(
            f"/{protocol.SERVICE}/{protocol.METHOD}",
            request_serializer=protocol.Request.SerializeToString,
            response_deserializer=protocol.Reply.FromString,
        )

    @classmethod
    async def start(
        cls,
        settings: WorkerSettings,
        env: Mapping[str, str | None] | None = None,
        hold: Sequence[int] = (),
    ) -> Self:
        """Returns once the worker serves. The descriptors in `hold` stay open while it lives."""
        worker = None
        try:
            worker = cls(settings)
            await worker._spawn(settings, env, hold)
        except BaseException as error:
            if worker:
                await worker.close()
            if isinstance(error, OSError | TuiwatchError):
                raise WorkerDiedError(f"could not start ({describe(error)})") from error
            raise
        return worker

    async def call(self, request: Message, on_update: OnUpdate | None = None) -> Message:
        replies = self._call(request)
        try:
            while (reply := await in_daemon_thread(replies.__next__)).code == protocol.PENDING:
                if on_update:
                    await on_update(reply)
        except grpc.RpcError as error:
            raise WorkerDiedError(await self._cause_of_death()) from error
        finally:
            replies.cancel()
        return reply

    async def close(self, grace_s: float | None = None) -> None:
        if self._owner_pipe is not None:
            close_owner_pipe(self._owner_pipe, grace_s)
            self._owner_pipe = None
        with anyio.CancelScope(shield=True):
            await self._until_gone()
        self._channel.close()
        shutil.rmtree(self.folder.path, ignore_errors=True)
        if self._owner:
            self._owner.release()

    async def _spawn(
        self, settings: WorkerSettings, env: Mapping[str, str | None] | None, hold: Sequence[int]
    ) -> None:
        # -P keeps the user's own `queue.py` away from the worker's imports.
        command = [sys.executable, "-P", "-m", "tuiwatch.executor.worker", str(self.folder.path)]
        read_end, self._owner_pipe = os.pipe()
        with open(read_end, "rb"):
            await start_relay(
                self.folder,
                [*command, settings.cwd, *settings.import_path],
                cwd=settings.cwd,
                env=env,
                hold=hold,
                owner_pipe=read_end,
                grace_s=settings.grace_s,
                # A command that a dead worker leaves behind is stopped by its own relay.
                linger_s=settings.grace_s,
            )
        deadline = anyio.current_time() + START_LIMIT_S
        while not self.socket.exists():
            if not self.folder.has_relay():
                raise WorkerDiedError(await self._cause_of_death())
            if anyio.current_time() > deadline:
                raise WorkerDiedError(f"did not start within {format_duration(START_LIMIT_S)}")
            await anyio.sleep(POLL_S)
        record = read_record(self.folder)
        self.pid = record.relay_pid if record else None

    async def _until_gone(self) -> None:
        with anyio.move_on_after(self.settings.grace_s + EXIT_LIMIT_S):
            while self.folder.has_relay():
                await anyio.sleep(POLL_S)

    async def _cause_of_death(self) -> str:
        await self._until_gone()
        record = read_record(self.folder)
        if record is None or record.exit_code is None:
            return "stopped answering"
        if record.error:
            return f"could not start ({record.error})"
        if record.signal:
            return f"was killed by {record.signal}"
        output_tail = () if self.socket.exists() else last_lines(self.folder)[-1:]
        return f"exited with code {record.exit_code}" + "".join(
            f" ({line})" for line in output_tail
        )


def _remove_abandoned(root: Path) -> None:
    """Delete the worker folders whose owner was killed before it could do so."""
    for record in root.glob(f"{PREFIX}*/job.json"):
        with ignoring(OSError):
            if (
                record.parent.lstat().st_uid == os.getuid()
                and not RunFolder(record.parent).is_live()
            ):
                shutil.rmtree(record.parent)
