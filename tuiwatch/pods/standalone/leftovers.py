"""Finds the processes that a job left running, even those that have closed its output.

The client sends this file as a script, so that it works with any version of the pod's agent. It
therefore imports no other module of this package. Its arguments are the job's run folder, then the
names of any signals to send to the processes.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import signal
import sys
from pathlib import Path
from typing import Any


def survey(run_folder: str) -> dict[str, Any]:
    """List the job's live processes as (pid, name), and say if its main process and relay run."""
    job = None
    with contextlib.suppress(OSError, ValueError):
        job = json.loads(Path(run_folder, "job.json").read_bytes()).get("pid")
    # A process may clear its environment or leave the job's session, but few do both.
    marker = os.fsencode(f"TUIWATCH_RUN_DIR={run_folder}")
    marked, in_session = {}, {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(OSError, ValueError):
            head, _, tail = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")
            name = head.partition(b"(")[2].decode(errors="replace")
            state, _, _, session = tail.split()[:4]
            if state == b"Z":
                continue
            if int(session) == job:
                in_session[pid] = name
            if marker in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
                marked[pid] = name
    if job in in_session and job not in marked:  # An unrelated process has reused the job's pid.
        in_session = {}
    return {
        "processes": sorted({**in_session, **marked}.items()),
        "job_is_running": job in marked,
        "relaying": is_relaying(run_folder),
    }


def is_relaying(run_folder: str) -> bool:
    """Whether the relay, which starts the job and records its output, still holds its lock."""
    try:
        with Path(run_folder, "relay.lock").open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def main() -> None:
    run_folder, *signals = sys.argv[1:]
    found = survey(run_folder)
    for pid, _ in found["processes"]:
        for name in signals:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.Signals[name])
    print(f"tuiwatch-pod 1\n{json.dumps(found)}")  # The agent's greeting, then one message.


if __name__ == "__main__":
    main()
