"""Adds to a job's run the series and the config that its loggers and trackers write to files."""

import contextlib
import json
import os
import shlex
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import anyio
from msgspec.structs import replace

from tuiwatch.core.bus import Bus
from tuiwatch.core.events import (
    Event,
    Metric,
    Notice,
    OutputSeen,
    Progress,
    Restarted,
    Retraction,
    RunDescribed,
)
from tuiwatch.core.events.runs import Level
from tuiwatch.core.faults import ignoring, report
from tuiwatch.core.runs import write_atomically
from tuiwatch.core.text import encodable, plural
from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.devices.job_logs import LogFinder
from tuiwatch.devices.tracked_runs import TrackedRun, logs_of
from tuiwatch.readers.files import TextOptions, job_log_format
from tuiwatch.readers.files.combined import CombinedReader
from tuiwatch.readers.files.configs import configs_of
from tuiwatch.readers.files.event_folders import renamings_in_a_job
from tuiwatch.readers.files.log_format import ONLY_RUN, Log, LogFormat
from tuiwatch.readers.files.parser import UnreadableError
from tuiwatch.readers.files.search import FoundLog
from tuiwatch.readers.files.trainings import Part

POLL_S = 1.0
MAX_SCAN_INTERVAL_S = 60.0
FINAL_SCAN_TIMEOUT_S = 5.0
MAX_FOLDERS = 64


class EventFiles:
    """A job's event files, and those of its trackers."""

    def __init__(
        self,
        run: str,
        logs: LogFinder,
        *,
        since: float,
        list_file: Path | None = None,
        earlier_lists: Iterable[Path] = (),
    ) -> None:
        """`list_file` saves the files found, for a later supervisor that could not find them.

        `earlier_lists` are those of the run's earlier attempts, whose tracked runs it may resume.
        """
        self._run = run
        self._logs = logs
        self._files: dict[tuple[Path, LogFormat], list[Path]] = {}
        self._tracked: list[TrackedRun] = []
        self._in_doubt: list[TrackedRun] = []
        self._doubt = ""
        self._resumable = [each for path in earlier_lists for each in _resumable_runs_in(path)]
        self._reader = CombinedReader(run, TextOptions(parse=False), since=since)
        self._names: set[str] = set()
        self._list_file = list_file
        self._saved_json = self._restore()

    async def follow(self, bus: Bus, root: int) -> None:
        """Publish the points from `root` and its descendants, until cancelled. Never raises."""
        started_at = next_scan = time.monotonic()
        with self._reporting_errors(bus):
            while True:
                if (now := time.monotonic()) >= next_scan:
                    await self.scan(root)
                    cost_s = time.monotonic() - now
                    # Scan less often as the job ages, and for at most 0.2% of the time.
                    next_scan = now + max(
                        min((now - started_at) / 4, MAX_SCAN_INTERVAL_S), 500 * cost_s
                    )
                await self.read(bus)
                has_files = self._files or self._tracked or self._resumable
                await anyio.sleep(POLL_S if has_files else max(next_scan - now, POLL_S))

    async def poll(self, bus: Bus, *, scans: bool) -> None:
        """One round of `follow`, for a job whose processes are elsewhere. Never raises."""
        with self._reporting_errors(bus):
            if scans:
                await self.scan(None)
            await self.read(bus)

    async def finish(self, bus: Bus) -> None:
        """Publish the last points, including those of a job that ended before the first scan."""
        with self._reporting_errors(bus):
            with anyio.move_on_after(FINAL_SCAN_TIMEOUT_S):
                await self.scan(None)
            await self.read(bus)
            await bus.send(self._for_the_job(self._reader.close()))
            await self.read(bus)

    async def scan(self, root: int | None) -> None:
        """Search for new files. `root` is the job's PID, or None once it has ended."""
        found = await in_daemon_thread(lambda: self._logs.find(root, self._tracked))
        for path in found.files:
            self._add(path)
        self._tracked, self._in_doubt = found.tracked, found.in_doubt
        self._save()
        self._reader.set_parts(*await in_daemon_thread(self._parts_and_configs))

    async def read(self, bus: Bus) -> None:
        """Publish the points written since the last read."""
        await bus.send(self._for_the_job(self._reader.poll()))
        while not self._reader.caught_up:
            await bus.send(self._for_the_job(self._reader.poll()))
        self._report_runs_in_doubt(bus)

    def _report_runs_in_doubt(self, bus: Bus) -> None:
        """Report the tracked runs that were left out, unless the job seems to use no tracker."""
        doubts = [run for run in self._in_doubt if not run.is_a_config]
        message = _doubt_about(doubts) if doubts and (self._tracked or not self._files) else ""
        if message != self._doubt:
            self._doubt = message
            level: Level = "info" if message else "debug"
            message = message or "No tracked run is in doubt any more."
            bus.publish(Notice(run=self._run, key="tracked", message=message, level=level))

    def _add(self, path: Path) -> None:
        if (log_format := job_log_format(path.name)) is None:
            return
        # A tracker makes a folder at each start, and its files follow each other.
        starts = (key for key in self._files if key[1] is log_format and log_format.owns_its_folder)
        key = next(starts, (path.parent, log_format))
        if key in self._files or len(self._files) < MAX_FOLDERS:
            files = self._files.setdefault(key, [])
            if path not in files:
                files.append(path)

    def _parts_and_configs(self) -> tuple[list[tuple[Part, str]], list[Path]]:
        """What to read. Event files come first, since a tracker often only copies them. Blocks."""
        logs = [
            FoundLog(f, Log(path, tuple(files)), "") for (path, f), files in self._files.items()
        ]
        own = {each.log.path: each for each in logs if not each.format.owns_its_folder}
        renamings = renamings_in_a_job({path: each.log.files[0] for path, each in own.items()})
        parts = [(Part(own[path], renaming), ONLY_RUN) for path, renaming in renamings.items()]
        parts += [(Part(each), ONLY_RUN) for each in logs if each.format.owns_its_folder]
        configs = [config for path, each in own.items() for config in configs_of(each.log, path)]
        for run in dict.fromkeys([*self._tracked, *self._resumable]):
            with ignoring(OSError, UnreadableError):  # The next scan tries again.
                parts += [(Part(found), run.key) for found in logs_of(run)]
        configs += [Path(run.path) for run in self._tracked if run.is_a_config]
        return parts, list(dict.fromkeys(configs))

    def _restore(self) -> str:
        with ignoring(OSError, ValueError, KeyError, TypeError):
            saved_json = self._list_file.read_text() if self._list_file else ""
            found = json.loads(saved_json)
            self._logs.pids.update(found["pids"])
            for path in found["files"]:
                self._add(Path(path))
            self._tracked = [TrackedRun(*each) for each in found.get("tracked", ())]
            return saved_json
        return ""

    def _save(self) -> None:
        files = [str(path) for paths in self._files.values() for path in paths]
        found = {"files": files, "pids": self._logs.living_pids, "tracked": self._tracked}
        if self._list_file and (saved_json := json.dumps(found)) != self._saved_json:
            with ignoring(OSError):  # The next scan tries again.
                write_atomically(self._list_file, saved_json.encode())
                self._saved_json = saved_json

    def _for_the_job(self, events: list[Event]) -> list[Event]:
        """The events without a tracker's copies of the job's name, output and ending."""
        kept: list[Event] = []
        for event in events:
            match event:
                case Metric(source="file"):
                    kept += [*self._retractions_before(event), event]
                case Restarted(source="file"):
                    # A revived supervisor reads the files again, and would count it once more.
                    kept.append(Progress(run=self._run, step=None, source="file"))
                case RunDescribed():
                    kept.append(replace(event, name=None))
                case Retraction(source="file") | Progress(source="file") | Notice() | OutputSeen():
                    kept.append(event)
        return kept

    def _retractions_before(self, metric: Metric) -> list[Retraction]:
        """Retract each series before its first point, in case an earlier supervisor read it."""
        if self._names.issuperset(metric.values):
            return []
        new = metric.values.keys() - self._names
        self._names |= new
        return [
            Retraction(run=self._run, name=n, from_step=metric.step, source="file") for n in new
        ]

    @contextlib.contextmanager
    def _reporting_errors(self, bus: Bus) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # A reader's failure must not affect the job.
            message = f"The job's event files could not be read: {report(error)}"
            bus.publish(Notice(run=self._run, key="event-files", message=message))


def _resumable_runs_in(list_file: Path) -> list[TrackedRun]:
    with ignoring(OSError, ValueError, KeyError, TypeError):
        tracked = (TrackedRun(*each) for each in json.loads(list_file.read_text())["tracked"])
        return [run for run in tracked if not run.is_a_config]
    return []


def _doubt_about(runs: Sequence[TrackedRun]) -> str:
    place = shlex.quote(encodable(os.path.commonpath([run.path for run in runs])))
    return (
        f"Left out {plural(len(runs), 'tracked run')} that may be this job's or another's. "
        f"See `tuiwatch status {place}`."
    )
