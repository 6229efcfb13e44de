"""The files on a pod through which the watchdog, the job and the agent communicate."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
from pathlib import Path
from typing import Any


class Layout:
    def __init__(self, private: Path, shared: Path) -> None:
        # Private files are on the container's disk, since a network volume may not keep modes.
        self.private = private
        self.report = private / "report.json"
        """Written by the watchdog: the shared folder, the key check and the job's environment."""
        self.presence = private / "presence.lock"
        """Locked for as long as a client is connected."""
        self.deadline = private / "deadline.json"
        """A deadline from the client. It counts only if it is earlier than the original one."""
        self.released = private / "released"
        """Exists once the client has no more use for the pod."""
        # Shared files are on the network volume, if there is one.
        self.shared = shared
        self.work = shared / "work"
        self.run = shared / shared.name
        """The job's run folder. It is named for the run, since `tuiwatch.log` reads the id from it.
        """
        self.uploaded = shared / "uploaded.json"
        """The size and time of each uploaded file, so that unchanged ones are not fetched back."""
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
    except OSError:  # Also if locks are unsupported: when in doubt, the job counts as running.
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
