"""A supervisor's alerts: it raises them, finds their cause, and acts on them."""

import time
from collections.abc import Awaitable, Callable, Collection, Sequence

import anyio
from anyio.abc import TaskGroup
from msgspec.structs import replace

from tuiwatch.core.control import Request
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import AlertCleared, AlertRaised, Event, JobStatus, Notice
from tuiwatch.core.faults import ignoring, report
from tuiwatch.core.observation import DEFAULT_SECONDS, Observation, Subject
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.settings import Thresholds
from tuiwatch.core.units import format_local
from tuiwatch.state import State, alerts
from tuiwatch.state.alerts.alert import ASK_WHY
from tuiwatch.state.diagnosis import FINDING_KEY, Finding, diagnose, subject_of

DIAGNOSED_KINDS = ("stalled", "underused")
LASTING_S = 3.0
"""An alert must be this old to stop the job, so that a step that recovers does not."""

Observer = Callable[[Subject], Awaitable[Observation]]


class Alerting:
    """One run's alerts. Those of `DIAGNOSED_KINDS` wait a few seconds, while a cause is sought."""

    def __init__(
        self,
        state: State,
        folder: RunFolder,
        thresholds: Thresholds,
        stop_on: Collection[str],
        observe: Observer,
    ) -> None:
        """An alert that is to stop the job is raised even if the settings turn it off."""
        self._state, self._run, self._control = state, folder.id, folder.control
        self._thresholds = replace(thresholds, off=thresholds.off - set(stop_on))
        self._stop_on = stop_on
        self._observe = observe
        self._findings: dict[str, Finding | None] = {}
        """The cause of each alert that is about to be raised, by kind. None if none was found."""
        self._is_diagnosing = False

    def changes(self, tasks: TaskGroup | None) -> Sequence[Event]:
        """The events that bring the run's alerts up to date. Causes are looked for in `tasks`."""
        try:
            changes = alerts.changes(
                self._state,
                time.time(),
                self._thresholds,
                self._run,
                must_step="stalled" in self._stop_on,
            )
        except Exception as error:  # Recording the job matters more than its alerts.
            if "alerts" in self._state.run(self._run).notices:
                return []
            message = f"Alerts may be missing, since their rules failed ({report(error)})."
            return [Notice(run=self._run, key="alerts", level="error", message=message)]
        findings, self._findings = self._findings, {}
        events: list[Event] = []
        for change in changes:
            if isinstance(change, AlertCleared):
                if not self._stopped_the_job(change):
                    events += [change, *self._kept_finding(change)]
            elif not isinstance(change, AlertRaised) or change.kind not in DIAGNOSED_KINDS:
                events.append(change)
            elif change.kind in findings or tasks is None:
                events.append(_with_finding(change, findings.get(change.kind)))
            elif not self._is_diagnosing:
                self._is_diagnosing = True
                tasks.start_soon(self._diagnose, change.kind)
        return events

    def stop_if_asked(self) -> None:
        """Stop a running job that has one of the alerts of `--stop-on`."""
        run = self._state.run(self._run)
        lasting = (a for a in run.alerts.values() if time.time() - (a.time or 0) >= LASTING_S)
        kind = next((alert.kind for alert in lasting if alert.kind in self._stop_on), None)
        if kind and run.status == "running" and not self._control.has_end_request():
            with ignoring(OSError):  # The run was deleted.
                self._control.send(Request(action="stop", by=kind))

    def with_stop_on_applied(self, status: JobStatus) -> JobStatus:
        """`status`, but cancelled if the job exited with 0 while it had an alert of `--stop-on`."""
        kinds = (kind for kind, _ in self._state.run(self._run).alerts if kind in self._stop_on)
        if status.status != "exited" or status.exit_code or not (kind := next(kinds, None)):
            return status
        detail = f"it ended with the alert {kind}"
        return replace(status, status="cancelled", stopped_by=kind, detail=detail)

    def _stopped_the_job(self, alert: AlertCleared) -> bool:
        """Whether this alert stopped the job. It then stays raised, unless a retry follows."""
        if alert.kind not in self._stop_on or self._state.run(self._run).status == "queued":
            return False
        return self._control.stopping_alert() == alert.kind

    async def _diagnose(self, kind: str) -> None:
        run, finding = self._state.run(self._run), None
        # Even with no finding, the wait lets the output of a link that was down catch up.
        earliest = anyio.current_time() + DEFAULT_SECONDS
        try:
            observation = await self._observe(subject_of(run, run.name, DEFAULT_SECONDS))
            finding = diagnose(observation, run, time.time(), is_stalled=kind == "stalled")
        except TuiwatchError:
            pass  # The job has ended or is out of reach. The alert is due all the same.
        except Exception as error:
            report(error)
        await anyio.sleep_until(earliest)
        self._findings[kind], self._is_diagnosing = finding, False

    def _kept_finding(self, cleared: AlertCleared) -> list[Notice]:
        """A notice that keeps a cleared alert's cause, for a user who looks only later."""
        raised = self._state.run(self._run).alerts.get((cleared.kind, cleared.subject))
        if raised is None or raised.kind not in DIAGNOSED_KINDS or ASK_WHY in raised.message:
            return []
        message = f"It was {raised.kind} at {format_local(raised.time)}: {raised.message}"
        key = f"{FINDING_KEY} {raised.kind}"
        return [Notice(run=self._run, key=key, level="info", message=message)]


def _with_finding(alert: AlertRaised, finding: Finding | None) -> AlertRaised:
    if finding is None:
        return alert
    message = alert.message.replace(ASK_WHY, " ".join([finding.summary, *finding.advice]))
    state = "stalled" if alert.kind == "stalled" else "slow"
    brief = f"{state}: {finding.brief}" if finding.brief else alert.brief
    return replace(alert, message=message, brief=brief)
