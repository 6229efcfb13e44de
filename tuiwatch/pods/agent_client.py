"""Calls the agent on a pod (`standalone/agent.py`), with a new SSH connection for each call."""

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
from tuiwatch.pods.deletion_reasons import BOOTSTRAP_FAILED, MustDeletePodError
from tuiwatch.pods.standalone.wire import GREETING, Wire
from tuiwatch.remote.ssh import LinkError, Ssh

T = TypeVar("T")

_AGENT = 'python3 -I "$HOME/.tuiwatch-pod/pod.pyz"'
_LEFTOVERS = read_package_file(Path(__file__).parent / "standalone" / "leftovers.py").decode()


class AgentClient:
    """Each call takes an `exchange`: a blocking function that sends and receives its messages."""

    def __init__(self, ssh: Callable[[], Ssh], longest_wait_s: float) -> None:
        self.ssh = ssh
        self._longest_wait_s = longest_wait_s

    async def call(self, name: str, exchange: Callable[[Wire], T]) -> T:
        """Make the agent's call `name` once. Raises LinkError if the connection fails."""
        return await _run_over_ssh(self.ssh(), f"{_AGENT} {name}", exchange)

    async def call_with_retries(
        self, name: str, exchange: Callable[[Wire], T], *, tries: int | None = None
    ) -> T:
        """Make the agent's call `name`, again after each failed connection.

        Raises MustDeletePodError after `tries` failures; with None, it retries for ever.
        """
        return await self._run_with_retries(name, f"{_AGENT} {name}", exchange, tries)

    async def describe(self) -> dict[str, Any]:
        """Ask for the pod's paths and state. `Agent.describe` lists the keys."""
        info: dict[str, Any] = await self.call_with_retries("describe", Wire.receive)
        # The agent of version 0.1.0 does not send these two keys.
        return {"has_work": info["launched"] or info["began"], "free_bytes": None} | info

    async def survey_leftovers(self, run_folder: str, *signals: str) -> dict[str, Any]:
        """List the job's processes with `standalone/leftovers.py`, and send them any `signals`."""
        command = shlex.join(["python3", "-I", "-c", _LEFTOVERS, run_folder, *signals])
        found: dict[str, Any] = await self._run_with_retries("survey", command, Wire.receive, None)
        return found

    async def _run_with_retries(
        self, name: str, command: str, exchange: Callable[[Wire], T], tries: int | None
    ) -> T:
        for count, wait_s in enumerate(backoff(), 1):
            try:
                return await _run_over_ssh(self.ssh(), command, exchange)
            except LinkError as error:
                if count == tries:
                    detail = f"the {name} failed: {error.message}"
                    raise MustDeletePodError(BOOTSTRAP_FAILED, detail) from error
            await anyio.sleep(min(wait_s, self._longest_wait_s))
        raise AssertionError("the back-off has no end")


async def _run_over_ssh(ssh: Ssh, command: str, exchange: Callable[[Wire], T]) -> T:
    """Run `command` on the pod and `exchange` in a thread. This works even on a full disk."""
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

    def run_exchange() -> T:
        assert process.stdin
        assert process.stdout
        try:
            if not any(line.endswith(GREETING) for line in process.stdout):
                raise EOFError
            return exchange(Wire(process.stdout, process.stdin))
        finally:
            process.stdout.close()
            with ignoring(OSError):
                process.stdin.close()

    reader = threading.Thread(target=read_stderr, daemon=True)
    reader.start()
    try:
        return await in_daemon_thread(run_exchange)
    except (EOFError, BrokenPipeError, ValueError, LookupError, TypeError):
        await in_daemon_thread(lambda: reader.join(1))
        raise LinkError(ssh.explain(b"".join(stderr_tail).decode(errors="replace"))) from None
    finally:
        process.kill()
        process.wait()
