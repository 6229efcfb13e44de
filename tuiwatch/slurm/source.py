"""Slurm as a viewer's source. It writes the jobs' run folders, which `RunsSource` then reads."""

import functools
import math
import time
from collections.abc import AsyncIterator, Collection
from typing import TYPE_CHECKING

import anyio
from anyio.abc import TaskGroup

from tuiwatch.core.bus import Bus
from tuiwatch.core.control import GAUGES_REQUEST_S, Request
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import Notice
from tuiwatch.core.faults import ignoring, report
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.source import Source
from tuiwatch.core.tasks import background_tasks
from tuiwatch.core.threads import DaemonWorker, in_daemon_thread
from tuiwatch.jobs.source import RunsSource
from tuiwatch.slurm import commands
from tuiwatch.slurm.cluster import cluster_folder
from tuiwatch.slurm.job import Job
from tuiwatch.slurm.other_jobs import OtherJobs
from tuiwatch.slurm.query_scheduler import QueryScheduler
from tuiwatch.slurm.records import Records, read_job

if TYPE_CHECKING:
    from tuiwatch.slurm.recorder import JobRecorder

POLL_S = 2.0
OTHER_VIEWER_S = 2 * POLL_S
"""How long a command waits for the viewer that holds a run to journal Slurm's latest answer."""
WATCHED_S = 5 * GAUGES_REQUEST_S
"""Gauges are read for this long after each request for them."""
ASK_SOONER_S = 60.0
"""Slurm is asked sooner for at most this long, after a sign that a job has changed."""
_FORCE_HINT = "`tuiwatch rm --force` deletes its run all the same."


class SlurmSource(Source):
    """The user's jobs; with `only`, just those runs and their tasks."""

    stage = -1

    def __init__(self, only: Collection[str] | None = None) -> None:
        self._only = only
        self._cluster = cluster_folder()
        self._scheduler = QueryScheduler(self._cluster)
        self._worker = DaemonWorker("slurm")
        self._other_jobs = OtherJobs(self._cluster)
        self._recorders: dict[str, JobRecorder] = {}
        self._changed_at: dict[str, float] = {}
        """When each run's files first showed a change that Slurm has not reported yet."""
        self._notices: dict[str, str | None] = {}
        self._following: tuple[Bus, TaskGroup] | None = None
        self._gauges: dict[tuple[str, int], anyio.CancelScope] = {}

    def owns(self, run: str) -> bool:
        started = RunFolder.of(run).started()
        return started is not None and started.slurm_job is not None

    async def publish(self, bus: Bus, *, follow: bool) -> None:
        try:
            await self._worker.run(self._scheduler.ask_if_due)
            await self._worker.run(self._scheduler.wait_briefly)
            await self._catch_up(bus)
            self.caught_up = True
            async with anyio.create_task_group() as tasks:
                self._following = bus, tasks
                while follow:
                    await anyio.sleep(POLL_S)
                    await self._update(bus)
        finally:
            self._following = None
            await self._release(list(self._recorders))

    async def is_live(self, run: str) -> bool:
        folder = RunFolder.of(run)
        if self._following is None and folder.remote_marker.exists():
            try:
                await self._update(Bus())
            finally:
                await self._release(list(self._recorders))
            await anyio.sleep(POLL_S / 4 if self._changed_at else 0)  # Its caller asks in a loop.
        return folder.remote_marker.exists()

    async def request(self, run: str, request: Request) -> None:
        job = read_job(RunFolder.of(run))
        if request.action == "gauges":
            return self._watch_gauges(run, job)
        if not request.ends:
            raise TuiwatchError("A Slurm job can only be stopped.")
        if job is None or Records(self._cluster).runs.get(job.key) != run:
            raise TuiwatchError(
                "That job has ended, or belongs to another cluster.", hint=_FORCE_HINT
            )
        try:
            await in_daemon_thread(lambda: commands.cancel(job.key))
        except commands.SlurmError as error:
            hint = "If the controller was only slow, it may still do so."
            raise TuiwatchError(f"scancel {job.key} failed: {error}.", hint=hint) from error
        with ignoring(OSError):  # It tells every viewer to ask Slurm sooner.
            RunFolder.of(run).control.send(request)
        return None

    async def output(
        self, run: str, *, follow: bool, tail_bytes: int | None
    ) -> AsyncIterator[bytes]:
        copy = SlurmSource([run])
        await copy.publish(Bus(), follow=False)
        keep = functools.partial(copy.publish, Bus(), follow=True)
        async with background_tasks(*([keep] if follow and self._following is None else [])):
            async for data in RunsSource([run]).output(run, follow=follow, tail_bytes=tail_bytes):
                yield data

    async def _catch_up(self, bus: Bus) -> None:
        deadline = anyio.current_time() + OTHER_VIEWER_S
        held_by_others = await self._update(bus)
        if self._changed_at:  # The files are ahead of the last answer.
            await self._worker.run(self._scheduler.wait_briefly)
            held_by_others = await self._update(bus)
        if not held_by_others:
            return
        from tuiwatch.slurm.recorder import is_journalled

        while not all(map(is_journalled, held_by_others)) and anyio.current_time() < deadline:
            await anyio.sleep(POLL_S / 10)
            held_by_others = await self._update(bus)

    async def _update(self, bus: Bus) -> list[RunFolder]:
        """Bring the unfinished runs up to date. Returns those that other viewers record."""
        held_by_others = []
        unfinished = await self._worker.run(self._unfinished_runs)
        for folder in unfinished:
            try:
                if not await self._update_run(folder):
                    held_by_others.append(folder)
            except Exception as error:  # One job's trouble must not hide the others.
                await self._release([folder.id])
                if not folder.is_deleted():
                    self._notify(bus, folder.id, f"Its run is not up to date: {report(error)}.")
        unfinished_ids = {folder.id for folder in unfinished if folder.remote_marker.exists()}
        await self._release(self._recorders.keys() - unfinished_ids)
        self._changed_at = {
            run: at for run, at in self._changed_at.items() if run in unfinished_ids
        }
        sooner = any(time.monotonic() - at < ASK_SOONER_S for at in self._changed_at.values())
        await self._worker.run(lambda: self._scheduler.ask_if_due(sooner=sooner))
        problem = self._scheduler.problem()
        self._notify(bus, "", problem and f"Slurm's jobs are shown as they last were: {problem}.")
        return held_by_others

    async def _update_run(self, folder: RunFolder) -> bool:
        """Bring the run's journal up to date. False if another viewer records the run."""
        from tuiwatch.slurm.recorder import JobRecorder  # It loads the log readers.

        take_over = functools.partial(JobRecorder.take_over, folder, self._other_jobs)
        recorder = self._recorders.get(folder.id) or await self._worker.run(take_over)
        if recorder is None:
            return False
        self._recorders[folder.id] = recorder
        await recorder.update(self._worker)
        if recorder.has_changed_since_query or _was_just_stopped(folder):
            self._changed_at.setdefault(folder.id, time.monotonic())
        else:
            self._changed_at.pop(folder.id, None)
        return True

    def _unfinished_runs(self) -> list[RunFolder]:
        """Oldest first, since a job may append to an earlier one's file. Arrays end last."""
        runs = Records(self._cluster).runs
        named = {key for key, run in runs.items() if self._only is None or run in self._only}
        wanted = {key for key in runs if key in named or key.partition("_")[0] in named}
        wanted |= self._other_jobs.sharing_with(wanted) & runs.keys()
        started = {job.key: job.started_at or math.inf for job in self._other_jobs.jobs()}
        folders = (
            RunFolder.of(runs[k]) for k in sorted(wanted, key=lambda k: started.get(k, math.inf))
        )
        return [folder for folder in folders if folder.remote_marker.exists()]

    async def _release(self, runs: Collection[str]) -> None:
        """Close the runs' recorders after the worker's writes. A hung disk is not waited for."""
        recorders = [self._recorders.pop(run) for run in runs]
        closings = [self._worker.submit(recorder.close) for recorder in recorders]
        with anyio.move_on_after(1, shield=True):
            while not all(closing.done() for closing in closings):
                await anyio.sleep(0.005)

    def _notify(self, bus: Bus, run: str, message: str | None) -> None:
        if message != self._notices.get(run):
            self._notices[run] = message
            text = message or "Slurm answers again."
            bus.publish(
                Notice(run=run, key="slurm", message=text, level="warn" if message else "info")
            )

    def _watch_gauges(self, run: str, job: Job | None) -> None:
        """Show the job's gauges for `WATCHED_S` more. A step that failed is not tried again."""
        if not (self._following and job and job.state == "RUNNING" and job.gpus and job.nodes):
            return
        from tuiwatch.slurm.gauges import show_gauges

        (bus, tasks), attempt = self._following, (run, job.restarts)

        async def show() -> None:
            with self._gauges[attempt]:
                await show_gauges(bus, RunFolder.of(run), job)
                await anyio.sleep_forever()
            del self._gauges[attempt]

        if attempt not in self._gauges:
            self._gauges[attempt] = anyio.CancelScope()
            tasks.start_soon(show)
        self._gauges[attempt].deadline = anyio.current_time() + WATCHED_S


def _was_just_stopped(folder: RunFolder) -> bool:
    with ignoring(OSError):
        return time.time() - folder.control.path.stat().st_mtime < ASK_SOONER_S
    return False
