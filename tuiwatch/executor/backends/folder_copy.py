"""Copies a trial's folder to another machine as it grows. Its files are only ever appended to."""

from pathlib import Path

from tuiwatch.core.appended import AppendedFile

Pieces = dict[str, bytes]
"""New bytes, by their file's path inside the folder."""

COPIED = ("events/*.jsonl", "output.log", "trace-*.json")
PIECE_BYTES = 4 << 20


class FolderReader:
    """Reads the bytes that have been appended to the folder's files."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._files: dict[Path, AppendedFile] = {}

    def read(self) -> Pieces:
        """Up to `PIECE_BYTES` new bytes of each file; empty once all have been read."""
        pieces = {}
        for path in (path for pattern in COPIED for path in self.path.glob(pattern)):
            if data := self._files.setdefault(path, AppendedFile(path)).read(PIECE_BYTES):
                pieces[str(path.relative_to(self.path))] = data
        return pieces


def append(copy: Path, pieces: Pieces) -> None:
    for name, data in pieces.items():
        with (copy / name).open("ab") as file:
            file.write(data)
