"""The viewer's end of one connection to `tuiwatch serve`."""

import itertools
import math
import shlex
import zlib
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Self

import anyio
import msgspec
from anyio.streams.memory import MemoryObjectSendStream
from msgspec.structs import replace

from tuiwatch import __version__
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.faults import ignoring
from tuiwatch.core.text import one_line
from tuiwatch.remote.clock import clock_ahead_s
from tuiwatch.remote.protocol import GREETING, HEARTBEAT_S, VERSION, Call, Frame, Hello
from tuiwatch.remote.ssh import CONNECT_S, MAX_MESSAGE_BYTES, UNEXPECTED_DATA, LinkError, Shell

# The PATH over ssh seldom includes a virtual environment, so the usual places are searched too.
_FIND = """
for found in "$(command -v tuiwatch)" ~/.local/bin/tuiwatch ~/.venv/bin/tuiwatch \\
    ~/venv/bin/tuiwatch ~/*/bin/tuiwatch ~/*/.venv/bin/tuiwatch ~/*/venv/bin/tuiwatch \\
    ~/*/envs/*/bin/tuiwatch ~/.conda/envs/*/bin/tuiwatch ~/.virtualenvs/*/bin/tuiwatch \\
    ~/.pyenv/versions/*/bin/tuiwatch /opt/*/bin/tuiwatch /usr/local/bin/tuiwatch; do
    if [ -f "$found" ] && [ -x "$found" ]; then printf %s "$found"; break; fi
done
"""


class NotServingError(TuiwatchError):
    """The host's tuiwatch, whether found or given by `--remote-command`, cannot be used."""


class Connection:
    def __init__(self, shell: Shell, hello: Hello) -> None:
        self.version = hello.version
        self.can_observe = hello.can_observe
        self.clock_ahead_s = clock_ahead_s(hello.time)
        self._shell = shell
        self._numbers = itertools.count(1)
        self._waiting: dict[int, MemoryObjectSendStream[tuple[Frame, bytes]]] = {}
        self._open = True

    @classmethod
    async def start(cls, shell: Shell, command: str | None) -> Self | None:
        """Start `tuiwatch serve`. None if the host has no tuiwatch; the shell is still usable."""
        if command is None:
            if not (found := (await shell.ask(_FIND)).decode(errors="surrogateescape")):
                return None
            command = shlex.quote(found)
        script = f"sh -c {shlex.quote(command + ' serve')}; echo {GREETING.decode()}failed; exit\n"
        await shell.send(script.encode(errors="surrogateescape"))
        timeout_s, shell.timeout_s = shell.timeout_s, CONNECT_S
        await shell.read_until(GREETING.strip())
        line, shell.timeout_s = await shell.read_until(b"\n"), timeout_s
        try:
            hello = msgspec.json.decode(line, type=Hello)
        except msgspec.DecodeError:
            await anyio.sleep(0.1)  # For its stderr.
            last_line = one_line(shell.stderr_tail.strip().rpartition("\n")[2])
            raise NotServingError(f"`{command}` does not run there ({last_line})") from None
        if hello.protocol != VERSION:
            raise NotServingError(
                f"its tuiwatch {hello.version} and this {__version__} cannot talk: upgrade one"
            )
        return cls(shell, hello)

    async def listen(self, on_events: Callable[[Frame, bytes], Awaitable[None]]) -> None:
        """Receive frames until the link breaks. Calls are answered only while this runs."""
        stream = zlib.decompressobj()
        try:
            while True:
                data = await self._shell.read_exactly(
                    int.from_bytes(await self._shell.read_exactly(4))
                )
                try:
                    head, _, payload = stream.decompress(data, MAX_MESSAGE_BYTES).partition(b"\n")
                    frame = msgspec.json.decode(head, type=Frame)
                except (zlib.error, msgspec.DecodeError):
                    raise LinkError(UNEXPECTED_DATA) from None
                if not frame.number:
                    await on_events(frame, payload)
                elif waiting := self._waiting.get(frame.number):
                    waiting.send_nowait((frame, payload))
        finally:
            self._open = False
            for waiting in self._waiting.values():
                waiting.close()

    async def keep_alive(self) -> None:
        while True:
            await anyio.sleep(3 * HEARTBEAT_S)
            await self._send(Call(action="ping"))

    async def call(self, call: Call) -> bytes:
        return b"".join([data async for data in self.stream(call)])

    async def stream(self, call: Call) -> AsyncIterator[bytes]:
        number, ended = next(self._numbers), False
        self._waiting[number], answers = anyio.create_memory_object_stream[tuple[Frame, bytes]](
            math.inf
        )
        try:
            await self._send(replace(call, number=number))
            async for frame, payload in answers:
                ended = not frame.more
                if frame.error:
                    raise TuiwatchError(frame.error)
                yield payload
                if ended:
                    return
            raise LinkError("the link broke")
        finally:
            self._waiting.pop(number).close()
            answers.close()
            if not ended and self._open:
                with anyio.move_on_after(1, shield=True), ignoring(LinkError):
                    await self._send(Call(action="cancel", number=number))

    async def _send(self, call: Call) -> None:
        if not self._open:
            raise LinkError("the link broke")
        await self._shell.send(msgspec.json.encode(call) + b"\n")
