"""Takes a snapshot of the named files and of the repository. It blocks."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import PurePath

from msgspec.structs import replace

from tuiwatch.core.text import plural
from tuiwatch.jobs.code import file_kinds
from tuiwatch.jobs.code.contents import MAX_TOTAL_BYTES, OVER_LIMIT, RawFile, TextBudget, read_file
from tuiwatch.jobs.code.git import Git, GitError
from tuiwatch.jobs.code.named_files import NamedFiles
from tuiwatch.jobs.code.repository import GitObject, Repository
from tuiwatch.jobs.code.snapshot import GitState, Snapshot

MAX_NAMED_FILES = 32
MAX_CHANGED_FILES = 500

_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\noid sha256:(\w+)\nsize (\d+)\n")
_UNFINISHED = "the uncommitted changes had not all been read"


def capture(named: NamedFiles, cwd: str, git: Git) -> Iterator[Snapshot]:
    """Yield the snapshot after each step, since git may hang in the next. The last is final."""
    return _Capture(named, os.path.realpath(cwd), git).steps()


class _Capture:
    def __init__(self, named: NamedFiles, cwd: str, git: Git) -> None:
        self._named, self._git = named, git
        self._budget = TextBudget()
        self._snapshot = Snapshot(root=cwd)

    def steps(self) -> Iterator[Snapshot]:
        snapshot = self._snapshot
        self._add_named_files()
        yield self._relative(_UNFINISHED)
        try:
            if repository := Repository.around(self._git, snapshot.root):
                snapshot.root = repository.root
                status = repository.status()
                snapshot.git = state = GitState(commit=status.commit, branch=status.branch)
                self._add_changed_files(repository, state, status.changed)
                yield self._relative(_UNFINISHED)
                untracked = set(repository.untracked_source_files()) - set(status.changed)
                self._add_changed_files(repository, state, dict.fromkeys(untracked))
                state.lists_every_change = state.changed_files <= MAX_CHANGED_FILES
        except GitError as error:
            missing = "some uncommitted changes" if snapshot.git else "the commit and its changes"
            snapshot.notes.append(f"{missing} were not recorded, since {error}")
        if snapshot.git and (count := snapshot.git.changed_files) > MAX_CHANGED_FILES:
            snapshot.notes.append(
                f"only {MAX_CHANGED_FILES} of {count} changed files were recorded"
            )
        if self._budget.is_exceeded:
            snapshot.notes.append(f"only the first {MAX_TOTAL_BYTES >> 20} MiB of text were kept")
        yield self._relative()

    def _add_named_files(self) -> None:
        snapshot, files = self._snapshot, self._named.files
        snapshot.named = files[:MAX_NAMED_FILES]
        # All are read before any is masked, since the job may be about to overwrite them.
        for path, raw in [(file.path, read_file(file.path)) for file in snapshot.named]:
            snapshot.files[path] = self._budget.content(path, raw) if raw else None
        if (count := len(files) - MAX_NAMED_FILES) > 0:
            snapshot.notes.append(f"{plural(count, 'file')} of its command went unrecorded")

    def _add_changed_files(
        self, repository: Repository, state: GitState, changed: dict[str, GitObject | None]
    ) -> None:
        room = max(MAX_CHANGED_FILES - state.changed_files, 0)
        state.changed_files += len(changed)
        paths = sorted(changed, key=importance)[:room]
        current = self._read_working_files(repository, [p for p in paths if not self._is_secret(p)])
        objects = filter(None, (changed[path] for path in current))
        blobs = repository.read(objects, self._budget.left_bytes)
        for path, raw in current.items():
            committed = blobs[version] if (version := changed[path]) else None
            if _matches_lfs_pointer(raw, committed):
                state.changed_files -= 1
                continue
            self._budget.is_exceeded |= any(f and f.omitted == OVER_LIMIT for f in (raw, committed))
            if (absolute := os.path.join(repository.root, path)) not in self._snapshot.files:
                self._snapshot.files[absolute] = self._budget.content(path, raw) if raw else None
            state.committed[path] = self._budget.content(path, committed) if committed else None

    def _read_working_files(
        self, repository: Repository, paths: list[str]
    ) -> dict[str, RawFile | None]:
        files: dict[str, RawFile | None] = {}
        left_bytes = self._budget.left_bytes
        for path in paths:
            absolute = os.path.join(repository.root, path)
            if os.path.islink(absolute):  # Git tracks where a link points, not what is there.
                files[path] = RawFile.of_text(os.readlink(absolute))
            elif os.path.exists(os.path.join(absolute, ".git")):
                files[path] = repository.submodule(path)
            else:
                files[path] = raw = read_file(absolute, stat_only=left_bytes <= 0)
                left_bytes -= len(raw.data or b"") if raw else 0
        return files

    def _is_secret(self, path: str) -> bool:
        absolute = os.path.join(self._snapshot.root, path)
        return absolute in self._named.secret_paths or file_kinds.leads_to_secret(absolute)

    def _relative(self, *notes: str) -> Snapshot:
        """A copy of the snapshot with paths relative to its root, which git may find late."""
        snapshot = self._snapshot

        def relative(path: str) -> str:
            is_inside = PurePath(path).is_relative_to(snapshot.root)
            return os.path.relpath(path, snapshot.root) if is_inside else path

        return replace(
            snapshot,
            named=[replace(file, path=relative(file.path)) for file in snapshot.named],
            files={relative(path): content for path, content in snapshot.files.items()},
            secret_paths=sorted(map(relative, self._named.secret_paths)),
            notes=[*snapshot.notes, *notes],
        )


def importance(path: str) -> tuple[bool, bool, str]:
    """A sort key by which code comes first, and then config files, for when a limit is reached."""
    return not file_kinds.is_source(path), not file_kinds.is_config(path), path


def _matches_lfs_pointer(raw: RawFile | None, committed: RawFile | None) -> bool:
    """With its filter off, git takes a git-lfs file that was only touched for a changed one."""
    pointer = committed and _LFS_POINTER.fullmatch(committed.data or b"")
    if not (raw and pointer) or raw.size_bytes != int(pointer[2]):
        return False
    return raw.data is None or hashlib.sha256(raw.data).hexdigest().encode() == pointer[1]
