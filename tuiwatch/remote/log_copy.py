"""Copies one remote file as it grows, unless its first bytes show that it is not a log."""

import functools
import shutil
from pathlib import Path

from tuiwatch.core.events.blocks import has_points
from tuiwatch.core.faults import ignoring
from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.readers.files.choose_parser import parser_for
from tuiwatch.readers.files.json_logs import JsonLinesParser
from tuiwatch.readers.files.log_format import TextOptions
from tuiwatch.readers.files.parser import Parser, UnreadableError
from tuiwatch.readers.files.registry import format_of
from tuiwatch.readers.files.skipped import GIVE_UP_BYTES, NO_METRIC
from tuiwatch.readers.limits import SeriesLimit
from tuiwatch.remote.listing import Entry
from tuiwatch.remote.ssh import Shell

PIECE_BYTES = 4 << 20
HEAD_SIZES = (64 << 10, 256 << 10, 1 << 20, GIVE_UP_BYTES)
"""The sizes in bytes at which a copy is checked for metrics, until it is clearly a log or not."""
_OVERLAP_BYTES = 256
_START_BYTES = 2 << 20


class _CopyError(Exception):
    """A copy failed. The message is worded to follow the file's name."""


class LogCopy:
    def __init__(
        self, remote_path: str, local_path: Path, options: TextOptions, *, may_be_data: bool
    ) -> None:
        """`remote_path` is quoted for the shell."""
        self.local_path = local_path
        self.skip_reason: str | None = None
        """Why the file is not taken for a log, worded to follow its name."""
        self.failure: str | None = None
        """Why the file could not be copied to its end, worded to follow its name."""
        self._remote_path = remote_path
        self._options = options
        self._head_sizes = list(HEAD_SIZES) if may_be_data else []
        self._copied: Entry | None = None
        self._format = format_of(local_path.name)
        self._changes_in_place = self._format.changes_in_place
        self._needs_another_copy = False

    async def update(self, shell: Shell, entry: Entry) -> None:
        if (entry == self._copied and not self._needs_another_copy) or self._stays_skipped(entry):
            return
        if self.skip_reason:
            self.skip_reason, self._head_sizes = None, list(HEAD_SIZES)
        try:
            await self._check_is_log(shell, entry.size)
            if self._changes_in_place:
                await self._replace(shell, entry.size)
            else:
                await self._copy(shell, self.local_path, entry.size, entry.size)
        except UnreadableError as error:
            self.skip_reason = str(error)
            self.local_path.unlink(missing_ok=True)
        except _CopyError as error:
            self.failure = str(error)
            return
        except OSError as error:
            self.failure = f"cannot be saved here ({error.strerror})"
            return
        # A listing has whole seconds, so it can miss a write that leaves the size as it was.
        self._needs_another_copy = self._changes_in_place and entry != self._copied
        self._copied, self.failure = entry, None

    def _stays_skipped(self, entry: Entry) -> bool:
        """Whether this is a large skipped file that has only grown, and so is still not a log."""
        before = self._copied
        if not (self.skip_reason and before):
            return False
        return entry.inode == before.inode and GIVE_UP_BYTES < before.size <= entry.size

    async def _check_is_log(self, shell: Shell, size: int) -> None:
        """Raise UnreadableError if the file is not a log. Small files are not checked."""
        while self._head_sizes and size > self._head_sizes[0]:
            await self._copy(shell, self.local_path, size, self._head_sizes[0])
            head = self.local_path.read_bytes()
            parser = self._parser(head)
            if await _has_metric(parser, head):
                self._head_sizes.clear()
                return
            if self._head_sizes[0] == GIVE_UP_BYTES:
                raise UnreadableError(NO_METRIC)
            # Its reader gives up after 1,000 records, which in a data set may be many megabytes.
            if isinstance(parser, JsonLinesParser) and self._head_sizes[0] > HEAD_SIZES[0]:
                end = await shell.ask(f"tail -c {self._head_sizes[0]} {self._remote_path}")
                # The head's first bytes may be a byte-order mark, which the decoder needs.
                if not await _has_metric(self._parser(head), head[:4] + end):
                    raise UnreadableError("has no metric at its start or at its end")
                self._head_sizes.clear()
                return
            del self._head_sizes[0]

    def _parser(self, head: bytes) -> Parser:
        return parser_for(self.local_path, head, "", SeriesLimit(""), self._options)

    async def _replace(self, shell: Shell, size: int) -> None:
        """Copy the whole file again, without letting its reader see half of it."""
        if size > _START_BYTES and not self.local_path.exists():
            self._format.check_start(await shell.ask(f"head -c {_START_BYTES} {self._remote_path}"))
        partial = self.local_path.with_name(f"{self.local_path.name}.partial")
        partial.unlink(missing_ok=True)
        await self._copy(shell, partial, size, size)
        partial.replace(self.local_path)

    async def _copy(self, shell: Shell, copy: Path, size: int, goal: int) -> None:
        """Bring the copy of a file of `size` bytes up to `goal` bytes."""
        self.local_path.parent.mkdir(parents=True, exist_ok=True)
        with copy.open("a+b") as file:
            if (copied_bytes := file.seek(0, 2)) > size:
                copied_bytes = file.truncate(0)
            # Leave room for local jobs, which write to the same disk.
            if goal - copied_bytes > shutil.disk_usage(copy).free / 2:
                raise _CopyError("would take more than half of the free disk space here")
            while True:
                # Fetch the last copied bytes again, to check that it is still the same file.
                start = file.seek(max(copied_bytes - _OVERLAP_BYTES, 0))
                known = file.read()
                count = min(max(goal, copied_bytes) - start, PIECE_BYTES)
                if not count:
                    return
                data = await shell.ask(
                    f"tail -c +{start + 1} {self._remote_path} | head -c {count}"
                )
                if len(data) < count:
                    raise _CopyError(f"could not be read past byte {start + len(data):,}")
                if not data.startswith(known):
                    copied_bytes = file.truncate(0)
                    continue
                copied_bytes += file.write(data[len(known) :])
                if copied_bytes >= goal:
                    return

    def discard(self) -> None:
        with ignoring(OSError):
            self.local_path.unlink()


async def _has_metric(parser: Parser, data: bytes) -> bool:
    events = await in_daemon_thread(functools.partial(parser.feed, data, None))
    return has_points(events)
