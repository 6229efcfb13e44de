"""A live run's files, held open so that its job can be followed if its folder is deleted."""

import os
from typing import Self

from tuiwatch.core.control import Request, encode_request
from tuiwatch.core.faults import ignoring
from tuiwatch.core.locks import is_held, lock_state
from tuiwatch.core.rewritten import read_rewritten
from tuiwatch.core.runs import RunFolder
from tuiwatch.jobs.relay import RECORD_FILE, JobRecord, parse_record, read_record


class RunHandle:
    """Each method uses the file in the folder while there is one, and else the one held open."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self._fds: dict[str, int] = {}
        self.hold_new_files()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._fds:
            os.close(self._fds.popitem()[1])

    def make_relay_files(self) -> None:
        """Make and hold the files that a relay is about to write, so that no deletion comes first.

        A relay opens them in place, and while they are empty they read as if they were missing.
        """
        for path in self.folder.relay_lock, self.folder.path / RECORD_FILE, self.folder.output:
            with ignoring(OSError):  # The relay will fail too, and say why.
                os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600))
        self.hold_new_files()

    def hold_new_files(self) -> None:
        """Open the files that have appeared since the last call, as a relay's or a retry's do."""
        folder = self.folder
        wanted = dict.fromkeys(
            [folder.owner_lock, folder.relay_lock, folder.path / RECORD_FILE], os.O_RDONLY
        )
        wanted[folder.control.path] = os.O_WRONLY | os.O_APPEND
        for path, mode in wanted.items():
            with ignoring(OSError):
                held = self._fds.get(path.name)
                if held is None or not os.path.samestat(os.stat(path), os.fstat(held)):
                    self._fds[path.name] = os.open(path, mode)
                    if held is not None:
                        os.close(held)

    def record(self) -> JobRecord | None:
        record, fd = read_record(self.folder), self._fds.get(RECORD_FILE)
        if record or fd is None:
            return record
        return read_rewritten(lambda: parse_record(os.pread(fd, 1 << 16, 0)))

    def may_have_relay(self) -> bool:
        lock = self.folder.relay_lock
        return lock_state(lock) != "free" or self._is_held(lock.name)

    def is_supervised(self) -> bool:
        lock = self.folder.owner_lock
        return lock_state(lock) == "held" or self._is_held(lock.name)

    def is_live(self) -> bool:
        return self.is_supervised() or self.may_have_relay()

    def send(self, request: Request) -> None:
        self.hold_new_files()
        os.write(self._fds[self.folder.control.path.name], encode_request(request))

    def _is_held(self, name: str) -> bool:
        return name in self._fds and is_held(self._fds[name])
