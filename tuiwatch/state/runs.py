"""One run, and how each of its events changes what is known of it."""

import functools
import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any, Self, TypeVar

from msgspec.structs import FieldInfo, fields, replace

from tuiwatch.core import events
from tuiwatch.core.events import (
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
from tuiwatch.core.events.blocks import MetricBlock
from tuiwatch.state.block_rows import telling_rows
from tuiwatch.state.pace import Pace
from tuiwatch.state.progress import Stage, Steps
from tuiwatch.state.run_facts import RunFacts
from tuiwatch.state.series import UNKNOWN, Series, known

E = TypeVar("E", bound=RunEvent)

MAX_NOTICES = 50
MAX_TRANSFERS = 50
MAX_EPOCH_MARKS = 4096
LARGEST_COUNT = 2**63
_RATE_SAMPLES = 32
"""How many metrics of one batch are used to estimate the step rate."""


class Run(RunFacts):
    """One run, built up from its events by `apply`, `add_metrics` and `add_block`."""

    def reset(self) -> Self:
        """Forget what its journal said. Works in place, since views keep references."""
        kept, revision = (self.started, self.latest(events.RunAnnotated)), self.revision
        vars(self).update(vars(Run(self.id, self.host, self.curves.keep_points)))
        self.revision = revision + 1
        for event in filter(None, kept):
            self.apply(event)
        return self

    def add_metrics(self, metrics: Sequence[Metric]) -> None:
        """Add a batch of metrics, which must all have the same source."""
        self.revision += 1
        reached = [metric.step or 0 for metric in metrics]
        if not -LARGEST_COUNT < min(reached) <= max(reached) < LARGEST_COUNT:
            metrics = list(map(self._without_impossible_counts, metrics))
        self.curves.add(metrics)
        self._record_epochs((m.step, m.epoch) for m in metrics if m.epoch is not None)
        self._follow(metrics, [m.time for m in metrics if m.time is not None])

    def add_block(self, block: MetricBlock) -> None:
        self.revision += 1
        self.curves.add_block(block)
        self._record_epochs(zip(block.steps, block.epochs, strict=False))
        self._follow(telling_rows(block), known(block.times))

    def _follow(self, metrics: Sequence[Metric], times: Sequence[float]) -> None:
        """Follow the progress. `metrics` may be only some of the rows, but `times` are of all."""
        steps, last = self._steps[metrics[0].source], metrics[-1]
        for metric in metrics[:: len(metrics) // _RATE_SAMPLES + 1]:
            steps.advance(metric.step, metric.time)
        if len(metrics) >= _RATE_SAMPLES:
            furthest = max(metrics, key=lambda metric: metric.step or 0)
            steps.advance(furthest.step, furthest.time)
        newest_first = metrics[::-1]
        totals = (m.total for m in newest_first if m.total is not None)
        steps.total = next((t for t in totals if 0 <= t < LARGEST_COUNT), steps.total)
        steps.epoch = next((m.epoch for m in newest_first if m.epoch is not None), steps.epoch)
        if self.evaluation and any(map(self._ends_evaluation, metrics)):
            self.evaluation = None
        if self.failures:
            self._clear_caught_failures(last)
        self._record_activity(metrics[0])
        gap = 0.0
        if len(metrics) > 1 and times:
            gap = max(map(operator.sub, times[1:], times), default=0.0)
            self.longest_silence_s = max(self.longest_silence_s, gap)
            self.last_activity_at = max(times[-1], self.last_activity_at or 0.0)
        self.pace.add_metrics(metrics, gap)

    def apply(self, event: RunEvent) -> None:
        self.revision += 1
        event = self._without_impossible_counts(event)
        self._latest[type(event)] = event
        match event:
            case events.Progress() | events.EndMark() | events.Retraction():
                self._apply_progress(event)
            case events.Restarted(source=source):
                self.curves.restart(source)
                self._steps[source] = Steps(restarts=self._steps[source].restarts + 1)
                self.evaluation = None
            case EvaluationMark():
                if self.evaluation is None or self.evaluation.step != event.step:
                    self.pace.add_progress(event.time)
                self.evaluation = event
                self._record_activity(event)
            case PhaseMark():
                if self.named_phase is None or self.named_phase.name != event.name:
                    self.evaluation = None
                self.named_phase = event
                self._record_progress(event)
            case events.TrialStatus():  # A trial that was paused has its time anew.
                self._record_progress(event)
            case events.OtherWorkSeen():
                self.pace.add_other_work(event)
            case events.OutputSeen():
                self.pace.add_output(event.time)
                self._record_activity(event)
            case events.DevicesUsed():
                self.usage.add(event, self.step)
            case events.ProcessesUsed():
                self.usage.add_processes(event)
            case (
                events.StageStarted()
                | events.ItemDone()
                | events.ItemFailed()
                | events.StageFinished()
            ):
                self._apply_stage_event(event)
            case events.UploadProgress() | events.JudgingProgress():
                keep_newest(self.transfers, (type(event), event.name), event, MAX_TRANSFERS)
                self._record_progress(event)
            case _:
                self._apply_run_info(event)

    def _without_impossible_counts(self, event: E) -> E:
        """The event, with each count beyond `LARGEST_COUNT` set to None, or 0 if required."""
        replacements = {
            field.name: 0 if field.required else None
            for field in _count_fields(type(event))
            if abs(getattr(event, field.name) or 0) >= LARGEST_COUNT
        }
        if not replacements:
            return event
        message = "A step or a total was too large to be true, and was left out."
        self._apply_run_info(Notice(run=self.id, time=event.time, key="absurd", message=message))
        return replace(event, **replacements)

    def _apply_run_info(self, event: RunEvent) -> None:
        match event:
            case RunStarted():
                self.kind = self.kind if self.started else event.kind  # It comes again if renamed.
                self.started, self.name, self.host = event, event.name, event.host or self.host
                self.own_config, self._description = event.config | self.own_config, None
            case events.RunDescribed():
                self.described_name = event.name or self.described_name
                if not (self.started and self.started.named):
                    self.name = event.name or self.name
                self.kind = event.kind or self.kind
                self.own_config, self._description = self.own_config | event.config, None
                self._described_metric = event.headline_metric or self._described_metric
                self.evaluation_metrics.update(event.evaluation_metrics)
                self.validation_metrics.difference_update(event.evaluation_metrics)
                self.validation_metrics.update(event.validation_metrics)
                if event.batch_metrics is not None:
                    self.batch_metrics = frozenset(event.batch_metrics)
                self.config_digests = event.config_digests or self.config_digests
                self.script_digest = event.script_digest or self.script_digest
                self.curves.file_lags |= event.file_lags
            case events.RunAnnotated():
                self.tags, self.note = event.tags, event.note
            case events.AttemptStarted():
                self._begin_attempt(event)
            case events.RunSummarised():
                self._restore(event)
            case JobStatus():
                self._apply_job_status(event)
            case RentalStatus():
                self.rental = event
            case FailureSeen():
                self.failures.append(event)
            case Notice():
                keep_newest(self.notices, event.key or event.message, event, MAX_NOTICES)

    def _apply_job_status(self, event: JobStatus) -> None:
        if event.status != "running":
            self.usage.end_processes()
        elif self.finished or self.running_since is None:
            if self.finished:  # A sweep that is resumed.
                self.earlier_attempts_s = self.duration_s(0.0) or 0.0
            self.running_since = event.time
            self.started_at = self.started_at or event.time
            self.failures.clear()
        self.job = event
        self.leased_devices = event.devices or self.leased_devices

    def _begin_attempt(self, event: events.AttemptStarted) -> None:
        """Keep the points and the totals, and forget how the earlier attempt stood."""
        self.earlier_attempts_s = self.duration_s(event.time or 0.0) or 0.0
        self._earlier_restarts = self.restarts
        self.attempts += 1
        self.curves.begin_attempt(starts_over=event.starts_over)
        self._steps = {source: Steps() for source in self._steps}
        self.job = self.running_since = self.last_activity_at = None
        self.evaluation = self.named_phase = self._description = None
        self.leased_devices, self.usage.current, self.usage.devices = (), (), {}
        self.pace = Pace()
        self.usage.end_processes()
        self.failures.clear()
        self.alerts.clear()
        self._latest.pop(events.RunLink, None)

    def _restore(self, summary: events.RunSummarised) -> None:
        self.curves.restore(summary.series)
        self.has_all_points = summary.has_all_points
        self.usage.history = {(id, name): Series.from_summary(s) for id, name, s in summary.gauges}
        self.epochs = Series.from_summary(summary.epochs) if summary.epochs else self.epochs
        self._steps["log"] = Steps(summary.step, summary.total, summary.epoch)
        self.stages = {stage.name: Stage.from_summary(stage) for stage in summary.stages}
        self.usage.devices = {device.id: device for device in summary.devices}
        self.usage.energy_wh, self.usage.device_hours = summary.energy_wh, summary.device_hours
        self.usage.cpu_s, self.usage.peak_memory_bytes = summary.cpu_s, summary.peak_memory_bytes
        self.leased_devices, self.attempts = summary.leased_devices, summary.attempts
        self._earlier_restarts = summary.restarts
        self.started_at, self.running_since = summary.started_at, summary.running_since
        self.earlier_attempts_s = summary.earlier_attempts_s
        self.last_activity_at = summary.last_activity_at

    def _apply_progress(self, event: events.Progress | events.EndMark | events.Retraction) -> None:
        steps = self._steps[event.source]
        match event:
            case events.Progress():
                rose = event.step is not None and event.step > (steps.step or 0)
                steps.correct(event.step, event.time)
                self.pace.add_step(event.source, event.step, event.time)
                steps.total, steps.epoch = event.total, event.epoch
                if rose and steps is self.steps:
                    self.evaluation = None
                    self._clear_caught_failures(event)
            case events.EndMark():
                steps.advance(event.step, event.time)
                steps.ended = True
            case events.Retraction(name=name, from_step=from_step):
                self.curves.retract(event)
                if name is None and from_step is None:
                    self._steps[event.source], self.epochs = Steps(), Series("epoch")
                elif name is None and from_step is not None and (steps.step or 0) >= from_step:
                    steps.correct(self.curves.last_step(event.source), None)
        self._record_activity(event)

    def _apply_stage_event(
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
        self._record_progress(event)

    def _record_epochs(self, steps_and_epochs: Iterable[tuple[float | None, float]]) -> None:
        epochs = self.epochs
        for step, epoch in steps_and_epochs:
            if step is None or not math.isfinite(step + epoch):
                continue
            if not epochs or (epoch > epochs.last and step > epochs.steps[-1]):
                epochs.append(step, UNKNOWN, epoch)
        epochs.thin_beyond(MAX_EPOCH_MARKS)

    def _ends_evaluation(self, metric: Metric) -> bool:
        """Whether the metric shows that the evaluation in progress is over."""
        # A printed copy of a logged metric arrives late, perhaps after the evaluation has begun.
        copy = metric.values and not any(
            self.curves.is_shown(n, metric.source) for n in metric.values
        )
        return not metric.incidental and not copy

    def _clear_caught_failures(self, event: Metric | events.Progress) -> None:
        """Forget the failures if a step follows them, which shows that the script caught them."""
        failed_at = self.failures[-1].time if self.failures else None
        # Console times are only accurate to a second, so other sources must be clearly later.
        if event.source == "console" or (failed_at and event.time and event.time > failed_at + 2):
            self.failures.clear()

    def _record_progress(self, event: Event) -> None:
        self.pace.add_progress(event.time)
        self._record_activity(event)

    def _record_activity(self, event: Event) -> None:
        if event.time is not None:
            before = self.last_activity_at or event.time
            self.longest_silence_s = max(self.longest_silence_s, event.time - before)
            self.last_activity_at = max(event.time, before)


@functools.cache
def _count_fields(kind: type[Event]) -> list[FieldInfo]:
    return [field for field in fields(kind) if field.type in (int, int | None)]


def keep_newest(kept: dict[Any, Any], key: object, value: object, limit: int) -> None:
    """Store `value` as the newest entry of `kept`, dropping the oldest beyond `limit`."""
    kept.pop(key, None)
    kept[key] = value
    if len(kept) > limit:
        del kept[next(iter(kept))]
