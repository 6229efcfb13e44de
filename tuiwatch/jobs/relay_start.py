"""Starts the relay, and a job under it."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import anyio

from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.faults import ignoring
from tuiwatch.core.package_files import read_package_file
from tuiwatch.core.runs import RUN_VARIABLE, RunFolder
from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.jobs.tracing import prepare_hook

RELAY_FILE = Path(__file__).parent / "standalone" / "relay.py"
_RUN_FIRST_LINE = "import json, sys; exec(compile(json.loads(input()), sys.argv[1], 'exec'))"
"""The source goes by stdin, since the file may have been upgraded while the job was queued."""
PTY_SIZE = (40, 160)
"""Wide, because a progress bar cuts off the metrics that do not fit."""


def relay_source() -> str:
    return read_package_file(RELAY_FILE).decode()


def is_relay_command(argv: Sequence[str]) -> bool:
    """Whether a process is a relay: one of ours, or one that was sent here over SSH."""
    is_from_a_file = list(argv[1:3]) == ["-I", "-S"] and argv[-1].endswith("/relay.py")
    return is_from_a_file or _RUN_FIRST_LINE in argv


async def start_relay(
    folder: RunFolder,
    argv: Sequence[str],
    *,
    cwd: str | None = None,
    env: Mapping[str, str | None] | None = None,
    size: tuple[int, int] = PTY_SIZE,
    stdin: int | None = None,
    pass_fds: Sequence[int] = (),
    hold: Sequence[int] = (),
    owner_pipe: int | None = None,
    grace_s: float = 0.0,
    linger_s: float = 0.0,
) -> None:
    """Return once the job has started. `standalone/relay.py` explains the arguments.

    `owner_pipe` is its `lifeline`: the read end of a pipe whose closing stops the job.
    """
    spec: dict[str, object] = {
        "folder": str(folder.path),
        "command": list(argv),
        "cwd": cwd,
        "env": {**(env or {}), RUN_VARIABLE: str(folder.path)},
        "size": size,
        "stdin": stdin,
        "pass_fds": list(pass_fds),
        "hold": list(hold),
    }
    if tracing := prepare_hook(folder):
        spec["tracing"] = tracing
    if owner_pipe is not None:
        spec |= {"lifeline": owner_pipe, "grace_s": grace_s, "linger_s": linger_s}

    def launch() -> subprocess.CompletedProcess[bytes]:
        # Not through the event loop: uvloop, which Ray's actors may run on, leaves copies of the
        # pipes open in the child. The relay would hold them, and we would wait for the job's end.
        return subprocess.run(
            [sys.executable, "-I", "-S", "-c", _RUN_FIRST_LINE, str(RELAY_FILE)],
            input=f"{json.dumps(relay_source())}\n{json.dumps(spec)}".encode(),
            capture_output=True,
            pass_fds=[fd for fd in (stdin, *pass_fds, *hold, owner_pipe) if fd is not None],
            start_new_session=True,
            check=False,
        )

    with anyio.CancelScope(shield=True):  # If cancelled, we could not tell whether it started.
        done = await in_daemon_thread(launch)
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip()
        raise TuiwatchError(f"Cannot start the job: {reason}")


def close_owner_pipe(owner_pipe: int, grace_s: float | None = None) -> None:
    """Close the write end of a relay's owner pipe, which stops its job."""
    if grace_s is not None:
        with ignoring(OSError):  # The relay has gone already.
            os.write(owner_pipe, b"%f" % grace_s)
    os.close(owner_pipe)
