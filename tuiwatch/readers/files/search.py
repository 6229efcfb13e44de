"""Finds the runs in a folder."""

import os
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tuiwatch.readers.files.formats import is_event_file

MAX_DEPTH = 8
MAX_ENTRIES = 200_000

_STATE_FILE = "trainer_state.json"
_MAY_BE_A_LOG = re.compile(r"(?i).*(?:\.(?:csv|tsv|jsonl|ndjson|log|out|err)|(?:log|out)\w*\.txt)")
_NOT_ENTERED = re.compile(r"\..*|__pycache__|node_modules|site-packages|checkpoint-\d+")
_CHECKPOINT = re.compile(r"checkpoint-(\d+)")


@dataclass(frozen=True, slots=True)
class Found:
    path: Path
    """What identifies the run: its file, or the folder of its event files."""
    name: str
    files: tuple[Path, ...]
    asked_for: bool = False
    """The user named this very file, so it is shown even if it holds no metric."""


@dataclass(frozen=True, slots=True)
class Search:
    runs: list[Found]
    cut_short: bool = False


def search(root: Path) -> Search:
    """The event files of one folder are one run, and any other log is a run of its own."""
    if not root.is_dir():
        return Search([Found(root, root.name, (root,), asked_for=True)])
    runs: list[Found] = []
    entries = 0
    for folder, folders, files in walk(root, MAX_ENTRIES):
        runs += _runs_in(root, folder, folders, files)
        entries += len(folders) + len(files)
    return Search(runs, cut_short=entries > MAX_ENTRIES)


def walk(root: Path, max_entries: int) -> Iterator[tuple[Path, list[str], list[str]]]:
    """Each folder that may hold logs, with its folders and files. The shallowest come first."""
    waiting, visited, entries = deque([root]), set[str](), 0
    while waiting and entries <= max_entries:
        folder = waiting.popleft()
        if (real := os.path.realpath(folder)) in visited:
            continue
        visited.add(real)
        _, folders, files = next(os.walk(folder), ("", [], []))
        entries += len(folders) + len(files)
        yield folder, folders, files
        if len(folder.parts) - len(root.parts) < MAX_DEPTH and "pyvenv.cfg" not in files:
            waiting += (folder / f for f in sorted(folders) if not _NOT_ENTERED.fullmatch(f))


def _runs_in(root: Path, folder: Path, folders: list[str], files: list[str]) -> Iterator[Found]:
    def name(path: Path) -> str:
        return root.name if path == root else str(path.relative_to(root))

    files = sorted(files)
    if event_files := [folder / file for file in files if is_event_file(file)]:
        yield Found(folder, name(folder), tuple(filter(Path.is_file, event_files)))
    checkpoints = sorted((int(m[1]), m[0]) for m in map(_CHECKPOINT.fullmatch, folders) if m)
    states = [folder / checkpoint / _STATE_FILE for _, checkpoint in checkpoints[-2:]]
    if state := _newest([*states, folder / _STATE_FILE] if states or _STATE_FILE in files else []):
        yield Found(folder / _STATE_FILE, name(folder / _STATE_FILE), (state,))
    for path in (folder / file for file in files if _MAY_BE_A_LOG.fullmatch(file)):
        if path.is_file():
            yield Found(path, name(path), (path,))


def _newest(paths: list[Path]) -> Path | None:
    """Of those that exist; the last, among those written within the same seconds."""
    newest, newest_at = None, 0.0
    for path in paths:
        try:
            modified = path.stat().st_mtime
        except OSError:
            continue
        if modified > newest_at - 60:
            newest, newest_at = path, modified
    return newest
