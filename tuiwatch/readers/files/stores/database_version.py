"""Tells whether a database has been written to, without loading SQLite."""

import os
from pathlib import Path

from tuiwatch.core.faults import ignoring


def version_of(path: Path) -> list[tuple[int, int, int]]:
    """Changes with every write. Raises OSError."""
    stats = [os.stat(path)]
    with ignoring(FileNotFoundError):
        stats.append(os.stat(f"{os.path.realpath(path)}-wal"))
    return [(stat.st_ino, stat.st_size, stat.st_mtime_ns) for stat in stats]
