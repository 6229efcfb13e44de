"""Publishes a job that tuiwatch did not start as a run, for as long as one viewer shows it."""

import functools
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from tuiwatch.core.bus import Bus
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import Event, JobStatus, Metric, OutputSeen, RunRewound, RunStarted
from tuiwatch.core.runs import default_name
from tuiwatch.core.tasks import ChangeNotifier, background_tasks
from tuiwatch.core.text import encodable
from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.devices.event_files import EventFiles
from tuiwatch.devices.job_logs import JobLogs
from tuiwatch.devices.outside.ending import TAIL_BYTES, ending_of
from tuiwatch.devices.outside.output import OutsideOutput
from tuiwatch.devices.outside.places import Places, find_places
from tuiwatch.devices.outside.process import OutsideJob
from tuiwatch.devices.processes import is_python
from tuiwatch.readers.files import LogFollower, TextOptions

if TYPE_CHECKING:
    from tuiwatch.readers.console import ConsoleReader

_MAX_BUFFERED_EVENTS = 1000
_KEPT_BYTES = 1 << 20
_FED_BYTES = 64 << 10
"""How much is parsed between two turns of the dashboard."""


def identity_of(job: OutsideJob) -> RunStarted:
    command = tuple(map(encodable, job.argv))
    return RunStarted(
        run=job.id,
        time=job.started_at,
        name=default_name(command),
        command=command,
        path=encodable(job.cwd),
    )


class JobPublisher:
    def __init__(
        self, job: OutsideJob, options: TextOptions | None, *, was_named: bool = False
    ) -> None:
        """Unless it `was_named`, it is held back until it has a metric or a reason to have none."""
        self.job = job
        self.is_listed = was_named
        self.caught_up = False
        self._options = options or TextOptions()
        self._held: list[Event] = []
        self._opening: list[Event] = [
            RunRewound(run=job.id),  # After an SSH reconnect, the job is read from the start.
            identity_of(job),
            JobStatus(run=job.id, time=job.started_at, status="running", pid=job.pid),
        ]
        self._places: Places | None = None
        self._tail, self._size = b"", 0
        self._has_ended = False
        self._changes = ChangeNotifier()

    async def publish(self, bus: Bus, *, follow: bool) -> None:
        job, own = self.job, Bus()
        logs = JobLogs([job.pid], since=job.started_at, cwd=job.cwd, argv=job.argv)
        files = EventFiles(job.id, logs, since=job.started_at)
        with own.subscribe() as batches:

            async def relay() -> None:
                async for batch in batches:
                    with anyio.CancelScope(shield=True):
                        await self._forward(bus, batch)

            await self._forward(bus, [])
            async with background_tasks(relay):
                await files.scan(job.pid)
                follow_files = functools.partial(files.follow, own, job.pid)
                async with background_tasks(*([follow_files] if follow else [])):
                    await self._read_output(own, follow=follow)
                await (files.finish(own) if follow else files.read(own))
            ended = [ending_of(job.id, self._tail[-TAIL_BYTES:])] if follow else []
            await self._forward(bus, [*batches.take(), *ended])

    async def output(self, *, follow: bool, tail_bytes: int | None) -> AsyncIterator[bytes]:
        """A tail comes from memory, since a pane cannot be read again once the job has ended."""
        is_kept = tail_bytes is not None and self._places is not None
        places = self._places if is_kept else None
        places = places or await in_daemon_thread(lambda: find_places(self.job))
        if not places.is_readable:
            raise TuiwatchError(places.problem or "The job has ended.")
        if not is_kept:
            with OutsideOutput(self.job.id, self.job, places) as output:
                async for chunk in output.chunks(follow=follow):
                    yield chunk.data
            return
        sent = max(self._size - (tail_bytes or 0), 0)
        while True:
            has_ended, unsent, sent = self._has_ended, self._size - sent, self._size
            if unsent:
                yield self._tail[-unsent:]
            if has_ended or not follow:
                return
            await self._changes.until(lambda sent=sent: self._size > sent or self._has_ended)  # type: ignore[misc]

    @functools.cached_property
    def _reader(self) -> "ConsoleReader":
        """Made on first use: its rules are slow to load, and many jobs have no readable output."""
        from tuiwatch.readers.console import ConsoleReader

        return ConsoleReader(
            self.job.id, patterns=self._options.patterns, parse=self._options.parse
        )

    async def _read_output(self, bus: Bus, *, follow: bool) -> None:
        job = self.job
        places = self._places = await in_daemon_thread(lambda: find_places(job))
        paths = [Path(file.path) for file in places.files]
        tables = LogFollower(job.id, [path for path in paths if path.suffix in (".csv", ".tsv")])
        # A desktop's own programs use the GPU too, and are no jobs.
        may_train = any(map(is_python, job.members()))
        with OutsideOutput(job.id, job, places) as output:
            notices = output.opening_notices()
            async for chunk in output.chunks(follow=follow):
                notices += chunk.notices
                self.is_listed |= may_train and bool(notices)
                await bus.send(notices)
                for at in range(0, len(chunk.data), _FED_BYTES):
                    await bus.send(self._reader.feed(chunk.data[at : at + _FED_BYTES], chunk.time))
                events = tables.poll()
                if chunk.data and chunk.time:
                    events.append(OutputSeen(run=job.id, time=chunk.time))
                while not tables.caught_up:
                    events += tables.poll()
                await bus.send(events)
                notices = []
                self._keep(chunk.data)
                self.caught_up |= not chunk.has_more
        held_back = self._reader.close(is_cut=not follow) if self._size else []
        await bus.send([*held_back, *tables.close()])
        self._has_ended = True
        self._changes.notify()

    def _keep(self, data: bytes) -> None:
        if data:
            self._tail, self._size = (self._tail + data)[-_KEPT_BYTES:], self._size + len(data)
            self._changes.notify()

    async def _forward(self, bus: Bus, events: list[Event]) -> None:
        self.is_listed |= any(type(event) is Metric for event in events)
        if self.is_listed:
            events, self._opening, self._held = self._opening + self._held + events, [], []
            await bus.send(events)
        else:
            self._held = (self._held + events)[-_MAX_BUFFERED_EVENTS:]
