"""Copies a remote job's files into a local run folder, as if a local relay were writing them."""

import contextlib
import functools
import json
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anyio
from msgspec.structs import replace

from tuiwatch.core.bus import Bus
from tuiwatch.core.control import Request, encode_request
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import JobStatus, Notice, RunLink
from tuiwatch.core.faults import ignoring
from tuiwatch.core.locks import Lock
from tuiwatch.core.package_files import read_package_file
from tuiwatch.core.runs import RunFolder, write_atomically
from tuiwatch.core.tasks import ChangeNotifier, background_tasks
from tuiwatch.jobs.command import Command
from tuiwatch.jobs.handle import RunHandle
from tuiwatch.jobs.relay_start import relay_source
from tuiwatch.remote.clock import clock_ahead_s
from tuiwatch.remote.mirror_files import COPIED_NAME, MirrorFiles
from tuiwatch.remote.reconnect import keep_connected
from tuiwatch.remote.ssh import UNEXPECTED_DATA, LinkError, Shell, Ssh

PING_S = 10.0

# Read now, since an upgrade may replace the file while this process runs.
_AGENT_SOURCE = read_package_file(Path(__file__).parent / "standalone" / "job_agent.py").decode()
_READY = b"tuiwatch-job-agent\n"
_LOADER = (
    f"import json,sys; print({_READY.decode().strip()!r}, flush=True); "
    "exec(json.loads(sys.stdin.buffer.readline()))"
)


class Mirror:
    _files: MirrorFiles

    def __init__(
        self,
        bus: Bus,
        folder: RunFolder,
        ssh: Callable[[], Ssh],
        remote_folder: str,
        spec: dict[str, Any] | None,
    ) -> None:
        """`remote_folder` is the job's folder on its host. Given a relay `spec`, start the job.

        A job that is known to have started is never started again.
        """
        self.is_connected = False
        self._bus = bus
        self._folder = folder
        self._ssh = ssh
        self._remote_folder = remote_folder
        self._spec = spec
        self._job_is_known = anyio.Event()
        self._may_have_started = folder.remote_marker.exists()
        self._is_link_down = True  # An earlier supervisor may have left that in the journal.
        self._is_paused = False
        self._requests: list[Request] = []
        self._new_requests = ChangeNotifier()
        self._notices: dict[str, str] = {}

    async def follow(self, command: Command) -> JobStatus:
        """Publish the job's events until it has ended and all its output is here."""
        files = self._files = MirrorFiles(self._folder)
        if files.has_started:
            self._spec, self._may_have_started = None, True
        with (
            contextlib.closing(files),
            # While this lock is held, local readers treat the job as running.
            Lock.acquire(self._folder.relay_lock) or contextlib.nullcontext() as lock,
            # Before the copy begins, since the folder may be deleted as soon as output arrives.
            RunHandle(self._folder) as handle,
        ):

            async def copy() -> None:
                if not files.status.is_complete:
                    await keep_connected(self._attempt, self._on_drop)
                self._job_is_known.set()
                if lock:
                    lock.release()

            async with background_tasks(copy, self._collect_requests):
                if not files.job:
                    await self._job_is_known.wait()
                if files.job.get("pid"):
                    started = files.job["started"]
                    self._bus.publish(
                        JobStatus(run=self._folder.id, time=started, status="running")
                    )
                status = await command.read_output(self._bus, handle)
        return self._explain_lost(status) if status.status == "lost" else status

    def _explain_lost(self, status: JobStatus) -> JobStatus:
        """Add the likely cause to the status of a job that ended with no exit code on record."""
        if self._files.job.get("stopped"):
            return replace(status, status="cancelled")
        if "relay" in self._notices:
            return replace(status, detail="its relay was killed, and took its terminal along")
        if "folder" in self._notices:
            return replace(status, detail="its folder on the host was deleted, with its exit code")
        return status

    def _on_drop(self, problem: str) -> None:
        if not self._may_have_started:
            raise TuiwatchError(f"Cannot reach {self._ssh().host}: {problem}.")
        self._is_link_down = True
        self._bus.publish(RunLink(run=self._folder.id, problem=f"unreachable ({problem})"))
        self._files.status.is_link_down = True
        self._files.status.problem = f"{self._ssh().host} cannot be reached: {problem}"
        self._files.save_record()

    async def _attempt(self, connected: Callable[[], None]) -> None:
        async with self._ssh().shell() as shell:
            hello = await self._start_agent(shell)
            if "error" in hello:
                self._on_agent_error(hello)
                return
            connected()
            self._files.set_clock(clock_ahead_s(hello["time"]))
            if self._is_link_down and self._files.job:
                self._bus.publish(RunLink(run=self._folder.id))
            self._is_link_down = self._files.status.is_link_down = self._is_paused = False
            self._files.status.problem = self._spec = None
            forward = functools.partial(self._forward_requests, shell, hello["requests"])
            self.is_connected = True
            try:
                async with background_tasks(forward, functools.partial(_ping, shell)):
                    while not await self._receive(shell):
                        await self._pause_while_full(shell)
            finally:
                self.is_connected = False

    def _on_agent_error(self, hello: dict[str, Any]) -> None:
        """Raise for the job agent's error, unless it says that the job's folder is gone."""
        if self._spec is not None:
            self._folder.remote_marker.unlink(missing_ok=True)
            raise TuiwatchError(f"Cannot start the job on {self._ssh().host}: {hello['error']}.")
        if not hello.get("gone"):
            raise LinkError(f"the job's folder cannot be read ({hello['error']})")

    async def _start_agent(self, shell: Shell) -> dict[str, Any]:
        check = "python3 -c 'import sys; print(sys.version_info >= (3, 8))'"
        if b"True" not in await shell.ask(check):
            raise LinkError("it has no python3 of version 3.8 or later on its PATH")
        await shell.send(f"exec python3 -I -c {shlex.quote(_LOADER)}\n".encode())
        await shell.read_until(_READY)
        config = {"folder": self._remote_folder, **self._files.resume_config()}
        if self._spec is not None:
            config |= {"relay": relay_source(), "spec": self._spec}
            if not self._may_have_started:
                write_atomically(self._folder.remote_marker, b"", durable=True)
                self._may_have_started = True
        await shell.send(f"{json.dumps(_AGENT_SOURCE)}\n{json.dumps(config)}\n".encode())
        return await _read_message(shell)

    async def _receive(self, shell: Shell) -> bool:
        """Handle one message. True once the job has ended and all its files are saved."""
        message = await _read_message(shell)
        try:
            if COPIED_NAME.fullmatch(name := str(message.get("file"))):
                self._files.append(name, await shell.read_exactly(message["size"]))
                return False
            if "file" in message:  # A stray file among the journals.
                await shell.read_exactly(message["size"])
                return False
            return self._save_state(message)
        except (KeyError, TypeError):
            raise LinkError(UNEXPECTED_DATA) from None

    def _save_state(self, state: dict[str, Any]) -> bool:
        files, status = self._files, self._files.status
        files.flush()
        if state["job"]:
            files.set_job(state["job"])
        if not state["deleted"]:
            files.set_unsaved(state["unsaved"])
        is_behind = state["behind"] or files.has_backlog
        if status.problem and not is_behind:
            status.problem = None
            self._bus.publish(RunLink(run=self._folder.id))
        self._publish_notices(state, is_behind=is_behind)
        status.requests = state["requests"]
        status.is_complete = not (state["relaying"] or is_behind)
        is_saved = files.save_record(awaits_room=is_behind and not state["relaying"])
        if files.job:
            self._job_is_known.set()
        return status.is_complete and is_saved

    def _publish_notices(self, state: dict[str, Any], *, is_behind: bool) -> None:
        host = self._ssh().host
        if state["deleted"]:
            self._notify(
                "folder",
                f"The job's folder on {host} was deleted. Its output is followed for as long as "
                "its relay holds it open, but a process that starts logging later is not recorded.",
            )
        if state["orphan"]:
            self._notify(
                "relay",
                f"The job's relay on {host} was killed. The job (process {state['job']['pid']} "
                "there) goes on, but its prints fail, and its exit code cannot be known.",
            )
        if "room" in self._notices and not is_behind:
            self._notify("room", "The disk here has room again, and the copy has caught up.")

    def _notify(self, key: str, message: str) -> None:
        if self._notices.get(key) != message:
            self._notices[key] = message
            self._bus.publish(Notice(run=self._folder.id, key=key, message=message))

    async def _pause_while_full(self, shell: Shell) -> None:
        """Pause the copy while the local disk is full. The host keeps the files meanwhile."""
        files = self._files
        if files.has_backlog == self._is_paused:
            return
        self._is_paused = files.has_backlog
        await shell.send(f"{json.dumps({'pause': self._is_paused})}\n".encode())
        if self._is_paused and not files.status.problem:
            files.status.problem = f"the job's files cannot be saved here: {files.write_error}"
            files.save_record()
            self._notify(
                "room",
                f"The job's output cannot be saved here ({files.write_error}). "
                f"{self._ssh().host} keeps it, and it is copied once there is room.",
            )
            # Without this, the job would be taken to have stalled.
            self._bus.publish(RunLink(run=self._folder.id, problem="not read (this disk is full)"))

    async def _collect_requests(self) -> None:
        """Read the control file once for all connections: if deleted, it cannot be reopened."""
        async for request in self._folder.control.requests():
            self._requests.append(request)
            self._new_requests.notify()

    async def _forward_requests(self, shell: Shell, delivered: int) -> None:
        def is_any_waiting() -> bool:
            return len(self._requests) > delivered

        while True:
            await self._new_requests.until(is_any_waiting)
            await shell.send(encode_request(self._requests[delivered]))
            delivered += 1


async def _ping(shell: Shell) -> None:
    while True:
        await anyio.sleep(PING_S)
        await shell.send(b"\n")


async def _read_message(shell: Shell) -> dict[str, Any]:
    with ignoring(ValueError):
        if isinstance(message := json.loads(await shell.read_until(b"\n")), dict):
            return message
    raise LinkError(UNEXPECTED_DATA)
