"""Starts a job on its host, and sends its files back as they grow. It can come and go at will.

Its first line of input is a JSON object:

    folder   the job's folder; relative to the place for such folders, unless absolute
    sizes    how much of each file the other end has
    relay    the relay's source, and
    spec     its orders, if the job is to be started. It never is twice.

Each further line goes into the job's control file. Each line of output is a JSON object: with
`file` and `size`, so many bytes follow; with `job`, all that was written before it has been sent.
"""

from __future__ import annotations

import contextlib
import fcntl
import glob
import json
import os
import select
import subprocess
import sys
import time
from typing import Any

POLL_S = 0.2
HEARTBEAT_S = 3.0
GIVE_UP_S = 60.0
PIECE_BYTES = 1 << 20


def folder_of(name: str) -> str:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    home = os.environ.get("TUIWATCH_HOME") or os.path.join(state, "tuiwatch")
    return os.path.join(os.path.abspath(home), "jobs", name)


def start(folder: str, relay: str, spec: dict[str, Any]) -> None:
    mask = os.umask(0o077)
    os.makedirs(os.path.join(folder, "events"), exist_ok=True)
    os.umask(mask)
    with open(os.path.join(folder, "start.lock"), "wb") as lock:
        with contextlib.suppress(OSError):  # A courier whose link broke may be at it still.
            fcntl.flock(lock, fcntl.LOCK_EX)
        if os.path.exists(os.path.join(folder, "job.json")):
            return
        path = os.path.join(folder, "relay.py")
        with open(path, "w", encoding="utf-8") as file:
            file.write(relay)
        cwd = os.path.expanduser(spec.get("cwd") or "~")
        env = dict(spec.get("env", {}), TUIWATCH_RUN_DIR=folder)
        done = subprocess.run(
            [sys.executable, "-I", "-S", path],
            input=json.dumps(dict(spec, folder=folder, cwd=cwd, env=env)).encode(),
            capture_output=True,
            start_new_session=True,
        )
        if done.returncode:
            raise OSError(done.stderr.decode(errors="replace").strip())


def send(message: dict[str, Any], payload: bytes = b"") -> None:
    sys.stdout.buffer.write(json.dumps(message).encode() + b"\n" + payload)
    sys.stdout.buffer.flush()


def job_state() -> dict[str, Any] | None:
    """None if the record was caught while being rewritten."""
    relaying = False
    with contextlib.suppress(FileNotFoundError), open("relay.lock", "rb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError:
            relaying = True
    try:
        with open("job.json", "rb") as file:
            return {"job": json.load(file), "relaying": relaying}
    except FileNotFoundError:
        return {"job": None, "relaying": False}
    except ValueError:
        return None


def send_files(sizes: dict[str, int]) -> bool:
    """Whether that was all of them."""
    whole = True
    for name in ["marks.txt", "output.log", *sorted(glob.glob("events/*.jsonl"))]:
        with contextlib.suppress(FileNotFoundError), open(name, "rb") as file:
            file.seek(sizes.get(name, 0))
            data = file.read(PIECE_BYTES)
            sizes[name] = file.tell()
            if data:
                send({"file": name, "size": len(data)}, data)
            whole &= len(data) < PIECE_BYTES
    return whole


def follow(sizes: dict[str, int]) -> None:
    told, told_at, heard_at, unread = None, 0.0, time.monotonic(), b""
    while time.monotonic() - heard_at < GIVE_UP_S:
        state = job_state()  # First, so that an ended job's files are complete.
        whole = send_files(sizes)
        if whole and state and (state != told or time.monotonic() - told_at > HEARTBEAT_S):
            told, told_at = state, time.monotonic()
            send(state)
        if select.select([0], [], [], POLL_S if whole else 0)[0]:
            data = os.read(0, 65536)
            if not data:
                return
            heard_at = time.monotonic()
            *lines, unread = (unread + data).split(b"\n")
            for line in filter(None, lines):
                with open("control.jsonl", "ab") as control:
                    control.write(line + b"\n")


def main() -> None:
    orders = json.loads(sys.stdin.buffer.readline())
    folder = folder_of(orders["folder"])
    try:
        if "spec" in orders:
            start(folder, orders["relay"], orders["spec"])
        os.chdir(folder)
        with open("control.jsonl", "a+b") as control:
            control.seek(0)
            send({"time": time.time(), "requests": len(control.read().splitlines())})
    except OSError as error:
        send({"error": str(error), "gone": not os.path.exists(folder)})
        return
    follow(orders["sizes"])


if __name__ == "__main__":
    main()
