"""`HOST:PATH`: logs on another machine, copied here as they grow and read like any others."""

import dataclasses
import functools
import shlex
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path, PurePosixPath

import anyio
from msgspec.structs import replace

from tuiwatch.core.bus import Bus
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import Event, LinkStatus, Notice, RunStarted
from tuiwatch.core.source import Source
from tuiwatch.core.tasks import background_tasks
from tuiwatch.core.text import encodable
from tuiwatch.readers.files import FileSource, TextOptions
from tuiwatch.readers.files.search import FoundLog, is_written_anew, search
from tuiwatch.readers.files.skipped import SearchNotices
from tuiwatch.remote.listing import ROOT, list_remote
from tuiwatch.remote.log_copy import LogCopy
from tuiwatch.remote.reconnect import keep_connected
from tuiwatch.remote.scratch import scratch_folder
from tuiwatch.remote.ssh import Shell, Ssh

POLL_S, LONGEST_POLL_S = 1.0, 30.0


class _RenamingBus(Bus):
    """Passes each event on to another bus, after `rename`."""

    def __init__(self, target: Bus, rename: Callable[[Event], Event]) -> None:
        super().__init__()
        self._target, self._rename = target, rename

    def publish(self, *events: Event) -> None:
        self._target.publish(*map(self._rename, events))

    async def send(self, events: Sequence[Event]) -> None:
        await self._target.send(list(map(self._rename, events)))


class RemoteFiles(Source):
    def __init__(self, ssh: Ssh, path: str, options: TextOptions) -> None:
        self._ssh, self._path = ssh, path or "."
        # Each viewer's copies have other paths, so no later one could use their cache.
        self._options = dataclasses.replace(options, uses_cache=False)
        self._name = encodable(f"{ssh.host}:{self._path}")
        relative = self._path.removeprefix("~/") if self._path != "~" else "."
        self._quoted = shlex.quote(relative if relative.startswith("/") else f"./{relative}")
        self._copies: dict[Path, dict[Path, LogCopy]] = {}
        """For each log that the search found, its files."""
        self._configs: dict[Path, LogCopy] = {}
        self._notices = SearchNotices()
        self._files: FileSource | None = None

    @property
    def caught_up(self) -> bool:  # type: ignore[override]
        return self._files is not None and self._files.caught_up

    def owns(self, run: str) -> bool:
        return self._files is not None and self._files.owns(run)

    def output(self, run: str, *, follow: bool, tail_bytes: int | None) -> AsyncIterator[bytes]:
        assert self._files, "`owns` is false until the files are being read"
        return self._files.output(run, follow=follow, tail_bytes=tail_bytes)

    async def publish(self, bus: Bus, *, follow: bool) -> None:
        host, copied, has_connected = self._ssh.host, anyio.Event(), False
        with scratch_folder() as folder:
            copy = folder / (PurePosixPath(self._path).name.strip(".") or host)

            async def attempt(connected: Callable[[], None]) -> None:
                nonlocal has_connected
                async with self._ssh.shell() as shell:
                    connected()
                    has_connected = True
                    bus.publish(LinkStatus(host=host, state="connected", mode="files"))
                    while follow or not copied.is_set():
                        begun = anyio.current_time()
                        await self._copy(shell, bus, copy, is_first=not copied.is_set())
                        copied.set()
                        if follow:
                            cost_s = anyio.current_time() - begun
                            await anyio.sleep(min(POLL_S + 2 * cost_s, LONGEST_POLL_S))

            def on_drop(problem: str) -> None:
                if not has_connected:
                    raise TuiwatchError(f"Cannot reach {host}: {problem}.")
                if not follow:
                    raise TuiwatchError(f"The copy of {self._name} was cut short: {problem}.")
                bus.publish(LinkStatus(host=host, state="unreachable", problem=problem))

            async with background_tasks(functools.partial(keep_connected, attempt, on_drop)):
                await copied.wait()
                await self._read(copy, bus, follow)

    async def _read(self, copy: Path, bus: Bus, follow: bool) -> None:
        def with_remote_path(text: str) -> str:
            return text.replace(str(copy), self._name)

        def renamed(event: Event) -> Event:
            if isinstance(event, RunStarted):
                return replace(event, host=self._ssh.host, path=with_remote_path(event.path or ""))
            if isinstance(event, Notice):
                return replace(event, message=with_remote_path(event.message))
            return event

        self._files = FileSource([copy], self._options)
        try:
            await self._files.publish(_RenamingBus(bus, renamed), follow=follow)
        except TuiwatchError as error:
            message = " ".join([with_remote_path(str(error)), *self._notices.messages()])
            raise TuiwatchError(message) from error

    async def _copy(self, shell: Shell, bus: Bus, copy: Path, *, is_first: bool) -> None:
        listing = await list_remote(shell, self._quoted)
        if ROOT not in listing.found:
            if is_first:
                detail = f" It says: {listing.errors[0]}" if listing.errors else ""
                message = f"{self._ssh.host} has no readable file or folder {self._path}.{detail}"
                raise TuiwatchError(message)
            return
        if listing.is_folder(ROOT):
            copy.mkdir(exist_ok=True)
        skipped_files, failures = dict[str, str](), dict[str, str]()
        result = search(ROOT, listing)
        for path in self._configs.keys() - result.configs:
            self._configs.pop(path).discard()
        for path in result.configs:  # First: a config that is newer than a log is ignored.
            if path not in self._configs:
                self._configs[path] = self._new_copy(path, copy, may_be_data=False)
            await self._configs[path].update(shell, listing.found[path])
        for found in result.logs:
            for path, log in self._copies_of(found, copy).items():
                await log.update(shell, listing.found[path])
                if log.failure and found.asked_for and is_first:
                    raise TuiwatchError(f"The copy was cut short: {self._name} {log.failure}.")
                name = str(path) if path != ROOT else copy.name
                if log.failure:
                    failures[name] = log.failure
                elif log.skip_reason:
                    skipped_files[name] = log.skip_reason
        notices = self._notices
        notices.skipped(bus, self._name, skipped_files, are_logs=False)
        notices.skipped(bus, self._name, failures, are_logs=True)
        if listing.cut_short:
            notices.too_many_entries(bus, self._name)
        if listing.errors:
            notices.unsearched(bus, self._name, listing.errors)

    def _copies_of(self, found: FoundLog, copy: Path) -> dict[Path, LogCopy]:
        earlier = self._copies.get(found.log.path, {})
        for path in earlier.keys() - found.log.files:
            if is_written_anew(found, earlier) or not found.format.keeps_deleted_files:
                earlier[path].discard()
        self._copies[found.log.path] = {
            path: earlier.get(path) or self._new_copy(path, copy, may_be_data=found.may_be_data)
            for path in found.log.files
        }
        return self._copies[found.log.path]

    def _new_copy(self, path: Path, copy: Path, *, may_be_data: bool) -> LogCopy:
        remote = self._quoted if path == ROOT else f"{self._quoted}/{shlex.quote(str(path))}"
        return LogCopy(remote, copy / path, self._options, may_be_data=may_be_data)
