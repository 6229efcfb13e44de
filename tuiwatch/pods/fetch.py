"""One round of copying a pod's results here."""

import errno
import os
import shutil
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from tuiwatch.core.errors import describe
from tuiwatch.core.faults import ignoring
from tuiwatch.pods.destination import Destination, shortened
from tuiwatch.pods.standalone.wire import Wire, checksum

SETTLED_S = 5.0
"""While the job runs, a younger file is probably half written, and waits for the next round."""

Entry = dict[str, Any]


@dataclass(slots=True)
class Outcome:
    unverified: list[str] = field(default_factory=list)
    """Damaged on the way, changed meanwhile or cut short: another round may do better."""
    unsaved: dict[str, str] = field(default_factory=dict)
    """The files that no place here takes, each with the reason."""
    set_aside: dict[str, str] = field(default_factory=dict)
    """The files that are here but not in their own place, each with the reason."""
    refused: list[str] = field(default_factory=list)
    """What is no file, or was not asked for."""
    unmatched: list[str] = field(default_factory=list)


class _CutShortError(Exception):
    """A write failed in the middle of a file, so the conversation cannot go on."""


class Fetcher:
    def __init__(self, work: Path, patterns: Sequence[str]) -> None:
        self._destination = Destination(work, patterns)
        self._patterns = list(patterns)
        self._fetched: dict[str, tuple[int, int]] = {}
        self._failures: dict[Path, str] = {}
        self._taken: set[tuple[int, int]] = set()
        self._lock = threading.Lock()  # A round that was cancelled may still be in its thread.

    def fetch(self, wire: Wire, *, aside: Path, final: bool) -> Outcome:
        """Our side of the agent's `fetch`. The final round checks every file, new or not.

        What cannot be saved in its place goes into the folder `aside`.
        """
        wire.send(self._patterns)
        entries = list(iter(wire.receive, None))
        matched = {entry["pattern"] for entry in entries}
        outcome = Outcome(unmatched=[p for p in self._patterns if p not in matched])
        with self._lock, ignoring(_CutShortError):
            self._taken.clear()
            for name, entry in {entry["name"]: entry for entry in entries}.items():
                if not self._destination.is_asked_for(name):
                    outcome.refused.append(name)
                elif not self._is_wanted(entry, final):
                    continue
                elif entry["regular"]:
                    self._save(wire, entry, aside, outcome)
                elif not self._link(name, entry.get("link")):
                    outcome.refused.append(name)
            wire.send(None)
        return outcome

    def _is_wanted(self, entry: Entry, final: bool) -> bool:
        if entry["uploaded"] and os.path.lexists(self._destination.work / entry["name"]):
            return False
        is_new = self._fetched.get(entry["name"]) != (entry["size"], entry["mtime_ns"])
        return final or (is_new and entry["age_s"] >= SETTLED_S)

    def _link(self, name: str, target: str | None) -> bool:
        """Make a link to a folder that is fetched too, such as `latest`."""
        path = self._destination.place_of(name)
        if path and target and self._destination.may_link(name, target):
            with ignoring(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                if path.is_symlink():
                    path.unlink()
                path.symlink_to(target)
                return True
        return False

    def _save(self, wire: Wire, entry: Entry, aside: Path, outcome: Outcome) -> None:
        """In the first place that takes the file."""
        name = entry["name"]
        own = self._destination.place_of(name)
        places = [path for path in (own, aside / name, aside / shortened(name)) if path]
        for path in [path for path in places if path not in self._failures]:
            try:
                is_verified = self._copy(wire, entry, path)
            except BrokenPipeError:
                raise
            except OSError as error:
                self._failures[path] = error.strerror or describe(error)
                continue
            except _CutShortError as error:
                self._failures[path] = str(error)
                outcome.unverified.append(name)
                raise
            if not is_verified:
                outcome.unverified.append(name)
                return
            self._fetched[name] = entry["size"], entry["mtime_ns"]
            if path != own:
                reason = self._failures[own] if own else "it leads outside the folder, or into .git"
                outcome.set_aside[name] = reason
            return
        # Forgotten, so that the next round finds any room that has been made.
        reasons = [self._failures.pop(path) for path in places]
        outcome.unsaved[name] = reasons[0]

    def _copy(self, wire: Wire, entry: Entry, path: Path) -> bool:
        """Whether the pod's file is at `path` now, whole and on the disk."""
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir() and not path.is_symlink():
            raise OSError(errno.EISDIR, "a folder has that name")
        if os.path.lexists(path) and _identity(path) in self._taken and path.lstat().st_nlink == 1:
            # As with `a.pt` and `A.pt` on a file system that ignores case.
            raise OSError(errno.EEXIST, "another result has that name here")
        ours, draft = _checksum_of(path, entry["size"]), _draft_of(path)
        flags = os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW
        try:
            with open(os.open(draft, flags, 0o666), "r+b") as file:
                offset = min(file.seek(0, os.SEEK_END), entry["size"])  # A cut link left that.
                file.truncate(offset)
                file.seek(0)
                if ours is None:
                    _require_room(path.parent, entry["size"] - offset)
                wire.send({"name": entry["name"], "offset": offset, "checksum": ours})
                answer = wire.receive()
                has_arrived = answer == "follows" and _receive(wire, file, offset)
            if has_arrived:
                _put_in_place(draft, path, entry["executable"])
        except BrokenPipeError:
            raise
        except (OSError, _CutShortError):
            draft.unlink(missing_ok=True)
            raise
        draft.unlink(missing_ok=True)
        # A file that has gone may have been renamed, which only a new listing shows.
        if not (has_arrived or answer == "same"):
            return False
        self._taken.add(_identity(path))
        return True


def _receive(wire: Wire, file: BinaryIO, offset: int) -> bool:
    try:
        is_intact = wire.receive_file(file, offset)
        file.flush()
        os.fsync(file.fileno())  # The pod's copy is about to go.
    except OSError as error:
        with ignoring(OSError):  # Or closing would raise again, and hide this.
            file.close()
        raise _CutShortError(error.strerror or describe(error)) from error
    return bool(wire.receive()["steady"]) and is_intact


def _put_in_place(draft: Path, path: Path, is_executable: bool) -> None:
    if is_executable:
        with ignoring(OSError):  # Not every file system has modes.
            draft.chmod(draft.stat().st_mode | 0o100)
    draft.replace(path)
    with ignoring(OSError):  # Nor can every one sync a folder.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _require_room(folder: Path, size_bytes: int) -> None:
    """Do not fill a disk with a file that cannot fit. Some mounts say 0 whatever they have."""
    if 0 < shutil.disk_usage(folder).free < size_bytes:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def _checksum_of(path: Path, size_bytes: int) -> str | None:
    """None unless a file of that size is there."""
    with ignoring(OSError):
        if path.is_file() and not path.is_symlink() and path.stat().st_size == size_bytes:
            with path.open("rb") as file:
                return checksum(file, size_bytes).hexdigest()
    return None


def _draft_of(path: Path) -> Path:
    is_short = len(os.fsencode(path.name)) <= 100  # The limit on a name counts bytes.
    return path.with_name(f".{path.name if is_short else shortened(path.name)}.tuiwatch-part")


def _identity(path: Path) -> tuple[int, int]:
    status = path.lstat()
    return status.st_dev, status.st_ino
