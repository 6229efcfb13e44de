"""One run."""

import functools
import operator
from collections import deque
from collections.abc import Sequence
from typing import Any, Self, TypeVar

from msgspec.structs import FieldInfo, fields, replace

from tuiwatch.core import events
from tuiwatch.core.events import (
    AlertRaised,
    EvaluationMark,
    Event,
    FailureSeen,
    JobStatus,
    Metric,
    Notice,
    PhaseMark,
    RunEvent,
    RunStarted,
)
from tuiwatch.core.events.base import RentalStatus
from tuiwatch.core.events.metrics import Origin
from tuiwatch.core.events.runs import FINISHED, Status
from tuiwatch.state.curves import Curves
from tuiwatch.state.progress import Stage, Steps
from tuiwatch.state.series import Series
from tuiwatch.state.usage import Usage

E = TypeVar("E", bound=RunEvent)

MAX_NOTICES = 50
MAX_TRANSFERS = 50
LARGEST_COUNT = 2**63
_PACE_SAMPLES = 32


class Run:
    def __init__(self, run_id: str, host: str, keep_points: int | None = None) -> None:
        self.id = run_id
        self.name = run_id
        self.kind = "train"
        self.host = host
        self.config: dict[str, Any] = {}
        self.headline_metric: str | None = None
        self.evaluation_metrics: set[str] = set()
        self.started: RunStarted | None = None
        self.job: JobStatus | None = None
        self.running_since: float | None = None
        self.leased_devices: tuple[str, ...] = ()
        """The ids of the devices that the queue last gave it."""
        self.heard_at: float | None = None
        """The time of the last metric, mark, item or output."""
        self.longest_silence_s = 0.0
        """The longest that it has gone without those, and then carried on."""
        self.curves = Curves(keep_points)
        self.named_phase: PhaseMark | None = None
        self.evaluation: EvaluationMark | None = None
        self.stages: dict[str, Stage] = {}
        self.transfers: dict[object, events.UploadProgress | events.JudgingProgress] = {}
        self.usage = Usage()
        self.rental: RentalStatus | None = None
        self.failures: deque[FailureSeen] = deque(maxlen=20)
        """Those that no step has come after."""
        self.notices: dict[str, Notice] = {}
        self.alerts: dict[tuple[str, str | None], AlertRaised] = {}
        """Those that hold now, by kind and subject."""
        self.revision = 0
        """Rises with every event, so that a view can tell that nothing has changed."""
        # A bar's count is ahead of a file that is flushed every two minutes.
        self._steps: dict[Origin, Steps] = {"log": Steps(), "console": Steps(), "file": Steps()}
        self._latest: dict[type[Event], Any] = {}

    def rewound(self) -> Self:
        """Forget all but its identity. It stays the same object, since views hold on to it."""
        started = self.started
        vars(self).update(vars(Run(self.id, self.host, self.curves.keep_points)))
        if started:
            self.apply(started)
        return self

    @property
    def parent(self) -> str | None:
        return self.started.parent if self.started else None

    @property
    def supervised(self) -> bool:
        return self.started is not None and self.started.supervised

    @property
    def status(self) -> Status:
        return self.job.status if self.job else "unknown"

    @property
    def finished(self) -> bool:
        return self.status in FINISHED

    @property
    def failed(self) -> bool:
        """Whether it ended by itself, and badly. A trial can fail with exit code 0."""
        trial = self.latest(events.TrialStatus)
        is_failed_trial = trial is not None and trial.state == "failed"
        return self.status == "exited" and (bool(self.exit_code) or is_failed_trial)

    @property
    def has_job(self) -> bool:
        """False for a run that is only read from its logs."""
        return self.job is not None or self.supervised

    @property
    def queued_at(self) -> float | None:
        """When the job was submitted, whether or not it then had to wait."""
        return self.started.time if self.started and self.has_job else None

    @property
    def ended_at(self) -> float | None:
        """None for a lost job too, since nobody saw it end."""
        return self.job.time if self.job and self.status in ("exited", "cancelled") else None

    @property
    def waiting_for(self) -> str | None:
        """Why it is queued: `needs 2 GPUs; GPU 0 is held by sft`."""
        if self.job is None or self.status != "queued":
            return None
        need = (self.job.detail or "its turn").replace("waiting for", "needs", 1)
        return f"{need}; {self.job.blocked_by}" if self.job.blocked_by else need

    @property
    def loading(self) -> events.Loading | None:
        """Set while its log is only partly read."""
        loading = self.latest(events.Loading)
        return loading if loading and loading.read_bytes < loading.total_bytes else None

    @property
    def is_wholly_read(self) -> bool:
        """False while its journal, or the output of a job that has ended, is still being read."""
        return not (self.loading or (self.job and self.job.provisional))

    @property
    def is_over(self) -> bool:
        """Whether its job has ended, and nothing more is to come after that."""
        is_settled = self.rental is None or self.rental.is_settled
        return self.finished and self.is_wholly_read and is_settled

    @property
    def is_being_written(self) -> bool:
        """Whether its log has been seen to grow, though nothing is known of its job."""
        return self.job is None and self.latest(events.OutputSeen) is not None

    @property
    def cut_off(self) -> bool:
        """Whether the link to the machine that it runs on is down."""
        link = self.latest(events.RunLink)
        return link is not None and link.problem is not None and not self.finished

    @property
    def exit_code(self) -> int | None:
        return self.job.exit_code if self.job else None

    @property
    def series(self) -> dict[str, Series]:
        return self.curves.shown

    @property
    def steps(self) -> Steps:
        """Progress by the best source: the first that has a total, else the first with a step."""
        told = [steps for steps in self._steps.values() if steps.step is not None or steps.total]
        return next((steps for steps in told if steps.total), told[0] if told else Steps())

    @property
    def step(self) -> int | None:
        return self.steps.step

    @property
    def total_steps(self) -> int | None:
        return self.steps.total

    @property
    def training_over(self) -> bool:
        """Whether it has ended, or has reached the whole run's total."""
        steps = self.steps
        reached = bool(steps.total and steps.step is not None and steps.step >= steps.total)
        return reached or any(source.ended for source in self._steps.values())

    @property
    def stage(self) -> Stage | None:
        """The newest stage that is under way, else the newest."""
        stages = list(self.stages.values())
        return next((s for s in reversed(stages) if not s.finished), stages[-1] if stages else None)

    @property
    def eta_s(self) -> float | None:
        if self.finished:
            return None
        return self.stage.eta_s if self.stage and self.step is None else self.steps.eta_s

    def latest(self, kind: type[E]) -> E | None:
        """The last event of this class."""
        return self._latest.get(kind)

    def add_metrics(self, metrics: Sequence[Metric]) -> None:
        """Fold in metrics that all have one source."""
        self.revision += 1
        reached = [metric.step or 0 for metric in metrics]
        if not -LARGEST_COUNT < min(reached) <= max(reached) < LARGEST_COUNT:
            metrics = list(map(self._without_absurd_counts, metrics))
            reached = [metric.step or 0 for metric in metrics]
        self.curves.add(metrics)
        steps, last = self._steps[metrics[0].source], metrics[-1]
        for metric in metrics[:: len(metrics) // _PACE_SAMPLES + 1]:
            steps.rise(metric.step, metric.time)
        if len(metrics) >= _PACE_SAMPLES:
            furthest = metrics[reached.index(max(reached))]
            steps.rise(furthest.step, furthest.time)
        newest_first = metrics[::-1]
        totals = (m.total for m in newest_first if m.total is not None)
        steps.total = next((t for t in totals if 0 <= t < LARGEST_COUNT), steps.total)
        steps.epoch = next((m.epoch for m in newest_first if m.epoch is not None), steps.epoch)
        if self.evaluation and any(map(self._ends_evaluation, metrics)):
            self.evaluation = None
        if self.failures:
            self._carry_on(last)
        self._hear(metrics[0])
        if len(metrics) > 1 and (times := [m.time for m in metrics if m.time is not None]):
            gap = max(map(operator.sub, times[1:], times), default=0.0)
            self.longest_silence_s = max(self.longest_silence_s, gap)
            self.heard_at = max(times[-1], self.heard_at or 0.0)

    def apply(self, event: RunEvent) -> None:
        self.revision += 1
        event = self._without_absurd_counts(event)
        self._latest[type(event)] = event
        match event:
            case events.Progress() | events.EndMark() | events.Retraction():
                self._move(event)
            case EvaluationMark():
                self.evaluation = event
                self._hear(event)
            case PhaseMark():
                if self.named_phase is None or self.named_phase.name != event.name:
                    self.evaluation = None
                self.named_phase = event
                self._hear(event)
            case events.OutputSeen():
                self._hear(event)
            case events.DevicesUsed():
                self.usage.add(event, self.step)
            case (
                events.StageStarted()
                | events.ItemDone()
                | events.ItemFailed()
                | events.StageFinished()
            ):
                self._count(event)
            case events.UploadProgress() | events.JudgingProgress():
                keep_newest(self.transfers, (type(event), event.name), event, MAX_TRANSFERS)
                self._hear(event)
            case _:
                self._describe(event)

    def _without_absurd_counts(self, event: E) -> E:
        """The event, with any count that no run could reach made unknown, or else 0."""
        absurd = {
            field.name: 0 if field.required else None
            for field in _count_fields(type(event))
            if abs(getattr(event, field.name) or 0) >= LARGEST_COUNT
        }
        if not absurd:
            return event
        message = "A step or a total was too large to be true, and was left out."
        self._describe(Notice(run=self.id, time=event.time, key="absurd", message=message))
        return replace(event, **absurd)

    def _describe(self, event: RunEvent) -> None:
        match event:
            case RunStarted():
                self.started = event
                self.name, self.kind, self.host = event.name, event.kind, event.host or self.host
                self.config = event.config | self.config
            case events.RunDescribed():
                self.name, self.kind = event.name or self.name, event.kind or self.kind
                self.config = self.config | event.config
                self.headline_metric = event.headline_metric or self.headline_metric
                self.evaluation_metrics.update(event.evaluation_metrics)
            case JobStatus():
                if event.status == "running" and (self.finished or self.running_since is None):
                    self.running_since = event.time
                    self.failures.clear()
                self.job = event
                self.leased_devices = event.devices or self.leased_devices
            case RentalStatus():
                self.rental = event
            case FailureSeen():
                self.failures.append(event)
            case Notice():
                keep_newest(self.notices, event.key or event.message, event, MAX_NOTICES)

    def _move(self, event: events.Progress | events.EndMark | events.Retraction) -> None:
        steps = self._steps[event.source]
        match event:
            case events.Progress():
                rose = event.step is not None and event.step > (steps.step or 0)
                steps.correct(event.step, event.time)
                steps.total, steps.epoch = event.total, event.epoch
                if rose and steps is self.steps:
                    self.evaluation = None
                    self._carry_on(event)
            case events.EndMark():
                steps.rise(event.step, event.time)
                steps.ended = True
            case events.Retraction(name=name, from_step=from_step):
                self.curves.retract(event)
                if name is None and from_step is None:
                    self._steps[event.source] = Steps()
                elif name is None and from_step is not None and (steps.step or 0) >= from_step:
                    steps.correct(self.curves.last_step(event.source), None)
        self._hear(event)

    def _count(
        self,
        event: events.StageStarted | events.ItemDone | events.ItemFailed | events.StageFinished,
    ) -> None:
        stage = self.stages.setdefault(event.stage, Stage(event.stage))
        match event:
            case events.StageStarted():
                del self.stages[event.stage]
                self.stages[event.stage] = Stage(event.stage, event.total, event.time)
            case events.ItemDone():
                stage.done += 1
                stage.counted_at = event.time
            case events.ItemFailed(retryable=True):
                stage.retries += 1
            case events.ItemFailed():
                stage.failed += 1
                stage.counted_at = event.time
                stage.failures.append(event)
            case events.StageFinished():
                stage.finished = True
        self._hear(event)

    def _ends_evaluation(self, metric: Metric) -> bool:
        # A printed copy of what was logged comes late, perhaps after the evaluation has begun.
        copy = metric.values and not any(
            self.curves.is_shown(n, metric.source) for n in metric.values
        )
        return not metric.incidental and not copy

    def _carry_on(self, event: Metric | events.Progress) -> None:
        """A step after a failure shows that the script caught it."""
        failed_at = self.failures[-1].time if self.failures else None
        # Output is dated only to the second, so another source's step must be clearly later.
        if event.source == "console" or (failed_at and event.time and event.time > failed_at + 2):
            self.failures.clear()

    def _hear(self, event: Event) -> None:
        if event.time is not None:
            before = self.heard_at or event.time
            self.longest_silence_s = max(self.longest_silence_s, event.time - before)
            self.heard_at = max(event.time, before)


@functools.cache
def _count_fields(kind: type[Event]) -> list[FieldInfo]:
    return [field for field in fields(kind) if field.type in (int, int | None)]


def keep_newest(kept: dict[Any, Any], key: object, value: object, limit: int) -> None:
    """Set `key` as the newest of at most `limit` entries."""
    kept.pop(key, None)
    kept[key] = value
    if len(kept) > limit:
        del kept[next(iter(kept))]
