"""Samples the Python stacks of a job's processes with py-spy, which reads their memory."""

import contextlib
import json
import os
import signal
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field

import anyio

from tuiwatch.core.errors import describe
from tuiwatch.core.installation import install_extra_command
from tuiwatch.core.observation import StackProblem, Thread
from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.jobs.observing.profile import parse_profile
from tuiwatch.jobs.standalone.relay import py_spy_command
from tuiwatch.jobs.tracing import find_py_spy, may_trace, relay_folder_of

LATE_S = 2.0
"""How late py-spy may be before it is interrupted. It counts samples, so load delays it."""


@dataclass(frozen=True, slots=True)
class StackSamples:
    threads: dict[int, tuple[Thread, ...]] = field(default_factory=dict)
    """Each process's threads, by its PID."""
    problem: StackProblem | None = None
    error: str | None = None
    py_spy: str = "py-spy"
    install_command: str | None = None


async def record_stacks(
    root: int, python_pids: Sequence[int], seconds: int, limit_s: float
) -> StackSamples:
    """The stacks of the processes below `root`. It gives up `limit_s` after their time is over."""
    if not python_pids:
        return StackSamples(problem="not_python")
    if (py_spy := find_py_spy()) is None:
        install_command = install_extra_command("why", "py-spy")
        return StackSamples(problem="no_py_spy", install_command=install_command)
    try:
        with anyio.fail_after(seconds + limit_s):
            if any(map(may_trace, python_pids)):
                stderr = await _run(py_spy, root, seconds)
            elif folder := next(filter(None, map(relay_folder_of, python_pids)), None):
                stderr = await _ask_relay(folder, seconds)
            else:
                return StackSamples(problem="not_permitted", py_spy=py_spy)
    except TimeoutError:
        return StackSamples(problem="failed", error="it did not finish", py_spy=py_spy)
    except OSError as error:
        return StackSamples(problem="failed", error=describe(error), py_spy=py_spy)
    return await in_daemon_thread(lambda: _read(stderr, py_spy))


def _read(stderr: bytes, py_spy: str) -> StackSamples:
    """py-spy's standard error has the profile on a line of its own, or else an error."""
    lines = stderr.decode(errors="replace").split("\n")
    profile = next((line for line in lines if line.startswith("{")), "")
    with contextlib.suppress(ValueError):
        if threads := parse_profile(profile):
            return StackSamples(threads, py_spy=py_spy)
    first = "it gave no stacks" if profile else lines[0].removeprefix("Error: ")
    if "permission denied" in first.lower():
        return StackSamples(problem="not_permitted", py_spy=py_spy)
    return StackSamples(problem="failed", error=first[:200] or "it said nothing", py_spy=py_spy)


async def _run(py_spy: str, root: int, seconds: int) -> bytes:
    command = py_spy_command(py_spy, root, seconds)
    unused = subprocess.DEVNULL
    async with await anyio.open_process(command, stdin=unused, stdout=unused) as process:
        assert process.stderr
        chunks = []
        with anyio.move_on_after(seconds + LATE_S):
            chunks.append(await anext(process.stderr, b""))
        if not chunks and process.returncode is None:
            process.send_signal(signal.SIGINT)
        return b"".join(chunks + [chunk async for chunk in process.stderr])


async def _ask_relay(folder: str, seconds: int) -> bytes:
    """Under Yama only a child of the job's relay may read the job, so the relay starts py-spy."""
    name = f"stacks-{os.urandom(6).hex()}"
    os.mkfifo(f"{folder}/{name}", 0o600)
    pipe = os.open(f"{folder}/{name}", os.O_RDONLY | os.O_NONBLOCK)
    try:
        request = {"action": "stacks", "seconds": seconds, "pipe": name}
        with open(f"{folder}/control.jsonl", "a") as control:
            control.write(json.dumps(request) + "\n")
        chunks: list[bytes] = []
        while not chunks or chunks[-1]:
            await anyio.wait_readable(pipe)
            chunks.append(os.read(pipe, 1 << 16))
        return b"".join(chunks)
    finally:
        os.close(pipe)
        with contextlib.suppress(OSError):
            os.unlink(f"{folder}/{name}")
