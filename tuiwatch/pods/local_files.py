"""Keeps what it takes to tend a pod on this machine's disk, whatever the user deletes."""

import tempfile
from pathlib import Path

import anyio

from tuiwatch.core.errors import describe
from tuiwatch.core.faults import ignoring
from tuiwatch.core.locks import Lock
from tuiwatch.core.runs import RunFolder, private_folder
from tuiwatch.pods.keys import Keys
from tuiwatch.pods.messages import Messages
from tuiwatch.pods.pace import Pace
from tuiwatch.pods.records import Record, spare_folder

REMOVAL_S = 1.0
"""How long an `rm -r` is given to finish, since writing meanwhile would make it fail."""


class LocalFiles:
    def __init__(self, folder: RunFolder, record: Record, messages: Messages, pace: Pace) -> None:
        self.keys = Keys(folder.path / "ssh")
        self._folder, self._record, self._messages, self._pace = folder, record, messages, pace
        self._spare = spare_folder(record.run)
        self._lock: Lock | None = None

    def aside(self) -> Path:
        """The folder for results that cannot be saved in their place."""
        return (self._spare if self._folder.is_deleted() else self._folder).path / "results"

    async def keep(self) -> None:
        """Write the keys and the record again whenever they go missing."""
        while True:
            await anyio.sleep(self._pace.tick_s)
            has_to_move = self._folder.is_deleted() and self._lock is None
            if has_to_move or self.keys.unsaved() or not self._record.is_on_disk():
                await anyio.sleep(REMOVAL_S)
                self.restore()

    def restore(self) -> None:
        with ignoring(OSError):  # `keep` tries again.
            if self._folder.is_deleted():
                self._move_to_spare_folder()
            self.keys.save()
        with ignoring(OSError):
            self._record.save()

    async def tell_while_full(self) -> None:
        while True:
            await anyio.sleep(self._pace.check_s)
            try:
                with tempfile.TemporaryFile(buffering=0, dir=self.keys.folder) as file:
                    file.write(b"room?")
                self._messages.withdraw("disk", "The disk here has room again.")
            except FileNotFoundError:
                continue
            except OSError as error:
                self._messages.warn(
                    "disk",
                    f"Cannot write to {self.keys.folder.parent}: "
                    f"{error.strerror or describe(error)}. The pod is kept, and bills, until the "
                    "job's output and results are saved here or its limit is reached.",
                )

    def close(self) -> None:
        if self._lock:
            self._lock.release()

    def _move_to_spare_folder(self) -> None:
        private_folder("pods")
        self._spare.path.mkdir(mode=0o700, exist_ok=True)
        self.close()
        self._lock = Lock.acquire(self._spare.owner_lock)
        self.keys.folder = self._spare.path / "ssh"
        self._messages.warn(
            "deleted",
            "The run's folder was deleted, but its pod is still tended to the end. "
            f"To delete the pod now: tuiwatch pod rm {self._record.run}",
        )
