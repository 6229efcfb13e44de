"""A folder on another machine as a tree to search, listed with only a shell."""

import os
import shlex
import stat
from collections.abc import Hashable
from pathlib import Path
from typing import NamedTuple

from tuiwatch.readers.files.configs import HYDRA_FOLDER
from tuiwatch.readers.files.search import MAX_DEPTH, MAX_ENTRIES, SKIPPED_FOLDERS, searched_patterns
from tuiwatch.readers.files.tree import Tree
from tuiwatch.remote.ssh import UNEXPECTED_DATA, LinkError, Shell

LISTING_S = 300.0
"""The timeout of a listing. It is long: `find` can be silent for minutes in a large folder."""
ROOT = Path()

# A path may contain a line break but never two slashes in a row, so those end each entry.
_END_OF_ENTRY = b"//\n"
_END_OF_LIST = b"///end\n"
_CHOOSE_STAT = (
    "if stat -c %s . >/dev/null 2>&1; then flag=-c format='%f %d %i %h %s %Y %n//'; "
    "else flag=-f format='%Xp %d %i %l %z %m %N//'; fi"  # BSD and macOS
)
_STAT = 'stat -L "$flag" "$format"'
_HARMLESS_ERRORS = ("loop", "No such file", "Too many levels", "Broken pipe", "signal 13")


class Entry(NamedTuple):
    mode: int
    device: int
    inode: int
    links: int
    size: int
    modified: int

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


class Listing(Tree):
    """Paths are relative to `ROOT`, which is the listed folder or file."""

    def __init__(self, answer: bytes) -> None:
        listed, _, errors = answer.rpartition(_END_OF_LIST)
        self.cut_short = listed.count(b"\n") >= MAX_ENTRIES
        lines = errors.decode(errors="replace").splitlines()
        self.errors = [line for line in lines if not any(text in line for text in _HARMLESS_ERRORS)]
        """`find`'s error messages about the folders that it could not read."""
        self.found: dict[Path, Entry] = {}
        self._entries: dict[Path, tuple[list[str], list[str]]] = {}
        for line in listed.split(_END_OF_ENTRY)[:-1]:
            try:
                mode, *numbers, name = os.fsdecode(line).split(" ", len(Entry._fields))
                self._add(Path(name), Entry(int(mode, 16), *map(int, numbers)))
            except (ValueError, TypeError):
                raise LinkError(UNEXPECTED_DATA) from None

    def is_folder(self, path: Path) -> bool:
        return path in self.found and self.found[path].is_folder

    def is_file(self, path: Path) -> bool:
        return path in self.found and not self.found[path].is_folder

    def entries(self, folder: Path) -> tuple[list[str], list[str]]:
        return self._entries.get(folder, ([], []))

    def identity(self, path: Path) -> Hashable:
        entry = self.found.get(path)
        # Hard links are different logs, as they are on this machine.
        if entry is None or not entry.inode or (entry.links > 1 and not entry.is_folder):
            return path
        return entry.device, entry.inode

    def modified(self, path: Path) -> float | None:
        return self.found[path].modified if path in self.found else None

    def _add(self, path: Path, entry: Entry) -> None:
        if path.is_absolute() or ".." in path.parts:
            raise ValueError(path)
        self.found[path] = entry
        if path != ROOT:
            folders, files = self._entries.setdefault(path.parent, ([], []))
            (folders if entry.is_folder else files).append(path.name)


async def list_remote(shell: Shell, quoted_path: str) -> Listing:
    """The listing is empty if the host has no such folder or readable file."""
    skipped = " -o ".join(f"-name {shlex.quote(name)}" for name in SKIPPED_FOLDERS)
    wanted = " -o ".join(
        f"{'-ipath' if '/' in glob else '-iname'} {shlex.quote(glob)}"
        for glob in searched_patterns()
    )
    # The deepest folder that is searched may hold a checkpoint, and that a file.
    find = (
        f"LC_ALL=C find -L . -maxdepth {MAX_DEPTH + 2} -type d \\( {skipped} \\) "
        f"! -name {HYDRA_FOLDER} -prune -o "
        f"\\( -type d -o -type f \\( {wanted} \\) \\) -exec {_STAT} {{}} +"
    )
    script = f"""{_CHOOSE_STAT}; errors=
        if [ -d {quoted_path} ]; then
            {{ errors=$(cd {quoted_path} && {{ {find} | head -n {MAX_ENTRIES} >&3; }} 2>&1); }} 3>&1
        elif [ -f {quoted_path} ] && [ -r {quoted_path} ]; then
            stat -L "$flag" "${{format% *}} .//" {quoted_path}
        fi
        echo {_END_OF_LIST.decode().strip()}; printf %s "$errors" | head -n 100"""
    return Listing(await shell.ask(script, LISTING_S))
