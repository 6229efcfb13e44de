"""Files and folders as a viewer's source."""

import functools
import hashlib
import os
import stat
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

import anyio

from tuiwatch.core.bus import Bus
from tuiwatch.core.errors import TuiwatchError, UsageError
from tuiwatch.core.events import Event, Loading, Metric, Notice, RunStarted
from tuiwatch.core.growing import read_growing
from tuiwatch.core.source import Source
from tuiwatch.core.text import encodable
from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.readers.files.follower import LogFollower
from tuiwatch.readers.files.formats import TextOptions
from tuiwatch.readers.files.search import Found, search
from tuiwatch.readers.files.skipped import GIVE_UP_BYTES, NO_METRIC, SearchNotices

POLL_S = 0.5
SEARCH_S = 2.0
_MAX_HELD = 1000


def run_id_of(path: Path) -> str:
    return hashlib.sha256(bytes(path.resolve())).hexdigest()[:12]


class FileSource(Source):
    def __init__(self, paths: Sequence[Path], options: TextOptions | None = None) -> None:
        """Raises UsageError for a path or a pattern that cannot be used."""
        self._options = options or TextOptions()
        if self._options.patterns:
            from tuiwatch.readers.console import check_patterns

            check_patterns(self._options.patterns)
        self._roots = [_checked(path) for path in paths]
        self._logs: dict[str, _Log] = {}
        self._notices = SearchNotices()

    def owns(self, run: str) -> bool:
        return run in self._logs

    def output(self, run: str, *, follow: bool, tail_bytes: int | None) -> AsyncIterator[bytes]:
        found = self._logs[run].found
        if found.path.is_dir() or "tfevents" in found.path.name:
            return super().output(run, follow=follow, tail_bytes=tail_bytes)
        return read_growing(found.files[0], lambda: follow, tail_bytes)

    async def publish(self, bus: Bus, *, follow: bool) -> None:
        next_search = await self._search(bus)
        await self._read(bus, first=True)
        if not follow:
            for log in self._logs.values():
                await bus.send(log.close())
        self._tell_of_skipped(bus)
        self._complain_of_empty(bus, follow)
        self.caught_up = True
        while follow:
            await anyio.sleep(POLL_S)
            if anyio.current_time() > next_search:
                self._tell_of_skipped(bus)
                next_search = await self._search(bus)
            await self._read(bus, first=False)

    async def _search(self, bus: Bus) -> float:
        """Returns when to search again: seldom, if the folders are large."""
        begun = anyio.current_time()
        for root in self._roots:
            result = await in_daemon_thread(functools.partial(search, root))
            for found in result.runs:
                if (run := run_id_of(found.path)) in self._logs:
                    self._logs[run].follower.follow(found.files)
                else:
                    self._logs[run] = _Log(run, found, self._options)
            if result.cut_short:
                self._notices.too_many_entries(bus, str(root))
        return anyio.current_time() + max(SEARCH_S, 200 * (anyio.current_time() - begun))

    async def _read(self, bus: Bus, *, first: bool) -> None:
        behind = [log for log in self._logs.values() if not log.given_up]
        while behind:  # In turns, so that one large file does not keep the others waiting.
            for log in behind:
                await bus.send(log.poll(strict=first))
            behind = [log for log in behind if not (log.follower.caught_up or log.given_up)]

    def _tell_of_skipped(self, bus: Bus) -> None:
        for root in self._roots:
            no_logs, unread = dict[str, str](), dict[str, str]()
            for log in self._logs.values():
                if log.shown or not log.found.path.is_relative_to(root):
                    continue
                for path, problem in log.follower.problems.items():
                    name = str(path.relative_to(root))
                    if cause := _read_error(path, problem):
                        unread[name] = f"cannot be read ({cause})"
                    else:
                        no_logs[name] = problem.removeprefix(f"{path} ").removesuffix(".")
                if log.given_up:
                    no_logs.setdefault(log.found.name, NO_METRIC)
            self._notices.skipped(bus, str(root), no_logs, are_logs=False)
            self._notices.skipped(bus, str(root), unread, are_logs=True)

    def _complain_of_empty(self, bus: Bus, follow: bool) -> None:
        shown = [log.found.path for log in self._logs.values() if log.shown]
        for root in self._roots:
            if not any(path.is_relative_to(root) for path in shown):
                message = encodable(f"There is no training log in {root}.")
                hint = "It looks for event files, trainer_state.json, CSV, JSON Lines and text."
                if not follow:
                    raise TuiwatchError(message, hint=" ".join([hint, *self._notices.messages()]))
                bus.publish(Notice(key=f"empty {root}", message=f"{message} {hint}"))


class _Log:
    """One run. Unless it was asked for, nobody hears of it before its first metric."""

    def __init__(self, run: str, found: Found, options: TextOptions) -> None:
        self.found = found
        self.follower = LogFollower(run, found.files, options)
        self.shown = False
        self._run = run
        name, path = encodable(found.name), encodable(str(found.path))
        self._held: list[Event] = [RunStarted(run=run, time=None, name=name, path=path)]
        self._loading = False
        self._told: set[str] = set()

    @property
    def given_up(self) -> bool:
        fruitless = not self.shown and self.found.may_be_data
        return fruitless and self.follower.progress[0] > GIVE_UP_BYTES

    def poll(self, *, strict: bool) -> list[Event]:
        return self._pass_on(self.follower.poll(), strict=strict)

    def close(self) -> list[Event]:
        events = self._pass_on([] if self.given_up else self.follower.close(), strict=True)
        if self.found.asked_for and not self.follower.progress[0]:
            events.append(Notice(run=self._run, time=None, message=f"{self.found.name} is empty."))
        return events

    def _pass_on(self, events: list[Event], *, strict: bool) -> list[Event]:
        for path, problem in self.follower.problems.items():
            if strict and self.found.asked_for:
                raise TuiwatchError(encodable(problem))
            if problem not in self._told:
                self._told.add(problem)
                message, failed = encodable(problem), bool(_read_error(path, problem))
                events.append(
                    Notice(run=self._run, key="unreadable", message=message, cut_short=failed)
                )
        if not self.shown:
            self.shown = self.found.asked_for or any(type(event) is Metric for event in events)
            if not self.shown:
                self._held[1:] = (self._held[1:] + events)[-_MAX_HELD:]
                return []
            events, self._held = self._held + events, []
        was_loading, self._loading = self._loading, not self.follower.caught_up
        if was_loading or self._loading:
            read, total = self.follower.progress
            total = max(total, read + 1) if self._loading else read
            events.append(Loading(run=self._run, time=None, read_bytes=read, total_bytes=total))
        return events


def _read_error(path: Path, problem: str) -> str:
    """The system's words, if the follower's `problem` is a failed read and not the content."""
    return problem.partition(f"Cannot read {path}: ")[2].removesuffix(".")


def _checked(path: Path) -> Path:
    try:
        mode = os.stat(path).st_mode
        if stat.S_ISDIR(mode):
            os.scandir(path).close()
        elif not stat.S_ISREG(mode):
            raise UsageError(f"{path} is not a file or a folder.", hint="Save its output first.")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    return Path(os.path.abspath(path))
