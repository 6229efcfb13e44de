"""Alert rules: pure functions of the state and a given time."""

from collections.abc import Iterator

from tuiwatch.core.events import AlertCleared, AlertRaised, Event, JobStatus
from tuiwatch.core.settings import Thresholds
from tuiwatch.state.alerts import hardware, training
from tuiwatch.state.alerts.verdict import Verdict
from tuiwatch.state.runs import Run
from tuiwatch.state.series import Series
from tuiwatch.state.world import AlertKey, State

_USUAL_CAUSE_OF_LOSS = "its machine went down, or it was killed along with what watched it"


def changes(
    state: State, now: float, limits: Thresholds, supervising: str | None = None
) -> list[Event]:
    """The alerts to raise and to clear, so that the state's are those that hold.

    A supervisor judges its own run. A viewer judges hosts, runs with no supervisor, and `lost`.
    """
    wanted = {
        key: verdict
        for key, verdict in _verdicts(state, now, limits, supervising)
        if verdict.kind not in limits.off
    }
    events: list[Event] = [
        AlertCleared(time=now, run=alert.run, host=alert.host, kind=key[2], subject=key[3])
        for key, alert in state.alerts.items()
        if key not in wanted and _is_evaluated_here(state, alert, supervising)
    ]
    for (run, host, kind, subject), verdict in wanted.items():
        if (run, host, kind, subject) not in state.alerts:
            events.append(
                AlertRaised(
                    time=verdict.time or _undated_time(state, run, now),
                    kind=kind,
                    message=verdict.message,
                    brief=verdict.brief,
                    run=run,
                    host=host,
                    subject=subject,
                )
            )
    return events


def _undated_time(state: State, run_id: str | None, now: float) -> float | None:
    """The time of a verdict that has none of its own. An old log's trouble is not of today."""
    run = state.runs.get(run_id or "")
    if run is None or run.is_being_written or (run.has_job and not run.finished):
        return now
    return run.job.time if run.job else None


def _lost(job: JobStatus) -> Verdict:
    cause = (job.detail or _USUAL_CAUSE_OF_LOSS).rstrip(".")
    message = f"The job stopped without an exit code: {cause}. Its output up to then is kept."
    return Verdict("lost", "lost", message)


def is_news(state: State, alert: AlertRaised, since: float) -> bool:
    """Whether the alert tells of something after `since`. A replay is worth no bell."""
    run = state.runs.get(alert.run or "")
    if run and not run.supervised and not (run.status == "running" or run.is_being_written):
        return bool(run.job and (run.job.time or 0) >= since)
    return (alert.time or 0) >= since


def _is_evaluated_here(state: State, alert: AlertRaised, supervising: str | None) -> bool:
    if supervising:
        return alert.run == supervising
    run = state.runs.get(alert.run or "")
    if run is None:
        return True
    return alert.kind == "lost" or not (run.supervised or run.loading)


def _verdicts(
    state: State, now: float, limits: Thresholds, supervising: str | None
) -> Iterator[tuple[AlertKey, Verdict]]:
    for run in [state.run(supervising)] if supervising else state.runs.values():
        if run.job and run.status == "lost" and not supervising:
            yield (run.id, None, "lost", None), _lost(run.job)
        if supervising or not (run.supervised or run.loading):
            for verdict in _of_run(state, run, now, limits):
                yield (run.id, None, verdict.kind, verdict.subject), verdict
    if supervising:
        return
    tended = [run for run in state.runs.values() if run.supervised and run.status == "running"]
    for host in state.hosts.values():
        # A supervisor speaks for its job's devices, so that --notify hears of them.
        taken = {d.id for run in tended if run.host == host.name for d in run.usage.current}
        disk_is_tended = any(run.host == host.name for run in tended)
        for verdict in hardware.of_host(host, taken, limits, disk=not disk_is_tended):
            yield (None, host.name, verdict.kind, verdict.subject), verdict
    yield from _underused_unsupervised(state, now, limits)


def _of_run(state: State, run: Run, now: float, limits: Thresholds) -> Iterator[Verdict]:
    yield from training.non_finite(run)
    yield from training.failure(run, now)
    if run.status == "running":
        host = state.hosts.get(run.host)
        if not (run.cut_off or (host and host.unreachable)):
            yield from training.stalled(run, now, limits)
        yield from hardware.of_run(run, now, limits)


def _underused_unsupervised(
    state: State, now: float, limits: Thresholds
) -> Iterator[tuple[AlertKey, Verdict]]:
    """Nobody keeps their devices' readings, so the host's recent ones stand in."""
    for host in state.hosts.values():
        histories: dict[str, dict[str, Series]] = {}
        for device in host.devices:
            history = host.history.get((device.id, "utilization_percent"))
            for run in {process.run for process in device.processes} if history else ():
                if history and run in state.runs and not state.runs[run].supervised:
                    histories.setdefault(run, {})[device.id] = history
        for run, by_device in histories.items():
            for verdict in hardware.underused(state.runs[run], by_device, now, limits):
                yield (run, None, verdict.kind, verdict.subject), verdict
