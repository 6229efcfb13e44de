"""Supervises one run: journals its events, raises its alerts, and runs its `--notify`."""

import contextlib
import logging
from collections.abc import Collection, Sequence

import anyio
from anyio.abc import TaskGroup

from tuiwatch.core.bus import Bus, Subscription
from tuiwatch.core.ending import reserve_ending, write_ending
from tuiwatch.core.errors import TuiwatchError, describe, leaves
from tuiwatch.core.events import AlertRaised, Event, JobStatus, Loading, Notice
from tuiwatch.core.faults import ignoring, report
from tuiwatch.core.journal import JournalReader, JournalWriter
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.settings import Thresholds
from tuiwatch.jobs.alerting import Alerting
from tuiwatch.jobs.job_spec import CannotResumeError, JobSpec
from tuiwatch.jobs.notify import notify_alert, notify_end
from tuiwatch.jobs.orphan import find_orphan
from tuiwatch.state import State

_log = logging.getLogger(__name__)

TICK_S, QUEUED_TICK_S = 1.0, 3.0
KEEP_POINTS = 1024
"""Alert rules need only a series' recent past, and a supervisor must stay small for weeks."""


async def supervise(
    bus: Bus,
    folder: RunFolder,
    spec: JobSpec,
    *,
    notify: str | None = None,
    thresholds: Thresholds | None = None,
    stop_on: Collection[str] = (),
    resume: bool = False,
) -> JobStatus:
    """Run the job of `spec` to its end. The caller holds the folder's owner lock.

    `bus` gets all of the run's events, those that its processes log included. The job may
    publish for other runs too, such as its trials: that is passed on, but not journalled here.
    """
    own = Bus()
    notifications = anyio.create_task_group()
    supervisor = _Supervisor(
        bus, folder, spec, notify, thresholds or Thresholds(), stop_on, notifications
    )
    with own.subscribe() as published, contextlib.closing(supervisor):
        async with notifications:
            if not resume:
                reserve_ending(folder)
            try:
                await supervisor.begin()
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(supervisor.record_all, published)
                    tasks.start_soon(supervisor.poll_and_alert, tasks)
                    status = await (spec.resume if resume else spec.run)(own, folder)
                    tasks.cancel_scope.cancel()
            except Exception as error:
                if (ending := _status_after_error(spec, own, folder, error)) is None:
                    raise
                status = ending
            finally:
                supervisor.record(published.take())
            status = await supervisor.finish(status)
    return status


def _status_after_error(
    spec: JobSpec, bus: Bus, folder: RunFolder, error: Exception
) -> JobStatus | None:
    """How the run ends. None if its job is still going: a viewer will resume supervising it."""
    cause = leaves(error)[0]
    if isinstance(cause, CannotResumeError):
        bus.publish(Notice(run=folder.id, key="resume", level="error", message=str(cause)))
    if _is_job_running(folder) or spec.is_running_by_itself():
        if not isinstance(cause, TuiwatchError):
            message = f"The job goes on, but its supervisor failed ({report(error)})."
            bus.publish(Notice(run=folder.id, key="supervisor", level="error", message=message))
        return None
    if isinstance(cause, TuiwatchError):
        return JobStatus(
            run=folder.id, status="exited", exit_code=cause.exit_code, detail=describe(cause)
        )
    return _status_after_internal_error(spec, bus, folder, error)


def _is_job_running(folder: RunFolder) -> bool:
    return folder.has_relay() or folder.remote_marker.exists() or find_orphan(folder) is not None


def _status_after_internal_error(
    spec: JobSpec, bus: Bus, folder: RunFolder, error: Exception
) -> JobStatus:
    """The job's recorded exit, or else `lost`: a bug in tuiwatch must not give it an exit code."""
    fault = f"its supervisor failed ({report(error)})"
    if ending := spec.recorded_ending(folder):
        message = f"Some of the job's metrics may be missing, since {fault}."
        bus.publish(Notice(run=folder.id, key="supervisor", level="error", message=message))
        return ending
    return JobStatus(run=folder.id, status="lost", detail=fault)


class _Supervisor:
    def __init__(
        self,
        bus: Bus,
        folder: RunFolder,
        spec: JobSpec,
        notify: str | None,
        thresholds: Thresholds,
        stop_on: Collection[str],
        notifications: TaskGroup,
    ) -> None:
        self._bus = bus
        self._folder = folder
        self._notify = notify
        self._notifications = notifications
        self._state = State(keep_points=KEEP_POINTS)
        self._alerting = Alerting(self._state, folder, thresholds, stop_on, spec.observe)
        self._writer = JournalWriter(folder)
        self._journal_reader = JournalReader(folder, ignore=[self._writer.path.name])
        self._last_status: JobStatus | None = None
        self._has_caught_up = False
        """Whether the output is read up to date. Until then, an alert may be an outdated one."""

    async def begin(self) -> None:
        if started := self._folder.started():
            self._state.apply([started])
            self._bus.publish(started)
        await self._read_other_writers()

    async def record_all(self, published: Subscription) -> None:
        async for batch in published:
            self.record(batch)
            self._has_caught_up |= any(isinstance(event, Loading) for event in batch)
            if any(isinstance(event, JobStatus) and event.last_attempt for event in batch):
                await self._read_other_writers()
                self.record(self._evaluate_alerts())  # Before the retry makes them past.
            await self._bus.send(())

    def record(self, events: Sequence[Event]) -> None:
        """Journal what belongs to this run, and pass everything on."""
        events = [e for e in events if not isinstance(e, JobStatus) or self._is_new_status(e)]
        run = self._folder.id
        own = [e for e in events if getattr(e, "run", None) == run and not isinstance(e, Loading)]
        self._state.apply(own)
        with ignoring(OSError):  # The writer keeps them, and tries again.
            self._writer.write(own)
        self._bus.publish(*events)

    async def poll_and_alert(self, tasks: TaskGroup) -> None:
        while True:
            is_queued = self._state.run(self._folder.id).status == "queued"
            await anyio.sleep(QUEUED_TICK_S if is_queued else TICK_S)
            await self._read_other_writers()
            self.record(self._evaluate_alerts(tasks))
            if self._has_caught_up:
                self._alerting.stop_if_asked()

    async def finish(self, status: JobStatus) -> JobStatus:
        await self._read_other_writers()
        # One write, so that whoever sees the end also sees the alerts that it raised.
        new_status = [status] if self._is_new_status(status) else []
        self._state.apply(new_status)
        alert_changes = self._evaluate_alerts()
        self._state.apply(alert_changes)
        if (final := self._alerting.with_stop_on_applied(status)) is not status:
            self._state.apply(new_status := [status := final])
        write_ending(self._folder, self._writer, [*new_status, *alert_changes])
        self._bus.publish(*new_status, *alert_changes)
        if self._notify:
            self._notifications.start_soon(self._run_notify_command, status)
        return status

    def close(self) -> None:
        self._writer.close()

    def _is_new_status(self, status: JobStatus) -> bool:
        """False for a status that the journal already has, as after resuming."""
        if status.run != self._folder.id:
            return True
        _log.debug("run %s is %s, exit code %s", status.run, status.status, status.exit_code)
        last, self._last_status = self._last_status, status
        return last is None or (last.status, last.time) != (status.status, status.time)

    async def _read_other_writers(self) -> None:
        target = None
        while target is None or not (
            self._journal_reader.caught_up or self._journal_reader.progress[0] > target
        ):
            events = self._journal_reader.poll()
            target = self._journal_reader.progress[1] if target is None else target
            self._state.apply(events)
            for event in events:
                if isinstance(event, JobStatus):
                    self._last_status = event
            await self._bus.send(events)

    def _evaluate_alerts(self, tasks: TaskGroup | None = None) -> Sequence[Event]:
        changes = self._alerting.changes(tasks)
        for change in changes:
            if self._notify and isinstance(change, AlertRaised):
                self._notifications.start_soon(self._run_notify_command, change)
        return changes

    async def _run_notify_command(self, event: AlertRaised | JobStatus) -> None:
        assert self._notify
        run = self._state.runs[self._folder.id]
        if (started := self._folder.started()) and started != run.started:  # It was renamed.
            self._state.apply([started])
        if isinstance(event, AlertRaised):
            problem = await notify_alert(self._notify, event, run)
        else:
            problem = await notify_end(self._notify, run)
        if problem:
            self.record([Notice(run=run.id, key="notify", message=problem)])
