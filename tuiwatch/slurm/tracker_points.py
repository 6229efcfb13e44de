"""Reads the files of one attempt's trackers, and gives the events that its journal lacks."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from tuiwatch.core.bus import Bus
from tuiwatch.core.events import Event, Metric, Progress, Retraction
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.tasks import background_tasks
from tuiwatch.devices.event_files import EventFiles
from tuiwatch.jobs.attempt_files import EVENT_FILES_LIST
from tuiwatch.slurm.job import Job
from tuiwatch.slurm.trackers import SlurmLogs

SHORTEST_SCAN_INTERVAL_S, LONGEST_SCAN_INTERVAL_S = 5.0, 300.0
"""New files are looked for at intervals of a tenth of the job's age, within these."""


class TrackerPoints:
    def __init__(
        self,
        folder: RunFolder,
        job: Job,
        others: Callable[[], Sequence[Job]],
        journalled: dict[str, int],
    ) -> None:
        """`journalled` has the count of each series' points, and is kept up to date."""
        self._logs = SlurmLogs(job, folder.output, others)
        self._files = EventFiles(
            folder.id,
            self._logs,
            since=job.started_at or 0,
            list_file=folder.path / EVENT_FILES_LIST,
            earlier_lists=[each.path / EVENT_FILES_LIST for each in folder.earlier_attempts()],
        )
        self._unjournalled = _Unjournalled(journalled)
        self._next_scan_at = 0.0

    @property
    def awaits_slurm(self) -> bool:
        """Whether only Slurm's next answer can tell whose one of the files is."""
        return self._logs.undecided_since is not None

    async def read(
        self, job: Job, journal: Callable[[list[Event]], None], *, is_last: bool
    ) -> None:
        """Pass each batch of new events to `journal`."""
        if job.has_started:
            self._logs.job = job
        scans, bus = self._take_scan_if_due(job), Bus()

        def journal_new(events: Sequence[Event]) -> None:
            if new := list(self._unjournalled.of(events)):
                journal(new)

        async def journal_all() -> None:
            async for batch in batches:
                journal_new(batch)

        with bus.subscribe() as batches:
            async with background_tasks(journal_all):
                await (self._files.finish(bus) if is_last else self._files.poll(bus, scans=scans))
            journal_new(batches.take())

    def _take_scan_if_due(self, job: Job) -> bool:
        """Whether to look for new files now. If so, the next scan is scheduled."""
        now, undecided_since = time.time(), self._logs.undecided_since
        is_answered = undecided_since is not None and job.listed_at > undecided_since
        if now < self._next_scan_at and not is_answered:
            return False
        interval_s = max((now - (job.started_at or now)) / 10, SHORTEST_SCAN_INTERVAL_S)
        self._next_scan_at = now + min(interval_s, LONGEST_SCAN_INTERVAL_S)
        return True


class _Unjournalled:
    """Each viewer reads the trackers' files from their start. This passes on only what is new."""

    def __init__(self, journalled: dict[str, int]) -> None:
        self._journalled = journalled
        self._to_skip = Counter(journalled)

    def of(self, events: Sequence[Event]) -> Iterator[Event]:
        for event in events:
            if isinstance(event, Metric):
                new = {name: value for name, value in event.values.items() if self._is_new(name)}
                if new:
                    yield event if len(new) == len(event.values) else replace(event, values=new)
            elif not (isinstance(event, Retraction | Progress) and self._is_still_skipping(event)):
                yield event

    def _is_new(self, name: str) -> bool:
        if self._to_skip[name]:
            self._to_skip[name] -= 1
            return False
        self._journalled[name] = self._journalled.get(name, 0) + 1
        return True

    def _is_still_skipping(self, event: Retraction | Progress) -> bool:
        name = event.name if isinstance(event, Retraction) else None
        return bool(self._to_skip[name] if name else self._to_skip.total())
