"""Calls to the agent on a pod, each over an SSH connection of its own."""

import contextlib
import subprocess
import tempfile
from collections.abc import Callable
from typing import TypeVar

from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.pods.standalone.wire import GREETING, Wire
from tuiwatch.remote.ssh import LinkError, Ssh

T = TypeVar("T")


async def call(ssh: Ssh, name: str, talk: Callable[[Wire], T]) -> T:
    """Hold our side of the conversation in a thread. Raises LinkError if it is cut short."""
    with tempfile.TemporaryFile() as complaints:
        process = subprocess.Popen(
            ssh.argv(f'python3 -I "$HOME/.tuiwatch-pod/pod.pyz" {name}'),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=complaints,
            env=ssh.environment(),
            start_new_session=True,
        )

        def converse() -> T:
            assert process.stdin
            assert process.stdout
            try:
                if not any(line.endswith(GREETING) for line in process.stdout):
                    raise EOFError
                return talk(Wire(process.stdout, process.stdin))
            finally:
                process.stdout.close()
                with contextlib.suppress(OSError):
                    process.stdin.close()

        try:
            return await in_daemon_thread(converse)
        except (EOFError, BrokenPipeError, ValueError, LookupError, TypeError):
            with contextlib.suppress(subprocess.TimeoutExpired):
                await in_daemon_thread(lambda: process.wait(1))
            complaints.seek(0)
            raise LinkError(ssh.explain(complaints.read().decode(errors="replace"))) from None
        finally:
            process.kill()
            process.wait()
