"""What there is to tell of one run, and when: tenths, throttles and phases."""

from collections.abc import Iterator

from tuiwatch.core import events
from tuiwatch.core.events import JobStatus, Metric, RunEvent
from tuiwatch.core.events.runs import Level, Status
from tuiwatch.core.units import format_size
from tuiwatch.state import Run
from tuiwatch.state.names import canonical, is_evaluation
from tuiwatch.state.phases import phase_of, status_text
from tuiwatch.views.formatting import still_holds
from tuiwatch.views.log import messages

Told = tuple[Level, str]

_UPLOAD_EVERY_S = 1.0
_MOVES_PHASE = (
    Metric,
    JobStatus,
    events.Progress,
    events.PhaseMark,
    events.EvaluationMark,
    events.EndMark,
)


class Tenths:
    """Says when a count has reached a further tenth of its total."""

    def __init__(self) -> None:
        self._next = 1

    def reached(self, count: int, total: int | None) -> bool:
        if not total or 10 * (count := min(count, total)) < self._next * total:
            return False
        self._next = 10 * count // total + 1
        return True


class RunLines:
    def __init__(self, run: Run, interval_s: float) -> None:
        self.held: str | None = None
        """The last metric's line, if it was held back."""
        self.last_step: int | None = None
        """As far as is known in advance: stands in for the total of a file without times."""
        self._run = run
        self._interval_s = interval_s
        self._told_at: float | None = None
        self._progress_at: float | None = None
        self._told_key: object = None
        self._status: Status | None = None
        self._steps = Tenths()
        self._told_any = False
        self._stages: dict[str, Tenths] = {}
        self._phase: tuple[str, bool] | None = None
        self._evaluated = 0
        self._evaluation = Tenths()
        self._uploads: dict[str, tuple[float, Tenths]] = {}

    def tell(self, event: RunEvent) -> Iterator[Told]:
        """`event` is already part of the state."""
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
                yield from self._news(event)
        if isinstance(event, _MOVES_PHASE):
            yield from self._phase_change()

    def release(self) -> Iterator[Told]:
        if self.held:
            yield "info", self.held
        self.held = None

    def _metric(self, event: Metric) -> Iterator[Told]:
        run = self._run
        values = {n: v for n, v in event.values.items() if run.curves.is_shown(n, event.source)}
        key = event.step, *map(canonical, values)
        is_copy = self._told_key == (key, event.source != "console")
        if (event.values and not values) or is_copy:
            return  # It was both logged and printed.
        total = event.total or run.total_steps
        line = f"{run.kind}: {messages.metrics(values, event.step, total, event.epoch)}"
        evaluation = not event.incidental and any(map(is_evaluation, values))
        if self._is_due(event.time, event.step) or evaluation:
            self.held, self._told_at, self._told_any = None, event.time, True
            self._told_key = key, event.source == "console"
            yield "info", line
        else:
            self.held = line

    def _is_due(self, time: float | None, step: int | None) -> bool:
        if time is not None:
            return self._told_at is None or not 0 <= time - self._told_at < self._interval_s
        total = self._run.total_steps or self.last_step
        return self._steps.reached(step or 0, total) or not self._told_any

    def _progress(self, event: events.Progress) -> Iterator[Told]:
        """A step with no values gets a line only when nothing better has had one for long."""
        if event.time is None or not event.step:
            return
        self._progress_at = max(self._progress_at or event.time, self._told_at or 0)
        if event.time - self._progress_at >= max(self._interval_s, 1) * (1 + 2 * self._told_any):
            self._progress_at = event.time
            yield "info", f"{self._run.kind}: {messages.metrics({}, event.step, event.total, None)}"

    def _job(self, event: JobStatus) -> Iterator[Told]:
        kind = self._run.kind
        if event.provisional:  # Its line belongs after those of the metrics that are to come.
            return
        if self._run.finished:
            yield from self.release()
        if not (event.status == self._status == "queued"):
            yield "info", f"{kind}: {status_text(event)}"
        self._status = event.status
        if event.blocked_by:
            yield "info", f"{kind}: waiting: {event.blocked_by}"
        yield from (("error", f"{kind}: > {line}") for line in event.last_lines)
        if event.detail and event.status != "queued":
            yield "error" if self._run.failed else "info", f"{kind}: {event.detail}"

    def _stage(self, event: events.StageStarted | events.StageFinished) -> Iterator[Told]:
        if isinstance(event, events.StageStarted):
            self._stages[event.stage] = Tenths()
            size = "started" if event.total is None else f"{event.total} to process"
            yield "info", f"{event.stage}: {size}"
            return
        stage = self._run.stages[event.stage]
        yield "info", f"{stage.name}: finished"
        yield (
            "debug",
            f"{stage.name}: {stage.done} done, {stage.failed} failed, {stage.retries} retried",
        )

    def _item(self, event: events.ItemDone | events.ItemFailed) -> Iterator[Told]:
        stage = self._run.stages[event.stage]
        if isinstance(event, events.ItemDone):
            yield "debug", f"{stage.name}: {event.item} done"
        elif event.retryable:
            yield "warn", f"{stage.name}: {event.item}: {event.error}"
        else:
            yield "error", f"{stage.name}: {event.item} failed: {event.error}"
        if self._stages.setdefault(stage.name, Tenths()).reached(stage.count, stage.total):
            yield "info", f"{stage.name}: {stage.count}/{stage.total}"

    def _upload(self, event: events.UploadProgress) -> Iterator[Told]:
        time, known = event.time or 0.0, self._uploads.get(event.name)
        told_at, tenths = known or (time, Tenths())
        further = tenths.reached(event.sent_bytes, event.total_bytes)
        if further or not known or time - told_at >= _UPLOAD_EVERY_S:
            self._uploads[event.name] = time, tenths
            sizes = f"{format_size(event.sent_bytes)}/{format_size(event.total_bytes)}"
            yield "info", f"push: {event.name} {sizes}"
        if event.sent_bytes >= event.total_bytes:
            self._uploads.pop(event.name, None)

    def _news(self, event: RunEvent) -> Iterator[Told]:
        kind = self._run.kind
        match event:
            case events.JudgingProgress(name=name, judged=judged, total=total):
                if judged and (judged % max(total // 10, 1) == 0 or judged == total):
                    yield "info", f"compare: {name} judged {judged}/{total}"
            case events.PodStatus():
                yield "info", f"pod: {messages.pod(event)}"
            case events.Notice() if still_holds(event, self._run):
                yield event.level, event.message
            case events.RunLink(problem=problem):
                yield ("warn", f"link: {problem}") if problem else ("info", "link: connected")
            case events.TrialStatus(state="complete", objective=float(objective)):
                yield "info", f"{kind}: trial complete, objective {messages.number(objective)}"
            case events.ProfileCaptured():
                yield "info", f"{kind}: profile written to {event.path}"
            case events.BenchDecision():
                yield "info", f"{kind}: {event.recommendation}: {event.rationale}"

    def _phase_change(self) -> Iterator[Told]:
        run, before = self._run, self._phase
        if (phase := phase_of(run)) is None:
            return
        counting = phase.counting
        # Named phases that differ only in their detail are different phases.
        self._phase = phase.name if counting else phase.label, bool(counting) and run.training_over
        count = counting.step if counting else 0
        fresh = self._phase != before or count < self._evaluated
        self._evaluated = count
        if fresh:
            self._evaluation = Tenths()
        further = counting and self._evaluation.reached(count, counting.total)
        is_first_training = before is None and phase.name == "training"
        if (fresh or further) and not is_first_training:
            yield "info", f"{run.kind}: {phase.label}"
