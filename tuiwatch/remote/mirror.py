"""A job on another host, copied into a run folder here as if a relay here were writing it."""

import contextlib
import functools
import json
import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anyio
import msgspec

from tuiwatch.core.bus import Bus
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import JobStatus, RunLink
from tuiwatch.core.journal import MIRRORED
from tuiwatch.core.locks import Lock
from tuiwatch.core.runs import RunFolder, write_atomically
from tuiwatch.core.tasks import beside
from tuiwatch.jobs.command import Command
from tuiwatch.jobs.relay import RELAY_FILE, read_record
from tuiwatch.remote.reconnect import keep_connected
from tuiwatch.remote.session import clock_ahead_s
from tuiwatch.remote.ssh import LinkError, Shell, Ssh

PING_S = 10.0

_COURIER = Path(__file__).parent / "standalone" / "courier.py"
_READY = b"tuiwatch-courier\n"
_LOADER = (
    f"import json,sys; print({_READY.decode().strip()!r}, flush=True); "
    "exec(json.loads(sys.stdin.buffer.readline()))"
)
_COPIED = re.compile(r"output\.log|marks\.txt|events/[\w-]+\.jsonl")


class Mirror:
    def __init__(
        self,
        bus: Bus,
        folder: RunFolder,
        ssh: Callable[[], Ssh],
        theirs: str,
        spec: dict[str, Any] | None,
    ) -> None:
        """`theirs` is the job's folder there. With the relay's `spec`, the job is started first."""
        self._bus, self._folder, self._ssh, self._theirs, self._spec = (
            bus,
            folder,
            ssh,
            theirs,
            spec,
        )
        self._known = anyio.Event()
        self._is_cut_off = True  # The journal may say so, from before a restart.

    async def follow(self, command: Command) -> JobStatus:
        """Publish the job's events until it has ended and all its output is here."""
        # While this is held, readers here take the job to be going on.
        with Lock.acquire(self._folder.relay_lock) or contextlib.nullcontext() as lock:

            async def copy() -> None:
                await keep_connected(self._attempt, self._on_drop)
                self._known.set()
                if lock:
                    lock.release()

            async with beside(copy):
                if read_record(self._folder) is None:
                    await self._known.wait()
                if (record := read_record(self._folder)) and record.pid:
                    self._bus.publish(
                        JobStatus(run=self._folder.id, time=record.started, status="running")
                    )
                return await command.read_output(self._bus, self._folder)

    def _on_drop(self, problem: str) -> None:
        if not self._folder.elsewhere.exists():  # No job can have started.
            raise TuiwatchError(f"Cannot reach {self._ssh().host}: {problem}.")
        self._is_cut_off = True
        self._bus.publish(RunLink(run=self._folder.id, problem=f"unreachable ({problem})"))

    async def _attempt(self, connected: Callable[[], None]) -> None:
        async with self._ssh().shell() as shell:
            hello = await self._summon(shell)
            if "error" in hello:
                if self._spec is None or read_record(self._folder):
                    return  # Its folder has gone, so the job is lost.
                self._folder.elsewhere.unlink(missing_ok=True)
                raise TuiwatchError(
                    f"Cannot start the job on {self._ssh().host}: {hello['error']}."
                )
            connected()
            if not self._folder.clock.exists():
                self._folder.clock.write_text(str(clock_ahead_s(hello["time"])))
            if self._is_cut_off and read_record(self._folder):
                self._bus.publish(RunLink(run=self._folder.id))
            self._is_cut_off, self._spec = False, None
            forward = functools.partial(self._forward_requests, shell, hello["requests"])
            async with beside(forward, functools.partial(_ping, shell)):
                while await self._take(shell, await _message(shell)):
                    pass

    async def _summon(self, shell: Shell) -> dict[str, Any]:
        check = "python3 -c 'import sys; print(sys.version_info >= (3, 8))'"
        if b"True" not in await shell.ask(check):
            problem = "it has no python3 of version 3.8 or later on its PATH"
            raise LinkError(problem)
        await shell.send(f"exec python3 -I -c {shlex.quote(_LOADER)}\n".encode())
        await shell.read_until(_READY)
        paths = [self._folder.output, self._folder.path / "marks.txt"]
        sizes = {path.name: path.stat().st_size for path in paths if path.exists()}
        for path in self._folder.events.glob(f"{MIRRORED}*"):
            sizes[f"events/{path.name.removeprefix(MIRRORED)}"] = path.stat().st_size
        orders: dict[str, Any] = {"folder": self._theirs, "sizes": sizes}
        if self._spec is not None:
            orders |= {"relay": RELAY_FILE.read_text(), "spec": self._spec}
            write_atomically(self._folder.elsewhere, b"", durable=True)
        await shell.send(f"{json.dumps(_COURIER.read_text())}\n{json.dumps(orders)}\n".encode())
        return await _message(shell)

    async def _take(self, shell: Shell, message: dict[str, Any]) -> bool:
        """False once the job's relay has gone."""
        try:
            if _COPIED.fullmatch(name := str(message.get("file"))):
                data = await shell.read_exactly(message["size"])
                with (self._folder.path / name.replace("/", f"/{MIRRORED}")).open("ab") as file:
                    file.write(data)
                return True
            if record := message["job"]:
                ahead = self._folder.clock_ahead_s()
                record |= {
                    key: record[key] - ahead for key in ("started", "ended") if key in record
                }
                write_atomically(self._folder.path / "job.json", json.dumps(record).encode())
                self._known.set()
            return bool(message["relaying"])
        except OSError as error:  # The host still has it all, so nothing is lost by waiting.
            raise LinkError(f"its output cannot be saved here: {error.strerror}") from error
        except (KeyError, TypeError):
            raise LinkError("it sends something unexpected") from None

    async def _forward_requests(self, shell: Shell, delivered: int) -> None:
        async for request in self._folder.control.requests():
            if (delivered := delivered - 1) < 0:
                await shell.send(msgspec.json.encode(request) + b"\n")


async def _ping(shell: Shell) -> None:
    while True:
        await anyio.sleep(PING_S)
        await shell.send(b"\n")


async def _message(shell: Shell) -> dict[str, Any]:
    with contextlib.suppress(ValueError):
        if isinstance(message := json.loads(await shell.read_until(b"\n")), dict):
            return message
    raise LinkError("it sends something unexpected")
