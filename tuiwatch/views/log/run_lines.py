"""Decides which of one run's events get a log line, and throttles the frequent ones."""

from collections.abc import Iterator

from tuiwatch.core import events
from tuiwatch.core.events import JobStatus, Metric, RunEvent
from tuiwatch.core.events.runs import Level, Status
from tuiwatch.core.units import format_size
from tuiwatch.state import Run
from tuiwatch.state.names import canonical, is_evaluation
from tuiwatch.state.phases import phase_of, status_text
from tuiwatch.views.log import messages
from tuiwatch.views.notices import is_relevant

Message = tuple[Level, str]

_UPLOAD_EVERY_S = 1.0
_PHASE_EVENTS = (
    Metric,
    JobStatus,
    events.Progress,
    events.PhaseMark,
    events.EvaluationMark,
    events.EndMark,
)


class Tenths:
    """Detects each time a count reaches another tenth of its total."""

    def __init__(self) -> None:
        self._next = 1

    def reached(self, count: int, total: int | None) -> bool:
        if not total or 10 * (count := min(count, total)) < self._next * total:
            return False
        self._next = 10 * count // total + 1
        return True


class RunLines:
    def __init__(self, run: Run, interval_s: float) -> None:
        self.pending: str | None = None
        """The latest metric line, if throttling held it back."""
        self.highest_step: int | None = None
        """The highest step read so far. Stands in for the total in a file without times."""
        self._run = run
        self._interval_s = interval_s
        self._metric_printed_at: float | None = None
        self._progress_at: float | None = None
        self._printed_key: object = None
        self._status: Status | None = None
        self._need: str | None = None
        self._advice: events.Notice | None = None
        """The notice that the output had no metrics, until it is known whether the job failed."""
        self._step_tenths = Tenths()
        self._has_printed_metric = False
        self._attempt = 1
        self._stage_tenths: dict[str, Tenths] = {}
        self._phase: tuple[str, bool] | None = None
        self._evaluation_step = 0
        self._evaluation_tenths = Tenths()
        self._uploads: dict[str, tuple[float, Tenths]] = {}

    def describe(self, event: RunEvent) -> Iterator[Message]:
        """The messages for an event that has already been applied to the state."""
        match event:
            case Metric():
                yield from self._metric(event)
            case events.Progress():
                yield from self._progress(event)
            case JobStatus():
                yield from self._job(event)
            case events.StageStarted() | events.StageFinished():
                yield from self._stage(event)
            case events.ItemDone() | events.ItemFailed():
                yield from self._item(event)
            case events.UploadProgress():
                yield from self._upload(event)
            case _:
                yield from self._other_event(event)
        if isinstance(event, _PHASE_EVENTS):
            yield from self._phase_change()

    def flush(self) -> Iterator[Message]:
        if self.pending:
            yield "info", self.pending
        self.pending = None

    def _metric(self, event: Metric) -> Iterator[Message]:
        run = self._run
        values = {n: v for n, v in event.values.items() if run.curves.is_shown(n, event.source)}
        key = event.step, *map(canonical, values)
        is_copy = self._printed_key == (key, event.source != "console")
        if event.is_late and self._has_printed_metric:
            return
        if (event.values and not values) or is_copy:
            return  # The script both logged and printed this metric.
        total = event.total or run.total_steps
        if not event.total and total and (event.step or 0) > total:
            total = None  # It is another source's, which counts its steps in another way.
        line = f"{run.kind}: {messages.metrics(values, event.step, total, event.epoch)}"
        evaluation = not event.incidental and any(map(is_evaluation, values))
        if self._is_due(event.time, event.step) or evaluation:
            self.pending, self._metric_printed_at, self._has_printed_metric = None, event.time, True
            self._printed_key = key, event.source == "console"
            yield "info", line
        else:
            self.pending = line

    def _is_due(self, time: float | None, step: int | None) -> bool:
        """Whether to print a metric: once per interval, or without times once per tenth."""
        if time is not None:
            return (
                self._metric_printed_at is None
                or not 0 <= time - self._metric_printed_at < self._interval_s
            )
        total = self._run.total_steps or self.highest_step
        return self._step_tenths.reached(step or 0, total) or not self._has_printed_metric

    def _progress(self, event: events.Progress) -> Iterator[Message]:
        """A line for a step without metrics, if no metric line has been printed for a while."""
        if event.time is None or not event.step:
            return
        self._progress_at = max(self._progress_at or event.time, self._metric_printed_at or 0)
        intervals = 3 if self._has_printed_metric else 1
        if event.time - self._progress_at >= intervals * max(self._interval_s, 1):
            self._progress_at = event.time
            yield "info", f"{self._run.kind}: {messages.metrics({}, event.step, event.total, None)}"

    def _job(self, event: JobStatus) -> Iterator[Message]:
        kind = self._run.kind
        if event.provisional:  # Wait for the final status, which follows the remaining metrics.
            return
        if self._run.finished:
            yield from self.flush()
            if self._advice and is_relevant(self._advice, self._run):
                yield self._advice.level, self._advice.message
        self._advice = None
        is_same_wait = event.status == self._status == "queued" and event.detail == self._need
        if not is_same_wait:
            yield "info", f"{kind}: {status_text(event)}"
        self._status, self._need = event.status, event.detail
        if event.blocked_by:
            yield "info", f"{kind}: waiting: {event.blocked_by}"
        yield from (("error", f"{kind}: > {line}") for line in event.last_lines)
        if event.detail and event.status != "queued":
            yield "error" if self._run.failed else "info", f"{kind}: {event.detail}"

    def _stage(self, event: events.StageStarted | events.StageFinished) -> Iterator[Message]:
        if isinstance(event, events.StageStarted):
            self._stage_tenths[event.stage] = Tenths()
            size = "started" if event.total is None else f"{event.total} to process"
            yield "info", f"{event.stage}: {size}"
            return
        stage = self._run.stages[event.stage]
        yield "info", f"{stage.name}: finished"
        yield (
            "debug",
            f"{stage.name}: {stage.done} done, {stage.failed} failed, {stage.retries} retried",
        )

    def _item(self, event: events.ItemDone | events.ItemFailed) -> Iterator[Message]:
        stage = self._run.stages[event.stage]
        if isinstance(event, events.ItemDone):
            yield "debug", f"{stage.name}: {event.item} done"
        elif event.retryable:
            yield "warn", f"{stage.name}: {event.item}: {event.error}"
        else:
            yield "error", f"{stage.name}: {event.item} failed: {event.error}"
        if self._stage_tenths.setdefault(stage.name, Tenths()).reached(stage.count, stage.total):
            yield "info", f"{stage.name}: {stage.count}/{stage.total}"

    def _upload(self, event: events.UploadProgress) -> Iterator[Message]:
        time, known = event.time or 0.0, self._uploads.get(event.name)
        printed_at, tenths = known or (time, Tenths())
        is_next_tenth = tenths.reached(event.sent_bytes, event.total_bytes)
        if is_next_tenth or not known or time - printed_at >= _UPLOAD_EVERY_S:
            self._uploads[event.name] = time, tenths
            sizes = f"{format_size(event.sent_bytes)}/{format_size(event.total_bytes)}"
            yield "info", f"push: {event.name} {sizes}"
        if event.sent_bytes >= event.total_bytes:
            self._uploads.pop(event.name, None)

    def _other_event(self, event: RunEvent) -> Iterator[Message]:
        kind = self._run.kind
        match event:
            case events.JudgingProgress(name=name, judged=judged, total=total):
                if judged and (judged % max(total // 10, 1) == 0 or judged == total):
                    yield "info", f"compare: {name} judged {judged}/{total}"
            case events.AttemptStarted() | events.Restarted() if (
                self._run.all_attempts > self._attempt
            ):
                self._attempt = self._run.all_attempts
                yield "info", f"{kind}: attempt {self._run.all_attempts}"
            case events.PodStatus():
                yield "info", f"pod: {messages.pod(event)}"
            case events.Notice(key="unrecognised", offset=int()) if self._run.status == "running":
                self._advice = event  # It comes at the output's end, just before the job's status.
            case events.Notice() if is_relevant(event, self._run):
                yield event.level, event.message
            case events.RunLink(problem=problem):
                yield ("warn", f"link: {problem}") if problem else ("info", "link: connected")
            case events.TrialStatus(state="complete", objective=float(objective)):
                yield "info", f"{kind}: trial complete, objective {messages.number(objective)}"
            case events.ProfileCaptured():
                yield "info", f"{kind}: profile written to {event.path}"
            case events.BenchDecision():
                yield "info", f"{kind}: {event.recommendation}: {event.rationale}"

    def _phase_change(self) -> Iterator[Message]:
        """A line when the phase changes, and at each further tenth of an evaluation."""
        run, before = self._run, self._phase
        if (phase := phase_of(run)) is None:
            return
        counting = phase.counting
        # Named phases that differ only in their detail are different phases.
        self._phase = phase.name if counting else phase.label, bool(counting) and run.training_over
        count = counting.step if counting else 0
        is_new_phase = self._phase != before or count < self._evaluation_step
        self._evaluation_step = count
        if is_new_phase:
            self._evaluation_tenths = Tenths()
        is_next_tenth = counting and self._evaluation_tenths.reached(count, counting.total)
        is_first_training = before is None and phase.name == "training"
        if (is_new_phase or is_next_tenth) and not is_first_training:
            yield "info", f"{run.kind}: {phase.label}"
