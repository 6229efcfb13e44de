"""The TensorBoard event files that a job's processes write, as series of its run."""

import contextlib
import json
import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import anyio
import psutil
from msgspec.structs import replace

from tuiwatch.core.bus import Bus
from tuiwatch.core.events import Event, Metric, Notice, Retraction
from tuiwatch.core.faults import ignoring, report
from tuiwatch.core.locks import host_name
from tuiwatch.core.runs import write_atomically
from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.devices.processes import open_files
from tuiwatch.readers.files import LogFollower, is_event_file
from tuiwatch.readers.files.search import walk

POLL_S = 1.0
LONGEST_WAIT_S = 60.0
LAST_LOOK_S = 5.0
MAX_ENTRIES = 20_000
MAX_FOLDERS = 64

_NAMED = re.compile(r"tfevents\.(?P<time>\d+)\.(?P<host>.+)\.(?P<pid>\d+)\.\d+(?:\.|$)")


class EventFiles:
    """Finds a file by the descriptor that holds it open, or else by the PID in its name.

    PyTorch's own writer opens its file anew for each write, so only the name gives it away.
    """

    def __init__(
        self,
        run: str,
        pids: Iterable[int],
        *,
        since: float,
        cwd: str | None,
        argv: Sequence[str],
        list_file: Path | None = None,
    ) -> None:
        """`list_file` keeps what was found for a later supervisor, which could not find it."""
        self._run = run
        self._pids = set(pids)
        self._living_pids: list[int] = []
        self._since = since
        here = Path(cwd or ".").absolute()
        named = (here / word.rpartition("=")[2] for word in argv[1:] if len(word) < 1000)
        self._places = [*(path for path in named if path != here), here]
        self._files: dict[Path, list[Path]] = {}
        self._followers: dict[Path, LogFollower] = {}
        self._names: set[str] = set()
        self._list_file = list_file
        self._listed = self._restore()

    async def follow(self, bus: Bus, root: int) -> None:
        """Publish the points of the processes below `root`, until cancelled. Never raises."""
        begun = next_look = time.monotonic()
        with self._guarded(bus):
            while True:
                if (now := time.monotonic()) >= next_look:
                    await self.look(root)
                    cost_s = time.monotonic() - now
                    next_look = now + max(min((now - begun) / 4, LONGEST_WAIT_S), 500 * cost_s)
                await self.read(bus)
                await anyio.sleep(POLL_S if self._files else max(next_look - now, POLL_S))

    async def finish(self, bus: Bus) -> None:
        """Publish what was written last, or by a job too short to be looked at."""
        with self._guarded(bus):
            with anyio.move_on_after(LAST_LOOK_S):
                await self.look(None)
            await self.read(bus)

    async def look(self, root: int | None) -> None:
        for path in await in_daemon_thread(lambda: sorted(self._find(root))):
            self._add(path)
        self._save()

    async def read(self, bus: Bus) -> None:
        for folder, files in self._files.items():
            follower = self._followers.setdefault(folder, LogFollower(self._run))
            follower.set_files(files)
            while True:
                await bus.send(self._replacing_earlier(self._named(folder, follower.poll())))
                if follower.caught_up:
                    break

    def _add(self, path: Path) -> None:
        if path.parent in self._files or len(self._files) < MAX_FOLDERS:
            files = self._files.setdefault(path.parent, [])
            if path not in files:
                files.append(path)

    def _restore(self) -> str:
        with ignoring(OSError, ValueError, KeyError):
            listed = self._list_file.read_text() if self._list_file else ""
            found = json.loads(listed)
            self._pids.update(found["pids"])
            for path in found["files"]:
                self._add(Path(path))
            return listed
        return ""

    def _save(self) -> None:
        files = [str(path) for paths in self._files.values() for path in paths]
        listed = json.dumps({"files": files, "pids": self._living_pids})
        if self._list_file and listed != self._listed:
            with ignoring(OSError):  # The next look tries again.
                write_atomically(self._list_file, listed.encode())
                self._listed = listed

    def _replacing_earlier(self, events: list[Event]) -> list[Event]:
        """An earlier supervisor may have read these files too. It may also have read others."""
        retractions: list[Event] = []
        for metric in events:
            if isinstance(metric, Metric) and not self._names.issuperset(metric.values):
                retractions += [
                    Retraction(run=self._run, name=name, from_step=metric.step, source="file")
                    for name in metric.values.keys() - self._names
                ]
                self._names.update(metric.values)
        return retractions + events

    def _named(self, folder: Path, events: list[Event]) -> list[Event]:
        """Folders may share tags, as `train` and `validation` do. Only one keeps them bare."""
        bare = next((f for f in self._files if f.name == "train"), next(iter(self._files)))
        if folder == bare:
            return events
        return [
            replace(event, values={f"{folder.name}/{n}": v for n, v in event.values.items()})
            for event in events
            if isinstance(event, Metric)
        ]

    def _find(self, root: int | None) -> set[Path]:
        found: set[Path] = set()
        self._living_pids = family(root) if root else []
        for pid in self._living_pids:
            self._pids.add(pid)
            paths = (Path(path) for _, path in open_files(pid) if "tfevents" in path)
            found.update(path for path in paths if is_event_file(path.name) and self._is_new(path))
        for place in self._places:
            for folder, _, names in walk(place, MAX_ENTRIES) if os.path.isdir(place) else ():
                found.update(folder / name for name in names if self._is_ours(name))
        return {path.resolve() for path in found}

    def _is_new(self, path: Path) -> bool:
        try:
            return path.stat().st_mtime >= self._since - 2  # Or the job is only reading it.
        except OSError:
            return False

    def _is_ours(self, name: str) -> bool:
        named = _NAMED.search(name) if "tfevents" in name else None
        if named is None or int(named["pid"]) not in self._pids or not is_event_file(name):
            return False
        return named["host"] == host_name() and int(named["time"]) >= self._since - 2

    @contextlib.contextmanager
    def _guarded(self, bus: Bus) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # The job comes first.
            message = f"The job's event files could not be read: {report(error)}"
            bus.publish(Notice(run=self._run, key="event-files", message=message))


def family(root: int) -> list[int]:
    """A process and its descendants."""
    try:
        return [root, *(child.pid for child in psutil.Process(root).children(recursive=True))]
    except psutil.Error:
        return []
