"""The study's journal, in Optuna's format, with lines kept in memory while writes fail."""

import json
import os
from pathlib import Path
from typing import Any

from optuna.storages.journal import BaseJournalBackend

from tuiwatch.core.faults import ignoring


class StudyFile(BaseJournalBackend):
    """Only the sweep's supervisor writes to it, so it needs no lock of its own."""

    def __init__(self, path: Path) -> None:
        self._file = open(path, "a+b", buffering=0)  # noqa: SIM115 (open for the sweep's life)
        self._file.seek(0)
        data = self._file.read()
        whole = data[: data.rfind(b"\n") + 1]  # A kill or a full disk leaves half a line.
        self._file.truncate(len(whole))
        # Optuna's own writer leaves its lock behind when it is killed.
        path.with_name(f"{path.name}.lock").unlink(missing_ok=True)
        self._lines = whole.splitlines()
        self._unsaved = bytearray()

    def read_logs(self, log_number_from: int) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self._lines[log_number_from:]]

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        for log in logs:
            self._lines.append(json.dumps(log, separators=(",", ":")).encode())
            self._unsaved += self._lines[-1] + b"\n"
        with ignoring(OSError):
            self.save()

    def save(self) -> None:
        """Write whatever is not on the disk yet. Raises OSError."""
        while self._unsaved:
            del self._unsaved[: self._file.write(self._unsaved)]
            os.fsync(self._file.fileno())
