"""Calls to a pod, each over an SSH connection of its own."""

import shlex
import subprocess
import threading
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import anyio

from tuiwatch.core.backoff import backoff
from tuiwatch.core.faults import ignoring
from tuiwatch.core.package_files import read_package_file
from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.pods.endings import BOOTSTRAP_FAILED, EndError
from tuiwatch.pods.standalone.wire import GREETING, Wire
from tuiwatch.remote.ssh import LinkError, Ssh

T = TypeVar("T")

_AGENT = 'python3 -I "$HOME/.tuiwatch-pod/pod.pyz"'
_LEFTOVERS = read_package_file(Path(__file__).parent / "standalone" / "leftovers.py").decode()


class Calls:
    def __init__(self, ssh: Callable[[], Ssh], longest_wait_s: float) -> None:
        self.ssh = ssh
        self._longest_wait_s = longest_wait_s

    async def once(self, name: str, talk: Callable[[Wire], T]) -> T:
        """Make the agent's call `name`. Raises LinkError if it is cut short."""
        return await _converse(self.ssh(), f"{_AGENT} {name}", talk)

    async def until_answered(
        self, name: str, talk: Callable[[Wire], T], *, tries: int | None = None
    ) -> T:
        return await self._repeat(name, f"{_AGENT} {name}", talk, tries)

    async def describe(self) -> dict[str, Any]:
        facts: dict[str, Any] = await self.until_answered("describe", Wire.receive)
        # The agent of version 0.1.0 does not say.
        return {"has_work": facts["launched"] or facts["began"], "free_bytes": None} | facts

    async def leftovers(self, run_folder: str, *signals: str) -> dict[str, Any]:
        """Run `standalone/leftovers.py` on the pod."""
        command = shlex.join(["python3", "-I", "-c", _LEFTOVERS, run_folder, *signals])
        found: dict[str, Any] = await self._repeat("survey", command, Wire.receive, None)
        return found

    async def _repeat(
        self, name: str, command: str, talk: Callable[[Wire], T], tries: int | None
    ) -> T:
        for count, wait_s in enumerate(backoff(), 1):
            try:
                return await _converse(self.ssh(), command, talk)
            except LinkError as error:
                if count == tries:
                    detail = f"the {name} failed: {error.message}"
                    raise EndError(BOOTSTRAP_FAILED, detail) from error
            await anyio.sleep(min(wait_s, self._longest_wait_s))
        raise AssertionError("the back-off has no end")


async def _converse(ssh: Ssh, command: str, talk: Callable[[Wire], T]) -> T:
    """Hold our side of the conversation in a thread. It needs no room on any disk."""
    try:
        process = subprocess.Popen(
            ssh.argv(command),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=ssh.environment(),
            start_new_session=True,
        )
    except OSError as error:
        raise LinkError(f"cannot run ssh: {error.strerror}") from error
    stderr_tail: deque[bytes] = deque(maxlen=50)

    def read_stderr() -> None:
        assert process.stderr
        with process.stderr:
            stderr_tail.extend(process.stderr)

    def converse() -> T:
        assert process.stdin
        assert process.stdout
        try:
            if not any(line.endswith(GREETING) for line in process.stdout):
                raise EOFError
            return talk(Wire(process.stdout, process.stdin))
        finally:
            process.stdout.close()
            with ignoring(OSError):
                process.stdin.close()

    reader = threading.Thread(target=read_stderr, daemon=True)
    reader.start()
    try:
        return await in_daemon_thread(converse)
    except (EOFError, BrokenPipeError, ValueError, LookupError, TypeError):
        await in_daemon_thread(lambda: reader.join(1))
        raise LinkError(ssh.explain(b"".join(stderr_tail).decode(errors="replace"))) from None
    finally:
        process.kill()
        process.wait()
