"""Alert rules: pure functions of the state and a given time."""

import weakref
from collections.abc import Iterator
from typing import NamedTuple

from tuiwatch.core.events import AlertCleared, AlertRaised, Event, JobStatus
from tuiwatch.core.settings import Thresholds
from tuiwatch.state.alerts import divergence, hardware, slurm, stall, training
from tuiwatch.state.alerts.alert import Alert
from tuiwatch.state.root import AlertKey, State
from tuiwatch.state.runs import Run
from tuiwatch.state.series import Series

_USUAL_CAUSE_OF_LOSS = "its machine went down, or it was killed along with what watched it"


class _KnownAlerts(NamedTuple):
    """The alerts that follow from a run's events, whatever the time."""

    revision: int
    supervising: str | None
    alerts: tuple[Alert, ...]
    is_running: bool


_known_alerts: "weakref.WeakKeyDictionary[Run, _KnownAlerts]" = weakref.WeakKeyDictionary()
"""A viewer asks each second, and may show thousands of runs, or a run with thousands of series."""


def changes(
    state: State,
    now: float,
    limits: Thresholds,
    supervising: str | None = None,
    *,
    must_step: bool = False,
) -> list[Event]:
    """The events that bring the state's alerts up to date: `AlertRaised` and `AlertCleared`.

    A supervisor passes its run's id as `supervising`, and evaluates only that run. A viewer
    evaluates hosts, runs that have no supervisor, and whether any job is lost. `must_step` says
    that the supervised job is known to train, even before its first step.
    """
    active = {
        key: alert
        for key, alert in _evaluate(state, now, limits, supervising, must_step)
        if alert.kind not in limits.off
    }
    events: list[Event] = [
        AlertCleared(time=now, run=alert.run, host=alert.host, kind=key[2], subject=key[3])
        for key, alert in state.alerts.items()
        if key not in active and _is_evaluated_here(state, alert, supervising)
    ]
    for (run, host, kind, subject), alert in active.items():
        if (run, host, kind, subject) not in state.alerts:
            events.append(
                AlertRaised(
                    time=alert.time or _default_time(state, run, now),
                    kind=kind,
                    message=alert.message,
                    brief=alert.brief,
                    run=run,
                    host=host,
                    subject=subject,
                )
            )
    return events


def _default_time(state: State, run_id: str | None, now: float) -> float | None:
    """The time for an alert whose rule gave none: now, unless the run is no longer active."""
    run = state.runs.get(run_id or "")
    if run is None or run.is_being_written or (run.has_job and not run.finished):
        return now
    return run.job.time if run.job else None


def _lost_alert(job: JobStatus) -> Alert:
    cause = (job.detail or _USUAL_CAUSE_OF_LOSS).rstrip(".")
    message = f"The job stopped without an exit code: {cause}. Its output up to then is kept."
    return Alert("lost", "lost", message)


def happened_since(state: State, alert: AlertRaised, since: float) -> bool:
    """Whether the alert's cause came after `since`. Alerts of replayed runs should not notify."""
    run = state.runs.get(alert.run or "")
    if run and not run.supervised and not (run.status == "running" or run.is_being_written):
        return bool(run.job and (run.job.time or 0) >= since)
    return (alert.time or 0) >= since


def _is_evaluated_here(state: State, alert: AlertRaised, supervising: str | None) -> bool:
    """Whether this process evaluates the alert's rule, and so may clear the alert."""
    if supervising:
        return alert.run == supervising
    run = state.runs.get(alert.run or "")
    if run is None:
        return True
    return alert.kind == "lost" or _is_responsible(None, run)


def _evaluate(
    state: State, now: float, limits: Thresholds, supervising: str | None, must_step: bool
) -> Iterator[tuple[AlertKey, Alert]]:
    running = []
    for run in [state.run(supervising)] if supervising else state.runs.values():
        known = _known_alerts.get(run)
        if known is None or known[:2] != (run.revision, supervising):
            alerts = tuple(_alerts_from_events(run, now, supervising))
            known = _KnownAlerts(run.revision, supervising, alerts, run.status == "running")
            _known_alerts[run] = known
        for alert in known.alerts:
            yield (run.id, None, alert.kind, alert.subject), alert
        if known.is_running:
            running.append(run)
    for run in running:
        if _is_responsible(supervising, run):
            for alert in _alerts_from_time(state, run, now, limits, must_step):
                yield (run.id, None, alert.kind, alert.subject), alert
    if not supervising:
        yield from _of_hosts(state, [run for run in running if run.supervised], limits)
        yield from _underused_unsupervised(state, now, limits)


def _of_hosts(
    state: State, supervised: list[Run], limits: Thresholds
) -> Iterator[tuple[AlertKey, Alert]]:
    """A supervisor raises the alerts for its own job's devices and disk, so that --notify runs."""
    for host in state.hosts.values():
        supervised_devices = {
            d.id for run in supervised if run.host == host.name for d in run.usage.current
        }
        disk_is_supervised = any(run.host == host.name for run in supervised)
        for alert in hardware.of_host(
            host, supervised_devices, limits, disk=not disk_is_supervised
        ):
            yield (None, host.name, alert.kind, alert.subject), alert


def _is_responsible(supervising: str | None, run: Run) -> bool:
    """Whether this process applies the rules to the run. A viewer waits until it is read."""
    return bool(supervising) or not (run.supervised or run.loading)


def _alerts_from_events(run: Run, now: float, supervising: str | None) -> Iterator[Alert]:
    """The alerts that change only with an event. `now` matters only to a job that is running."""
    if run.job and run.status == "lost" and not supervising:
        yield _lost_alert(run.job)
    if not _is_responsible(supervising, run):
        return
    yield from training.non_finite(run)
    if ended_by_slurm := slurm.ending(run):
        yield ended_by_slurm
    elif run.status != "running":
        yield from training.failure(run, now)
    yield from divergence.diverged(run)


def _alerts_from_time(
    state: State, run: Run, now: float, limits: Thresholds, must_step: bool
) -> Iterator[Alert]:
    """The alerts of a running job that may come with no further event."""
    yield from training.failure(run, now)
    host = state.hosts.get(run.host)
    if not (run.cut_off or (host and host.unreachable)):
        yield from stall.stalled(run, now, limits, must_step=must_step)
    yield from slurm.time_limit(run)
    yield from hardware.of_run(run, now, limits)


def _underused_unsupervised(
    state: State, now: float, limits: Thresholds
) -> Iterator[tuple[AlertKey, Alert]]:
    """`underused` alerts for runs with no supervisor, based on their host's recent readings."""
    for host in state.hosts.values():
        histories: dict[str, dict[str, Series]] = {}
        for device in host.devices:
            history = host.history.get((device.id, "utilization_percent"))
            for run in {process.run for process in device.processes} if history else ():
                if history and run in state.runs and not state.runs[run].supervised:
                    histories.setdefault(run, {})[device.id] = history
        for run, by_device in histories.items():
            for alert in hardware.underused(state.runs[run], by_device, now, limits):
                yield (run, None, alert.kind, alert.subject), alert
