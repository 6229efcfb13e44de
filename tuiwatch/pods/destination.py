"""Decides where a pod's results may be written on this machine.

File names come from the pod and are not trusted: none may lead outside the working folder, except
through a link that the user named in `--fetch`.
"""

import fnmatch
import glob
import hashlib
import itertools
import os
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from tuiwatch.core.errors import UsageError


def checked_pattern(pattern: str, work: Path) -> str:
    """Normalise a `--fetch` path. Raises UsageError if it could not be saved under `work`."""
    path = PurePosixPath(pattern)
    if not pattern or path.is_absolute() or ".." in path.parts or pattern.startswith("~"):
        raise UsageError(f"--fetch {pattern!r} must be a path inside the working folder.")
    named = work.joinpath(*_literal_parts(path))
    nearest = next(each for each in (named, *named.parents) if os.path.lexists(each))
    if nearest == work / path and os.path.isfile(nearest):
        nearest = nearest.parent
    if not os.path.exists(nearest):
        problem = "is a link to something that does not exist"
    elif not nearest.is_dir():
        problem = "is not a folder"
    elif not os.access(nearest, os.W_OK | os.X_OK):
        problem = "cannot be written to"
    else:
        return str(path)
    raise UsageError(f"--fetch {pattern!r} could not be saved: {nearest} {problem}.")


def named_parts(pattern: PurePosixPath) -> list[str]:
    """The parts of `pattern` before any `**`.

    The user chose each of them, by name or by wildcard, so links among them may be followed.
    """
    return list(itertools.takewhile(lambda part: part != "**", pattern.parts))


class Destination:
    """Maps the names of a pod's files to paths under the working folder."""

    def __init__(self, work: Path, patterns: Sequence[str]) -> None:
        self.work = _real(work)
        self._patterns = [PurePosixPath(pattern) for pattern in patterns]

    def is_asked_for(self, name: str) -> bool:
        """Whether `name` matches a `--fetch` pattern."""
        return bool(self._patterns_of(name))

    def local_path(self, name: str) -> Path | None:
        """Where to save the pod's file `name`.

        None if the path leads into `.git`, or outside through a link that the user did not name.
        """
        folders = PurePosixPath(name).parts[:-1]
        parent = _real(self.work.joinpath(*folders))
        named = (folders[: len(named_parts(pattern))] for pattern in self._patterns_of(name))
        for root in self.work, *(_real(self.work.joinpath(*parts)) for parts in named):
            if parent.is_relative_to(root):
                path = parent / PurePosixPath(name).name
                return None if ".git" in path.relative_to(root).parts else path
        return None

    def may_link(self, name: str, target: str) -> bool:
        """Whether a link from `name` to `target` stays inside the `--fetch` path that holds it."""
        parts, path = PurePosixPath(name).parts, self.local_path(name)
        if path is None or "\0" in target:
            return False
        depths = (len(named_parts(pattern)) for pattern in self._patterns_of(name))
        roots = (_real(self.work.joinpath(*parts[:n])) for n in depths if n < len(parts))
        reached = _real(path.parent / target)
        return ".git" not in reached.parts and any(map(reached.is_relative_to, roots))

    def _patterns_of(self, name: str) -> list[PurePosixPath]:
        parts = PurePosixPath(name).parts
        if not parts or parts[0].startswith("/") or ".." in parts or "\0" in name:
            return []
        return [pattern for pattern in self._patterns if _matches(parts, pattern.parts)]


def portable_name(name: str) -> str:
    """A short, unique file name for the path `name`, valid on any file system."""
    digest = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:16]
    plain = "".join(c if c.isascii() and (c.isalnum() or c in "._-") else "_" for c in name)
    return f"{digest}-{plain[-60:]}"


def _matches(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    """Whether the path `parts` matches `pattern`, or is inside a folder that matches it."""
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(_matches(parts[skip:], pattern[1:]) for skip in range(len(parts) + 1))
    is_alike = bool(parts) and (parts[0] == pattern[0] or fnmatch.fnmatchcase(parts[0], pattern[0]))
    return is_alike and _matches(parts[1:], pattern[1:])


def _literal_parts(pattern: PurePosixPath) -> list[str]:
    """The parts of `pattern` before its first wildcard."""
    return list(itertools.takewhile(lambda part: not glob.has_magic(part), pattern.parts))


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Unlike `resolve`, it never raises on a loop of links.
