"""The agent: the program that the client runs on the pod over SSH, once for each call.

The client is the supervisor on the user's machine. A pod keeps the agent that it was created with,
so the names of the calls and the keys of their messages must not change.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import stat
import sys
import time
from pathlib import Path
from typing import Any, Iterator

from .layout import Layout, read_json, write_json
from .patterns import expand
from .watchdog import Watchdog
from .wire import GREETING, Wire, checksum


class Agent:
    """Each public method is a call, which the client names on the command line."""

    def __init__(self, private: Path, wire: Wire) -> None:
        self._report = read_json(private / "report.json")
        self._layout = Layout(private, Path(self._report["shared"]))
        self._wire = wire

    def describe(self) -> None:
        """Send the pod's paths and environment, and how far the job has got."""
        layout = self._layout
        self._wire.send(
            {
                "key_works": self._report["key_works"],
                "env": self._report["env"],
                "shell": shutil.which("bash") or "/bin/sh",
                "work": str(layout.work),
                "run": str(layout.run),
                "began_marker": str(layout.began),
                "launched": layout.job_launched(),
                "began": layout.began.exists(),
                "has_work": layout.work.is_dir(),
                "free_bytes": free_bytes(layout.work),
            }
        )

    def attend(self) -> None:
        """Hold the presence lock until the connection ends, so the watchdog sees a client."""
        self._layout.presence.touch()
        with self._layout.presence.open("rb") as lock:
            # An earlier call whose connection went silent holds the lock until sshd notices.
            fcntl.flock(lock, fcntl.LOCK_EX)
            self._wire.incoming.read()

    def shorten(self) -> None:
        """Bring the deadline forward. It arrives as seconds from now, since clocks may differ."""
        write_json(self._layout.deadline, time.time() + self._wire.receive())
        self._wire.send(True)

    def release(self) -> None:
        """Tell the watchdog that the client is done, and that the pod may be deleted."""
        self._layout.released.touch()
        self._wire.send(True)

    def upload(self) -> None:
        """List the files that an earlier attempt uploaded, then receive the others."""
        wire, work = self._wire, self._layout.work
        work.mkdir(parents=True, exist_ok=True)
        for name, status in walk(".", work):
            wire.send([name, size_and_mtime(status)])
        wire.send(None)
        for entry in iter(wire.receive, None):
            self._store(work / entry["name"], entry)
        write_json(self._layout.uploaded, {name: size_and_mtime(s) for name, s in walk(".", work)})
        wire.send(True)

    def _store(self, path: Path, entry: dict[str, Any]) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileNotFoundError):
            path.unlink()
        if "link" in entry:
            path.symlink_to(entry["link"])
            return
        with path.open("w+b") as file:
            if not self._wire.receive_file(file):
                raise OSError(f"{entry['name']} arrived damaged")
        with contextlib.suppress(OSError):  # Not every volume has modes.
            path.chmod(entry["mode"])
        os.utime(path, ns=(entry["mtime_ns"], entry["mtime_ns"]))

    def fetch(self) -> None:
        """List what the patterns match, then send the files that the client asks for."""
        wire = self._wire
        os.chdir(self._layout.work)
        uploaded = read_json(self._layout.uploaded) or {}
        for pattern in wire.receive():
            for root in expand(pattern, Path()):
                for name, status, link in walk_results(root):
                    wire.send(
                        {
                            "pattern": pattern,
                            "name": name,
                            "regular": stat.S_ISREG(status.st_mode),
                            "link": link,
                            "size": status.st_size,
                            "mtime_ns": status.st_mtime_ns,
                            "age_s": time.time() - status.st_mtime,
                            "executable": bool(status.st_mode & stat.S_IXUSR),
                            "uploaded": uploaded.get(name) == size_and_mtime(status),
                        }
                    )
        wire.send(None)
        for request in iter(wire.receive, None):
            self._send_unless_same(request["name"], request["offset"], request["checksum"])

    def _send_unless_same(self, name: str, offset: int, client_checksum: str | None) -> None:
        """Answer "gone" or "same", or else "follows" and then the file from `offset` on."""
        try:
            before = os.stat(name)
            file = open(name, "rb")  # noqa: SIM115 (only this failure means "gone")
        except FileNotFoundError:
            self._wire.send("gone")
            return
        with file:
            if client_checksum and client_checksum == checksum(file, before.st_size).hexdigest():
                self._wire.send("same")
                return
            file.seek(0)
            self._wire.send("follows")
            self._wire.send_file(file, offset)
            steady = size_and_mtime(os.fstat(file.fileno())) == size_and_mtime(before)
        self._wire.send({"steady": steady, "mtime_ns": before.st_mtime_ns})


def size_and_mtime(status: os.stat_result) -> list[int]:
    return [status.st_size, status.st_mtime_ns]


def walk(root: str, base: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Yield the name and status of everything under `base / root` except folders.

    Links to files are followed. A link to a folder is entered only if it is `root` itself.
    """
    waiting = [root]
    while waiting:
        name = os.path.normpath(waiting.pop())
        path = base / name
        # The job may delete a checkpoint during the walk.
        with contextlib.suppress(FileNotFoundError):
            if path.is_dir() and (name == os.path.normpath(root) or not path.is_symlink()):
                waiting += [f"{name}/{child}" for child in sorted(os.listdir(path), reverse=True)]
            else:
                yield name, path.stat() if path.exists() else path.lstat()


def walk_results(
    root: str, outer: tuple[Path, ...] = ()
) -> Iterator[tuple[str, os.stat_result, str | None]]:
    """Like `walk`, but also enter links to folders outside `root`, whose files would be lost.

    The third item is the relative target of a link to a folder inside `root`, and otherwise None.
    `outer` holds the folders that are already being walked, to detect cycles.
    """
    real = Path(os.path.realpath(root))
    for name, status in walk(root, Path()):
        target = Path(os.path.realpath(name)) if stat.S_ISDIR(status.st_mode) else None
        if target is None or any(target == top or target in top.parents for top in (*outer, real)):
            yield name, status, None  # A file, or a circular link.
        elif real in target.parents:
            yield name, status, os.path.relpath(target, os.path.realpath(Path(name).parent))
        else:
            yield from walk_results(name, (*outer, real))


def free_bytes(folder: Path) -> int | None:
    with contextlib.suppress(OSError):
        usage = shutil.disk_usage(folder)
        return usage.free if usage.total else None
    return None


def main() -> None:
    private, call = Path(sys.argv[0]).absolute().parent, sys.argv[1]
    if call == "watchdog":
        Watchdog(private).run()
    sys.stdout.buffer.write(GREETING)
    sys.stdout.buffer.flush()
    try:
        getattr(Agent(private, Wire(sys.stdin.buffer, sys.stdout.buffer)), call)()
    except EOFError:
        pass
    except OSError as error:
        sys.exit(str(error))
