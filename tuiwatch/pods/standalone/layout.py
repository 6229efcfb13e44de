"""The files through which the watchdog, the job and the client's agent hear of each other."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
from pathlib import Path
from typing import Any


class Layout:
    def __init__(self, private: Path, shared: Path) -> None:
        # On the container's disk, since a network volume may not keep a file's mode.
        self.private = private
        self.report = private / "report.json"
        self.presence = private / "presence.lock"
        """Held for as long as a client is connected."""
        self.deadline = private / "deadline.json"
        """An earlier deadline than the one that the pod was created with."""
        self.released = private / "released"
        """Exists once the client has no more use for the pod."""
        # On the volume, if there is one.
        self.shared = shared
        self.work = shared / "work"
        self.run = shared / shared.name
        """Named for the run, since that is how `tuiwatch.log` knows its id."""
        self.uploaded = shared / "uploaded.json"
        self.began = shared / "began"
        """Exists once `--setup` has succeeded."""

    def job_launched(self) -> bool:
        return (self.run / "job.json").exists()

    def job_ended(self) -> bool:
        record = read_json(self.run / "job.json")
        if record is None:
            return False
        return record.get("exit_code") is not None or not is_held(self.run / "relay.lock")


def is_held(lock: Path) -> bool:
    try:
        with lock.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except OSError:  # Also when there are no locks: a doubt must not end a job.
        return True
    return False


def read_json(path: Path) -> Any:
    with contextlib.suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    return None


def write_private(path: Path, data: bytes) -> None:
    draft = path.with_name(f"{path.name}.{os.getpid()}")
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(data)
    draft.replace(path)


def write_json(path: Path, value: Any) -> None:
    write_private(path, json.dumps(value).encode())
