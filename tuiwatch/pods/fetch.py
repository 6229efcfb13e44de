"""A pod's results, on their way here. Nothing that the pod says can write outside the folder."""

import fnmatch
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from tuiwatch.core.errors import UsageError
from tuiwatch.pods.standalone.wire import Wire, checksum

SETTLED_S = 5.0
"""While the job runs, a younger file is probably half written, and waits for the next round."""


def checked_pattern(pattern: str) -> str:
    path = PurePosixPath(pattern)
    if not pattern or path.is_absolute() or ".." in path.parts or pattern.startswith("~"):
        raise UsageError(f"--fetch {pattern!r} must be a path inside the working folder.")
    return str(path)


@dataclass(slots=True)
class Outcome:
    unverified: list[str] = field(default_factory=list)
    """Damaged on the way, or changed meanwhile: another round may do better."""
    refused: list[str] = field(default_factory=list)
    unmatched: list[str] = field(default_factory=list)


class Fetcher:
    def __init__(self, destination: Path, patterns: Sequence[str]) -> None:
        self._destination = destination.resolve()
        self._patterns = list(patterns)
        self._fetched: dict[str, tuple[int, int]] = {}

    def fetch(self, wire: Wire, *, final: bool) -> Outcome:
        """Our side of the agent's `fetch`. The final round checks every file, new or not."""
        wire.send(self._patterns)
        entries = list(iter(wire.receive, None))
        matched = {entry["pattern"] for entry in entries}
        outcome = Outcome(unmatched=[p for p in self._patterns if p not in matched])
        for entry in entries:
            name, version = entry["name"], (entry["size"], entry["mtime_ns"])
            can_wait = self._fetched.get(name) == version or entry["age_s"] < SETTLED_S
            if entry["uploaded"] or (can_wait and not final):
                continue
            if (path := self._place_of(name)) is None or not entry["regular"]:
                outcome.refused.append(name)
            elif self._copy(wire, entry, path):
                self._fetched[name] = version
            else:
                outcome.unverified.append(name)
        wire.send(None)
        return outcome

    def _place_of(self, name: str) -> Path | None:
        parts = PurePosixPath(name).parts
        if not parts or parts[0].startswith("/") or {"..", ".git"} & set(parts) or "\0" in name:
            return None
        for pattern in map(PurePosixPath, self._patterns):
            pairs = list(zip(parts, pattern.parts, strict=False))
            if len(pairs) == len(pattern.parts) and all(
                a == b or fnmatch.fnmatchcase(a, b) for a, b in pairs
            ):
                path = self._destination / name
                return path if path.parent.resolve().is_relative_to(self._destination) else None
        return None

    def _copy(self, wire: Wire, entry: dict[str, Any], path: Path) -> bool:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name[:200]}.tuiwatch-part")
        ours = None
        if path.is_file() and not path.is_symlink() and path.stat().st_size == entry["size"]:
            with path.open("rb") as file:
                ours = checksum(file, entry["size"]).hexdigest()
        with open(os.open(draft, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666), "r+b") as file:
            offset = min(os.fstat(file.fileno()).st_size, entry["size"])  # A cut link left that.
            file.truncate(offset)
            wire.send({"name": entry["name"], "offset": offset, "checksum": ours})
            if wire.receive() != "follows":
                draft.unlink()
                return True
            intact = wire.receive_file(file, offset)
            file.flush()
            os.fsync(file.fileno())  # The pod's copy is about to go.
        if not (wire.receive()["steady"] and intact):
            draft.unlink()
            return False
        if entry["executable"]:
            draft.chmod(draft.stat().st_mode | 0o100)
        draft.replace(path)
        return True
