"""The part of a file system that a search looks at."""

import os
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path


class Tree:
    """This machine's file system. A subclass answers from a listing of another machine's."""

    def is_folder(self, path: Path) -> bool:
        return path.is_dir()

    def is_file(self, path: Path) -> bool:
        return path.is_file()

    def entries(self, folder: Path) -> tuple[list[str], list[str]]:
        """The names of the subfolders in `folder`, and of the files."""
        return next(os.walk(folder), ("", [], []))[1:]

    def identity(self, path: Path) -> Hashable:
        """A key that is equal for a symbolic link and for its target."""
        return os.path.realpath(path)

    def modified(self, path: Path) -> float | None:
        """When the file was last written, or None if it does not exist."""
        try:
            return path.stat().st_mtime
        except OSError:
            return None


@dataclass(frozen=True, slots=True)
class Folder:
    """One folder of a tree, with the names of its entries."""

    tree: Tree
    path: Path
    subfolders: list[str]
    files: list[str]
