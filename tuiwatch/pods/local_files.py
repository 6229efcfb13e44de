"""Keeps a pod's SSH keys and record on this machine's disk, even if the user deletes them."""

import tempfile
from pathlib import Path

import anyio

from tuiwatch.core.environment import private_folder
from tuiwatch.core.errors import describe
from tuiwatch.core.faults import ignoring
from tuiwatch.core.locks import Lock
from tuiwatch.core.runs import RunFolder
from tuiwatch.pods.keys import SshKeys
from tuiwatch.pods.publisher import Publisher
from tuiwatch.pods.records import PodRecord, fallback_folder
from tuiwatch.pods.timings import Timings

REMOVAL_WAIT_S = 1.0
"""How long to let an `rm -r` finish before restoring files, since new files would make it fail."""


class LocalFiles:
    def __init__(
        self, folder: RunFolder, record: PodRecord, publisher: Publisher, timings: Timings
    ) -> None:
        self.keys = SshKeys(folder.path / "ssh")
        self._folder = folder
        self._record = record
        self._publisher = publisher
        self._timings = timings
        self._fallback = fallback_folder(record.run)
        self._lock: Lock | None = None

    def fallback_dir(self) -> Path:
        """The folder for results that cannot be saved at their intended path."""
        return (self._fallback if self._folder.is_deleted() else self._folder).path / "results"

    async def restore_when_missing(self) -> None:
        """Write the keys and the record again whenever they go missing."""
        while True:
            await anyio.sleep(self._timings.tick_s)
            has_to_move = self._folder.is_deleted() and self._lock is None
            if has_to_move or self.keys.unsaved() or not self._record.is_on_disk():
                await anyio.sleep(REMOVAL_WAIT_S)
                self.restore()

    def restore(self) -> None:
        with ignoring(OSError):  # `restore_when_missing` tries again.
            if self._folder.is_deleted():
                self._move_to_fallback_folder()
            self.keys.save()
        with ignoring(OSError):
            self._record.save()

    async def warn_while_disk_full(self) -> None:
        """Try a small write at intervals, and show a warning for as long as it fails."""
        while True:
            await anyio.sleep(self._timings.check_s)
            try:
                with tempfile.TemporaryFile(buffering=0, dir=self.keys.folder) as file:
                    file.write(b"room?")
                self._publisher.clear_warning("disk", "The disk here has room again.")
            except FileNotFoundError:
                continue
            except OSError as error:
                self._publisher.warn(
                    "disk",
                    f"Cannot write to {self.keys.folder.parent}: "
                    f"{error.strerror or describe(error)}. The pod is kept, and bills, until the "
                    "job's output and results are saved here or its limit is reached.",
                )

    def close(self) -> None:
        if self._lock:
            self._lock.release()

    def _move_to_fallback_folder(self) -> None:
        private_folder("pods")
        self._fallback.path.mkdir(mode=0o700, exist_ok=True)
        self.close()
        self._lock = Lock.acquire(self._fallback.owner_lock)
        self.keys.folder = self._fallback.path / "ssh"
        self._publisher.warn(
            "deleted",
            "The run's folder was deleted, but its pod is still supervised to the end. "
            f"To delete the pod now: tuiwatch pod rm {self._record.run} "
            "(that discards the results that are still on it)",
        )
