"""`code.json`: the code and input files that a run started with."""

from typing import Annotated

import msgspec

from tuiwatch.core.json_files import read_json, write_json
from tuiwatch.core.runs import RunFolder
from tuiwatch.jobs.code.contents import Content
from tuiwatch.jobs.code.named_files import NamedFile

SNAPSHOT_FILE = "code.json"


class GitState(msgspec.Struct, kw_only=True):
    commit: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]+$")] | None
    branch: str | None
    changed_files: int = 0
    committed: dict[str, Content | None] = {}
    """Each changed file's version in the commit; None for a file that the commit lacks."""
    lists_every_change: bool = False
    """Whether a file that is not in `committed` is known to be as the commit has it."""


class Snapshot(msgspec.Struct, kw_only=True):
    root: str
    """The top of the repository, or else the job's folder. Paths under it are relative to it."""
    named: list[NamedFile] = []
    files: dict[str, Content | None] = {}
    """The named and the changed files, as the job found them; None for a deleted file."""
    secret_paths: list[str] = []
    """The files that the command uses as secrets. They are not shown from any commit either."""
    git: GitState | None = None
    notes: list[str] = []
    """What was left out, each as a phrase."""


def write_snapshot(folder: RunFolder, snapshot: Snapshot) -> None:
    if not folder.is_deleted():
        write_json(folder.path / SNAPSHOT_FILE, snapshot)


def read_snapshot(folder: RunFolder) -> Snapshot | None:
    """The run's snapshot, or else its parent's, as a trial has its sweep's."""
    started = folder.started()
    parents = [RunFolder.of(started.parent)] if started and started.parent else []
    for each in folder, *parents:
        try:
            return read_json(each.path / SNAPSHOT_FILE, Snapshot)
        except (OSError, ValueError):
            continue
    return None
