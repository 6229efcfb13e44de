"""A machine's files, whether read here or printed by a shell on another host.

All paths are absolute, as that machine sees them.
"""

import errno
import os
import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

_UNSUPPORTED = {
    errno.ENOENT: "No such file or directory",
    errno.ENOTDIR: "Not a directory",
    errno.EINVAL: "Invalid argument",
    errno.ENODATA: "No data available",
    errno.EOPNOTSUPP: "not supported",
}
"""The errors of a reading that a board does not have, with the end of what `grep` says of each."""
_GREP_ERROR = re.compile(r"\S*grep: (/[^:]+): (.*)")


class Files(ABC):
    @abstractmethod
    def read(self, path: str) -> str | None:
        """The file's content. Empty if there is no such reading, and None if it is refused."""

    @abstractmethod
    def names(self, folder: str) -> list[str] | None:
        """The folder's entries. None if it cannot be listed."""

    @abstractmethod
    def may_open(self, path: str) -> bool | None:
        """Whether the user may read and write a device node. None if there is none."""

    def text(self, path: str) -> str:
        return (self.read(path) or "").replace("\0", "").strip()

    def number(self, path: str) -> int | None:
        return parse_number(self.text(path))

    def pairs(self, path: str, separator: str) -> dict[str, str]:
        """The names and values of a file that has one pair on each line."""
        lines = (line.partition(separator) for line in self.text(path).splitlines())
        return {name: value.strip() for name, _, value in lines}

    def matching(self, folder: str, pattern: str) -> list[str]:
        """The entries that match, with `9` before `10`."""
        names = (name for name in self.names(folder) or () if re.fullmatch(pattern, name))
        return sorted(names, key=lambda name: (len(name), name))


class LocalFiles(Files):
    def __init__(self, root: Path) -> None:
        self._root = str(root).rstrip("/")

    def read(self, path: str) -> str | None:
        try:
            with open(self._root + path, "rb", buffering=0) as file:
                return file.readall().decode(errors="replace")
        except OSError as error:
            return "" if error.errno in _UNSUPPORTED else None

    def names(self, folder: str) -> list[str] | None:
        try:
            return os.listdir(self._root + folder)
        except OSError:
            return None

    def may_open(self, path: str) -> bool | None:
        path = self._root + path
        return os.access(path, os.R_OK | os.W_OK) if os.path.exists(path) else None


class PrintedFiles(Files):
    """The `PATH:LINE` lines and the errors of `grep -H`, as `gauges.sh` prints them.

    `FOLDER/:` stands for a folder that may be empty, and a device node's line is `yes` or `no`.
    """

    def __init__(self, lines: Iterable[str]) -> None:
        self._lines: defaultdict[str, list[str]] = defaultdict(list)
        self._refused: set[str] = set()
        self._folders: defaultdict[str, set[str]] = defaultdict(set)
        for line in lines:
            if error := _GREP_ERROR.match(line):
                if not error[2].lower().endswith(tuple(map(str.lower, _UNSUPPORTED.values()))):
                    self._refused.add(error[1])
            elif line.startswith("/"):
                path, _, content = line.partition(":")
                self._lines[path].append(content)
        for path in *self._lines, *self._refused:
            while path:
                path, _, name = path.rpartition("/")
                self._folders[path].add(name)

    def read(self, path: str) -> str | None:
        return None if path in self._refused else "\n".join(self._lines.get(path, ()))

    def names(self, folder: str) -> list[str] | None:
        return list(filter(None, self._folders[folder])) if folder in self._folders else None

    def may_open(self, path: str) -> bool | None:
        return self.text(path) == "yes" if path in self._lines else None


def parse_number(text: str) -> int | None:
    return int(text) if re.fullmatch(r"-?[0-9]{1,20}", text) else None
