"""Finds the runs in a folder, here or on another machine."""

import fnmatch
import os
import re
from collections import deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tuiwatch.readers.files.formats import is_event_file

MAX_DEPTH = 8
MAX_ENTRIES = 200_000

_LOG_SUFFIXES = ("csv", "tsv", "jsonl", "ndjson", "log", "out", "err")
_TEXT_LOG_WORDS = ("log", "out")
_STATE_FILE = "trainer_state.json"
_VENV_FILE = "pyvenv.cfg"

SKIPPED_FOLDERS = (".?*", "__pycache__", "node_modules", "site-packages")
FILES_THAT_MATTER = (
    *(f"*.{suffix}" for suffix in _LOG_SUFFIXES),
    *(f"*{word}*.txt" for word in _TEXT_LOG_WORDS),
    *("*tfevents*", _STATE_FILE, _VENV_FILE),
)
"""Globs, of either case. A search finds the same runs in a tree that lists no other files."""

_MAY_BE_A_LOG = re.compile(
    rf"(?i).*(?:\.(?:{'|'.join(_LOG_SUFFIXES)})|(?:{'|'.join(_TEXT_LOG_WORDS)})\w*\.txt)"
)
_CHECKPOINT = re.compile(r"checkpoint-(\d+)")
_NOT_ENTERED = re.compile("|".join([*map(fnmatch.translate, SKIPPED_FOLDERS), _CHECKPOINT.pattern]))


class Tree:
    """What a search asks of a file system. This one is the machine's own."""

    def is_folder(self, path: Path) -> bool:
        return path.is_dir()

    def is_file(self, path: Path) -> bool:
        return path.is_file()

    def entries(self, folder: Path) -> tuple[list[str], list[str]]:
        """The names of its folders, and of its files."""
        return next(os.walk(folder), ("", [], []))[1:]

    def identity(self, path: Path) -> Hashable:
        """The same for a link and for what it leads to."""
        return os.path.realpath(path)

    def modified(self, path: Path) -> float | None:
        try:
            return path.stat().st_mtime
        except OSError:
            return None


_LOCAL = Tree()


@dataclass(frozen=True, slots=True)
class Found:
    path: Path
    """What identifies the run: its file, or the folder of its event files."""
    name: str
    files: tuple[Path, ...]
    asked_for: bool = False
    """The user named this very file, so it is shown even if it holds no metric."""

    @property
    def may_be_data(self) -> bool:
        """Whether only its content can tell if it is a log."""
        is_one_file = self.files == (self.path,)
        return is_one_file and not self.asked_for and self.path.name != _STATE_FILE


@dataclass(frozen=True, slots=True)
class Search:
    runs: list[Found]
    cut_short: bool = False


def search(root: Path, tree: Tree = _LOCAL) -> Search:
    """The event files of one folder are one run, and any other log is a run of its own."""
    if not tree.is_folder(root):
        return Search([Found(root, root.name, (root,), asked_for=True)])
    runs: dict[Hashable, Found] = {}
    entries = 0
    for folder, folders, files in walk(root, MAX_ENTRIES, tree):
        for found in _runs_in(tree, root, folder, folders, files):
            runs.setdefault(tree.identity(found.path), found)
        entries += len(folders) + len(files)
    return Search(list(runs.values()), cut_short=entries > MAX_ENTRIES)


def walk(
    root: Path, max_entries: int, tree: Tree = _LOCAL
) -> Iterator[tuple[Path, list[str], list[str]]]:
    """Each folder that may hold logs, with its folders and files. The shallowest come first."""
    waiting, visited, entries = deque([root]), set[Hashable](), 0
    while waiting and entries <= max_entries:
        folder = waiting.popleft()
        if (identity := tree.identity(folder)) in visited:
            continue
        visited.add(identity)
        folders, files = tree.entries(folder)
        entries += len(folders) + len(files)
        yield folder, folders, files
        if len(folder.parts) - len(root.parts) < MAX_DEPTH and _VENV_FILE not in files:
            waiting += (folder / f for f in sorted(folders) if not _NOT_ENTERED.fullmatch(f))


def _runs_in(
    tree: Tree, root: Path, folder: Path, folders: list[str], files: list[str]
) -> Iterator[Found]:
    def name(path: Path) -> str:
        return root.name if path == root else str(path.relative_to(root))

    files = sorted(files)
    if event_files := [folder / file for file in files if is_event_file(file)]:
        yield Found(folder, name(folder), tuple(filter(tree.is_file, event_files)))
    checkpoints = sorted((int(m[1]), m[0]) for m in map(_CHECKPOINT.fullmatch, folders) if m)
    states = [folder / checkpoint / _STATE_FILE for _, checkpoint in checkpoints[-2:]]
    if (states or _STATE_FILE in files) and (
        state := _newest(tree, [*states, folder / _STATE_FILE])
    ):
        yield Found(folder / _STATE_FILE, name(folder / _STATE_FILE), (state,))
    for path in (folder / file for file in files if _MAY_BE_A_LOG.fullmatch(file)):
        if tree.is_file(path):
            yield Found(path, name(path), (path,))


def _newest(tree: Tree, paths: list[Path]) -> Path | None:
    """Of those that exist; the last, among those written within the same seconds."""
    newest, newest_at = None, 0.0
    for path in paths:
        modified = tree.modified(path)
        if modified is not None and modified > newest_at - 60:
            newest, newest_at = path, modified
    return newest
