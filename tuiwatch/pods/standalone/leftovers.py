"""Finds the processes that a job left running, also those that have let go of its output.

The client sends this file as a script, so that it works whatever the version of the pod's agent.
It therefore imports none of its neighbours. Its arguments are the job's run folder and, if the
processes are to get one, a signal's name.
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
    """The job's live `processes` as (pid, name), and whether its main one and its relay run."""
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
    if job in in_session and job not in marked:  # A stranger has the job's number by now.
        in_session = {}
    return {
        "processes": sorted({**in_session, **marked}.items()),
        "job_is_running": job in marked,
        "relaying": is_relaying(run_folder),
    }


def is_relaying(run_folder: str) -> bool:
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
