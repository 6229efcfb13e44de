"""The pod's end of each SSH call that the client makes."""

from __future__ import annotations

import contextlib
import fcntl
import glob
import os
import shutil
import stat
import sys
import time
from pathlib import Path
from typing import Any, Iterator

from .layout import Layout, read_json, write_json
from .watchdog import Watchdog
from .wire import GREETING, Wire, checksum


class Agent:
    """Each public method is a call."""

    def __init__(self, private: Path, wire: Wire) -> None:
        self._report = read_json(private / "report.json")
        self._layout = Layout(private, Path(self._report["shared"]))
        self._wire = wire

    def describe(self) -> None:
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
        """Tell the watchdog that a client is here, until the connection ends."""
        self._layout.presence.touch()
        with self._layout.presence.open("rb") as lock:
            # A predecessor whose link went silent holds it until sshd notices.
            fcntl.flock(lock, fcntl.LOCK_EX)
            self._wire.incoming.read()

    def shorten(self) -> None:
        """Takes the seconds left, since the two clocks may differ."""
        write_json(self._layout.deadline, time.time() + self._wire.receive())
        self._wire.send(True)

    def release(self) -> None:
        self._layout.released.touch()
        self._wire.send(True)

    def upload(self) -> None:
        """Say which files an earlier try left here, then take the others."""
        wire, work = self._wire, self._layout.work
        work.mkdir(parents=True, exist_ok=True)
        for name, status in walk(".", work):
            wire.send([name, stamp(status)])
        wire.send(None)
        for entry in iter(wire.receive, None):
            self._store(work / entry["name"], entry)
        write_json(self._layout.uploaded, {name: stamp(s) for name, s in walk(".", work)})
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
            is_plain = os.path.lexists(pattern)
            for root in [pattern] if is_plain else sorted(glob.glob(pattern, recursive=True)):
                for name, status, link in results_at(root):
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
                            "uploaded": uploaded.get(name) == stamp(status),
                        }
                    )
        wire.send(None)
        for request in iter(wire.receive, None):
            self._offer(request["name"], request["offset"], request["checksum"])

    def _offer(self, name: str, offset: int, theirs: str | None) -> None:
        try:
            before = os.stat(name)
            file = open(name, "rb")  # noqa: SIM115 (only this failure means "gone")
        except FileNotFoundError:
            self._wire.send("gone")
            return
        with file:
            if theirs and theirs == checksum(file, before.st_size).hexdigest():
                self._wire.send("same")
                return
            file.seek(0)
            self._wire.send("follows")
            self._wire.send_file(file, offset)
            steady = stamp(os.fstat(file.fileno())) == stamp(before)
        self._wire.send({"steady": steady, "mtime_ns": before.st_mtime_ns})


def stamp(status: os.stat_result) -> list[int]:
    return [status.st_size, status.st_mtime_ns]


def walk(root: str, base: Path) -> Iterator[tuple[str, os.stat_result]]:
    """All but the folders at `root`. Links to files are followed; to folders, only at the top."""
    waiting = [root]
    while waiting:
        name = os.path.normpath(waiting.pop())
        path = base / name
        with contextlib.suppress(FileNotFoundError):  # Checkpoints come and go.
            if path.is_dir() and (name == os.path.normpath(root) or not path.is_symlink()):
                waiting += [f"{name}/{child}" for child in sorted(os.listdir(path), reverse=True)]
            else:
                yield name, path.stat() if path.exists() else path.lstat()


def results_at(
    root: str, outer: tuple[Path, ...] = ()
) -> Iterator[tuple[str, os.stat_result, str | None]]:
    """As `walk`, but a link to a folder elsewhere is followed, or its files would be lost.

    A link to a folder inside `root` comes with its relative target. `outer` are the folders that
    are being walked already.
    """
    real = Path(os.path.realpath(root))
    for name, status in walk(root, Path()):
        target = Path(os.path.realpath(name)) if stat.S_ISDIR(status.st_mode) else None
        if target is None or any(target == top or target in top.parents for top in (*outer, real)):
            yield name, status, None  # A file, or a link that leads round in a circle.
        elif real in target.parents:
            yield name, status, os.path.relpath(target, os.path.realpath(Path(name).parent))
        else:
            yield from results_at(name, (*outer, real))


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
