"""Lists the files of the working folder, and uploads them to a pod."""

import os
import stat
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pathspec import GitIgnoreSpec

from tuiwatch.core.encoding import decode_file
from tuiwatch.core.environment import home
from tuiwatch.core.faults import ignoring
from tuiwatch.pods.standalone.agent import size_and_mtime
from tuiwatch.pods.standalone.wire import Wire

_SEARCHED_BYTES = 1 << 20
"""Files up to this size are searched for the account's key, as a `.env` would hold it."""

IgnoreRules = Sequence[tuple[Path, GitIgnoreSpec]]
"""The `.gitignore` files that apply, each with its folder, outermost first."""


@dataclass(slots=True)
class Manifest:
    """The files to upload, by their path relative to `root`."""

    root: Path
    files: dict[str, os.stat_result] = field(default_factory=dict)
    withheld: list[str] = field(default_factory=list)
    """The files that are left out because they contain the account's API key."""

    @property
    def total_bytes(self) -> int:
        return sum(s.st_size for s in self.files.values() if stat.S_ISREG(s.st_mode))


def list_files(root: Path, secret: str) -> Manifest:
    """List the files to upload from `root`.

    It leaves out what `.gitignore` files name, `.git`, virtual environments, tuiwatch's home, and
    small files that contain `secret`.
    """
    manifest = Manifest(root)
    repository = next((p for p in (root, *root.parents) if (p / ".git").exists()), root)
    above = [parent for parent in reversed(root.parents) if parent.is_relative_to(repository)]
    for path in _walk(root, [rule for parent in above for rule in _rules_in(parent)]):
        name, status = path.relative_to(root).as_posix(), path.lstat()
        is_file = stat.S_ISREG(status.st_mode)
        if is_file and status.st_size <= _SEARCHED_BYTES and secret.encode() in path.read_bytes():
            manifest.withheld.append(name)
        elif is_file or stat.S_ISLNK(status.st_mode):
            manifest.files[name] = status
    return manifest


def _walk(folder: Path, inherited: IgnoreRules) -> Iterator[Path]:
    rules = [*inherited, *_rules_in(folder)]
    for path in sorted(folder.iterdir()):
        is_folder = path.is_dir() and not path.is_symlink()
        if path.name == ".git" or _is_ignored(path, is_folder, rules):
            continue
        if not is_folder:
            yield path
        elif not (path / "pyvenv.cfg").exists() and path.resolve() != home().resolve():
            yield from _walk(path, rules)


def _rules_in(folder: Path) -> IgnoreRules:
    try:
        lines = decode_file((folder / ".gitignore").read_bytes()).splitlines()
    except OSError:
        return []
    valid = []
    for line in lines:
        with ignoring(ValueError):  # Git skips a malformed line too.
            GitIgnoreSpec.from_lines([line])
            valid.append(line)
    return [(folder, GitIgnoreSpec.from_lines(valid))]


def _is_ignored(path: Path, is_folder: bool, rules: IgnoreRules) -> bool:
    slash = "/" if is_folder else ""
    for folder, spec in reversed(rules):  # The nearest .gitignore takes precedence.
        verdict = spec.check_file(path.relative_to(folder).as_posix() + slash).include
        if verdict is not None:
            return verdict
    return False


def send_files(wire: Wire, manifest: Manifest, progress: Callable[[int], None]) -> None:
    """The client's side of the agent's `upload` call. It skips files that the pod already has."""
    on_pod, sent_bytes = dict(iter(wire.receive, None)), 0

    def advance(size: int) -> None:
        nonlocal sent_bytes
        progress(sent_bytes := sent_bytes + size)

    for name, status in manifest.files.items():
        path = manifest.root / name
        with ignoring(FileNotFoundError):
            if stat.S_ISLNK(status.st_mode):
                wire.send({"name": name, "link": os.readlink(path)})
            elif on_pod.get(name) == size_and_mtime(status):
                advance(status.st_size)
            else:
                with path.open("rb") as file:
                    mode, modified = stat.S_IMODE(status.st_mode), status.st_mtime_ns
                    wire.send({"name": name, "mode": mode, "mtime_ns": modified})
                    wire.send_file(file, sent=advance)
    wire.send(None)
    wire.receive()
