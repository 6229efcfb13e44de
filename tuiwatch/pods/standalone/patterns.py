"""Expands `--fetch` patterns. Unlike a shell's wildcards, these match hidden names too."""

from __future__ import annotations

import fnmatch
import glob
import os
from pathlib import Path
from typing import Iterator


def expand(pattern: str, base: Path, *, enters_links: bool = True) -> list[str]:
    """The paths under `base` that `pattern` matches. A final `**` matches its folder as a whole.

    With `enters_links`, `**` also enters links to folders that it would not reach otherwise.
    """
    if os.path.lexists(base / pattern):
        return [pattern]
    names, parts = ["."], pattern.split("/")
    for count, part in enumerate(parts, 1):
        folders = [name for name in names if os.path.isdir(base / name)]
        if part == "**" and count == len(parts):
            names = folders
        elif part == "**":
            names = [name for top in folders for name in _folders(top, base, enters_links)]
        elif glob.has_magic(part):
            names = [
                f"{folder}/{child}"
                for folder in folders
                for child in _children(base / folder)
                if child == part or fnmatch.fnmatchcase(child, part)
            ]
        else:
            names = [f"{name}/{part}" for name in folders if os.path.lexists(base / name / part)]
    return sorted(set(map(os.path.normpath, names)))


def is_tool_folder(path: Path) -> bool:
    """Whether `path` is `.git` or a hidden virtual environment, which no wildcard matches."""
    is_hidden = path.name.startswith(".")
    return path.name == ".git" or (is_hidden and os.path.exists(path / "pyvenv.cfg"))


def _folders(top: str, base: Path, enters_links: bool) -> Iterator[str]:
    """Yield `top` and every folder under it."""
    waiting, entered = [top], [Path(os.path.realpath(base / top))]
    while waiting:
        folder = waiting.pop()
        yield folder
        for name in (f"{folder}/{child}" for child in _children(base / folder)):
            if not os.path.isdir(base / name):
                continue
            if os.path.islink(base / name):
                real = Path(os.path.realpath(base / name))
                if not enters_links or any(_overlap(real, other) for other in entered):
                    continue
                entered.append(real)
            waiting.append(name)


def _overlap(one: Path, other: Path) -> bool:
    return one == other or one in other.parents or other in one.parents


def _children(folder: Path) -> list[str]:
    try:
        names = sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []
    return [name for name in names if not is_tool_folder(folder / name)]
