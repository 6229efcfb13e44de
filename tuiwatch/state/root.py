"""`State`, the root of the state: every known run, host and alert."""

from collections import defaultdict, deque
from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter
from typing import cast

from tuiwatch.core.events import (
    AlertCleared,
    AlertRaised,
    AttemptStarted,
    CodeRecorded,
    Device,
    Event,
    HostEvent,
    Metric,
    Notice,
    RunDescribed,
    RunEvent,
    RunRemoved,
    RunRewound,
    RunStarted,
)
from tuiwatch.core.events.blocks import MetricBlock
from tuiwatch.state import occupancy
from tuiwatch.state.hosts import Host
from tuiwatch.state.labels import labels_of
from tuiwatch.state.runs import MAX_NOTICES, Run, keep_newest

AlertKey = tuple[str | None, str | None, str, str | None]
"""An alert's identity: its run, host, kind and subject."""
MAX_CLEARED = 100


def alert_key(alert: AlertRaised | AlertCleared) -> AlertKey:
    return alert.run, None if alert.run else alert.host, alert.kind, alert.subject


class State:
    """Everything that a view shows, built up by passing events to `apply`."""

    def __init__(self, local_host: str = "localhost", *, keep_points: int | None = None) -> None:
        """With `keep_points`, each series keeps only about that many points, plus a summary."""
        self.local_host = local_host
        self.runs: dict[str, Run] = {}
        self.hosts: dict[str, Host] = {}
        self.alerts: dict[AlertKey, AlertRaised] = {}
        """The active alerts of all runs and hosts."""
        self.cleared: deque[tuple[AlertRaised, AlertCleared]] = deque(maxlen=MAX_CLEARED)
        self.notices: dict[str, Notice] = {}
        """Notices that belong to no run."""
        self.headline_metric: str | None = None
        """The metric that the user chose as every run's headline."""
        self.working_folder = "/"
        """The folder that the paths in labels start from, if they are below it."""
        self._keep_points = keep_points
        self._unlisted: dict[str, Run] = {}
        self._labels: dict[str, str] = {}

    def apply(self, events: Iterable[Event]) -> None:
        """Update the state with events. Consecutive metrics are added in bulk, for speed."""
        for kind, same_type in groupby(events, type):
            if kind is Metric:
                metrics = cast(Iterable[Metric], same_type)
                for (run, _), block in groupby(metrics, attrgetter("run", "source")):
                    self.run(run).add_metrics(list(block))
            elif kind is MetricBlock:
                for each in cast(Iterable[MetricBlock], same_type):
                    self.run(each.run).add_block(each)
            else:
                for event in same_type:
                    self._apply(event)

    def run(self, run_id: str) -> Run:
        """The run with this id. An unknown run is created, with its id as its name."""
        if run_id not in self.runs:
            self.runs[run_id] = Run(run_id, self.local_host, self._keep_points)
        return self.runs[run_id]

    def full_name(self, run: Run) -> str:
        """`name`, or `host/name` for a run on another machine."""
        return run.name if run.host == self.local_host else f"{run.host}/{run.name}"

    def label(self, run: Run) -> str:
        """The full name, with the settings that tell the run from others: `train lr=3e-4`."""
        if run.id not in self._labels:
            by_name: defaultdict[str, list[Run]] = defaultdict(list)
            for each in (self._unlisted | self.runs | {run.id: run}).values():
                by_name[self.full_name(each)].append(each)
            for name, namesakes in by_name.items():
                self._labels |= labels_of(name, namesakes, self.working_folder)
        return self._labels[run.id]

    def label_among(self, unlisted: Iterable[Run]) -> None:
        """Make labels and `parent_of` know these runs too, which exist but are not to be shown."""
        self._unlisted, self._labels = {run.id: run for run in unlisted}, {}

    def parent_of(self, run: Run) -> Run | None:
        """A trial's sweep, whether or not that is shown."""
        if parent := run.parent:
            return self.runs.get(parent) or self._unlisted.get(parent)
        return None

    def children(self, run: Run) -> list[Run]:
        return [child for child in self.runs.values() if child.parent == run.id]

    def alerts_of(self, host: Host) -> list[AlertRaised]:
        """The active alerts about the host itself, not those of its runs."""
        return [a for a in self.alerts.values() if not a.run and a.host == host.name]

    def code_of(self, run: Run) -> CodeRecorded | None:
        """Where the run's repository stood. A trial of a function has its sweep's code."""
        parent = self.parent_of(run)
        return run.latest(CodeRecorded) or (parent.latest(CodeRecorded) if parent else None)

    def leaseholder(self, host: Host, device: Device) -> Run | None:
        """The newest unfinished run that leased the device or one of its MIG instances."""
        return next(reversed(self.leaseholders(host, device)), None)

    def leaseholders(self, host: Host, device: Device) -> list[Run]:
        """The unfinished runs that leased the device or one of its instances, oldest first."""
        ids = {device.id, *(instance.id for instance in device.instances)}
        # Asked for each device in each frame, so the quickest test comes first.
        leasing = [run for run in self.runs.values() if run.leased_devices]
        live = (run for run in leasing if run.host == host.name and not run.finished)
        holders = [run for run in live if not ids.isdisjoint(run.leased_devices)]
        return sorted(holders, key=lambda run: run.running_since or 0)

    def is_free(self, host: Host, device: Device) -> bool | None:
        """Whether the queue could give the device to a job. None if that is unknown."""
        if device.leased or device.held_for or self.leaseholder(host, device):
            return False
        return None if host.unreachable else occupancy.is_free(device)

    def placements(self) -> dict[str, dict[str, int | None]]:
        """Each run's devices, as `{run id: {device id: device index}}`.

        A sweep has the devices of its trials. A finished run keeps the devices that it used.
        """
        by_run: dict[str, dict[str, int | None]] = {}
        index: dict[tuple[str, str], int] = {}
        for host in self.hosts.values():
            for device in host.devices:
                index[host.name, device.id] = device.index
                for process in device.processes:
                    if process.run:
                        by_run.setdefault(process.run, {})[device.id] = device.index
        for run in self.runs.values():
            devices = by_run.setdefault(run.id, {})
            for id in run.leased_devices:
                devices[id] = index.get((run.host, id))
            if not devices or run.finished:
                for id, use in run.usage.devices.items():
                    devices[id] = use.index
        for run in self.runs.values():
            parent = self.runs.get(run.parent or "")
            if parent and (parent.finished or not run.finished):
                by_run[parent.id] |= by_run[run.id]
        return by_run

    def _drop_alerts(self, event: RunEvent) -> None:
        """Drop the run's alerts. If a new attempt ends them, they are kept among the cleared."""
        for key in [key for key, alert in self.alerts.items() if alert.run == event.run]:
            alert = self.alerts.pop(key)
            if isinstance(event, AttemptStarted):
                end = AlertCleared(time=event.time, run=alert.run, kind=alert.kind, subject=key[3])
                self.cleared.append((alert, end))

    def _apply(self, event: Event) -> None:
        if isinstance(event, RunStarted | RunDescribed | AttemptStarted | RunRemoved | RunRewound):
            self._labels = {}
        if isinstance(event, AttemptStarted | RunRemoved | RunRewound):
            self._drop_alerts(event)
        match event:
            case RunRemoved() | RunRewound():
                run = self.runs.pop(event.run, None)
                if run and isinstance(event, RunRewound):
                    self.runs[run.id] = run.reset()
            case Notice(run=""):
                keep_newest(self.notices, event.key or event.message, event, MAX_NOTICES)
            case RunEvent():
                self.run(event.run).apply(event)
            case HostEvent():
                if event.host not in self.hosts:
                    self.hosts[event.host] = Host(event.host)
                self.hosts[event.host].apply(event)
            case AlertRaised():
                self.alerts[alert_key(event)] = event
                if event.run:
                    self.run(event.run).alerts[event.kind, event.subject] = event
                    self.run(event.run).revision += 1
            case AlertCleared():
                if raised := self.alerts.pop(alert_key(event), None):
                    self.cleared.append((raised, event))
                if run := self.runs.get(event.run or ""):
                    run.alerts.pop((event.kind, event.subject), None)
                    run.revision += 1
