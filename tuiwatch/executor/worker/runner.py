"""The base class that runs one trial inside a worker, records its events and builds its result."""

import math
import os
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from tuiwatch.core import codec
from tuiwatch.core.control import DEFAULT_GRACE_S
from tuiwatch.core.events import Event, Notice, RunEvent, TrialStatus
from tuiwatch.core.faults import ignoring
from tuiwatch.core.journal import JournalReader, JournalWriter
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.text import encodable, plural
from tuiwatch.core.units import format_duration
from tuiwatch.executor import protocol
from tuiwatch.executor.limits import DEFAULT_LINGER_S
from tuiwatch.executor.protocol import Message, Reply, TrainResult
from tuiwatch.executor.worker import memory
from tuiwatch.jobs.relay import gap_notice
from tuiwatch.jobs.transcript import Transcript
from tuiwatch.state import State
from tuiwatch.state.curves import Curves
from tuiwatch.state.names import is_evaluation, quantity

BRIEF_WAIT_S = 3.0
"""A shorter wait for a trial's children gets no notice."""
_KEEP_POINTS = 4096


@dataclass(slots=True)
class TrialExit:
    """How a trial's function or command ended."""

    error: str | None = None
    out_of_memory: bool = False
    returned: float | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    exit_code: int | None = None
    """The command's own; for a function, the one that Python would give a script."""
    needs_restart: bool = False
    interrupted: bool = False
    lost_bytes: int = 0
    """How much of the trial's output could not be written."""
    unrecorded: bool = False
    """The trial could not start, because its folder could not be written to."""


class TrialRunner(ABC):
    """Runs one trial. Call `run` on the main thread, and the rest on the server's threads."""

    def __init__(self, request: Message, folder: Path) -> None:
        self.request = request
        self.reported_failures: deque[Message] = deque()
        """Shared failures that this trial reported, to pass on to the other workers."""
        self.folder = RunFolder(folder)
        self.folder.events.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.paused = self.profiling = False
        self.stop_requested = threading.Event()
        self.grace_s = request.grace_s if request.HasField("grace_s") else DEFAULT_GRACE_S
        self.linger_s = request.linger_s if request.HasField("linger_s") else DEFAULT_LINGER_S
        self._shared_failure: str | None = None
        # What is there already is the executor's, or an earlier attempt's.
        self._writer = JournalWriter(self.folder)
        own = self._writer.path.name
        self._earlier_files = [name for name in os.listdir(self.folder.events) if name != own]
        self._journal = JournalReader(self.folder, ignore=[*self._earlier_files, own])
        self._written: deque[Event] = deque()
        """The worker's own events. They are not read back, since writing them may fail."""
        self._transcript = Transcript(self.folder, patterns=request.patterns, from_end=True)
        self._state = State(keep_points=_KEEP_POINTS)
        self._scores_sent = 0
        self._begun_at = time.monotonic()

    @abstractmethod
    def run(self) -> TrialExit: ...

    @abstractmethod
    def pause(self, paused: bool) -> None: ...

    @abstractmethod
    def profile(self, enabled: bool) -> str | None:
        """Turn the profiler on or off. Returns the reason if that is not possible."""

    @property
    def is_overdue(self) -> bool:
        """Whether the trial has outlasted its grace period, so that its worker must be killed."""
        return False

    def stop(self, shared_failure: str | None = None, grace_s: float | None = None) -> None:
        """Ask the trial to stop. Only the first call counts."""
        if not self.stop_requested.is_set():
            self._shared_failure = shared_failure
            self.grace_s = self.grace_s if grace_s is None else grace_s
            self.stop_requested.set()

    def notify_waiting(self, children: Sequence[str]) -> None:
        names, limit = ", ".join(list(dict.fromkeys(children))[:5]), format_duration(self.linger_s)
        self.notify_about_children(
            f"Its children ({names}) have up to {limit} (`linger`) to finish."
        )

    def notify_about_children(self, message: str) -> None:
        self.record(Notice(key="children", message=message))

    def record(self, *events: RunEvent) -> None:
        self._write([replace(event, run=self.folder.id) for event in events])

    def record_state(self) -> None:
        status = TrialStatus(state="paused" if self.paused else "running", profiling=self.profiling)
        self.record(status)

    def poll_reply(self) -> Message | None:
        self._write(self._transcript.poll())
        reply = self._reply(self._journal.poll())
        return reply if reply.events or reply.failures else None

    def last_reply(self, trial_exit: TrialExit) -> Message:
        duration_s = time.monotonic() - self._begun_at
        self._write(self._transcript.poll())
        while not self._transcript.caught_up:
            self._write(self._transcript.poll())
        # A model that logs need not print, so drop the notice that no metric was printed.
        self._write(
            [e for e in self._transcript.close() if getattr(e, "key", "") != "unrecognised"]
        )
        if trial_exit.lost_bytes:
            self._write([gap_notice(self.folder, trial_exit.lost_bytes)])
        self._writer.close()
        reply = self._reply(self._journal.read_all())
        reply.result.CopyFrom(self._result(trial_exit, duration_s))
        # Only now: the result has seen these points, although the journal lacks them.
        self._writer.note_unsaved_points()
        complete = reply.result.outcome == TrainResult.COMPLETE
        reply.code = protocol.OK if complete else protocol.FAILED
        reply.message = reply.result.error or "complete"
        return reply

    def _write(self, events: list[Event]) -> None:
        if events:
            self._written.extend(events)
            with ignoring(OSError):  # A failed write must not end the trial.
                self._writer.write(events)

    def _reply(self, events: list[Event]) -> Message:
        events += [self._written.popleft() for _ in range(len(self._written))]
        self._state.apply(events)
        reply = Reply(code=protocol.PENDING, events=codec.encode(events))
        if self.request.metric and (series := self._run_curves().find(self.request.metric)):
            new = series.values[max(len(series) - (series.count - self._scores_sent), 0) :]
            reply.scores.update(dict(enumerate(new, series.count - len(new))))
            self._scores_sent = series.count
        while self.reported_failures:
            reply.failures.append(self.reported_failures.popleft())
        return reply

    def _run_curves(self) -> Curves:
        return self._state.run(self.folder.id).curves

    def _result(self, trial_exit: TrialExit, duration_s: float) -> Message:
        curves, metric = self._run_curves(), self.request.metric
        last = {series.name: series.last for series in curves.by_prominence} | trial_exit.metrics
        losses = (v for n, v in last.items() if "loss" in quantity(n) and not is_evaluation(n))
        objective = trial_exit.returned
        if objective is None and metric:
            series = curves.find(metric)
            objective = last.get(metric, series.last if series else None)
        is_from_curve = trial_exit.returned is None and metric and metric not in trial_exit.metrics
        gap = self._gap(trial_exit) if is_from_curve else None
        objective = None if gap else objective
        outcome, error = self._outcome(trial_exit, objective, list(last), gap)
        # The outcome goes by the last value, so that an early best cannot hide a divergence.
        is_by_best = is_from_curve and self.request.objective != protocol.LAST
        if is_by_best and objective is not None and (best := self._best_value()) is not None:
            if math.isfinite(objective):
                objective = best
            elif outcome == TrainResult.DIVERGED:
                error = f"its {metric} ended at {objective}, after a best of {best:.6g}"
        return TrainResult(
            outcome=outcome,
            error=encodable(error or ""),
            objective=objective,
            training_loss=next(losses, None),
            validation_metrics={n: v for n, v in last.items() if is_evaluation(n)},
            duration_s=duration_s,
            exit_code=trial_exit.exit_code,
            needs_restart=trial_exit.needs_restart,
            scored_by=self.request.objective,
        )

    def _best_value(self) -> float | None:
        """The metric's best finite value in this attempt."""
        if (series := self._run_curves().find(self.request.metric)) is None:
            return None
        wants_least = self.request.objective == protocol.LEAST
        least, greatest = series.extremes()
        best = least if wants_least else greatest
        if best is None or math.isfinite(best):
            return best
        # An infinity hides the best of the points that were dropped, but the journal has them.
        whole = State()
        whole.apply(JournalReader(self.folder, ignore=self._earlier_files).read_all())
        recorded = whole.run(self.folder.id).curves.find(self.request.metric)
        finite = filter(math.isfinite, chain(series.values, recorded.values if recorded else ()))
        return min(finite, default=None) if wants_least else max(finite, default=None)

    def _gap(self, trial_exit: TrialExit) -> str | None:
        """Why some of the metric's values may not have been recorded."""
        curves = self._run_curves()
        series = curves.find(self.request.metric)
        is_logged = series is not None and curves.is_shown(series.name, "log")
        if not self.folder.events.is_dir():
            return "its folder was deleted"
        if trial_exit.lost_bytes and not is_logged:
            return f"the disk refused {trial_exit.lost_bytes:,} bytes of its output"
        if self._journal.lost_points:
            return f"the disk refused {plural(self._journal.lost_points, 'logged point')}"
        return None

    def _outcome(
        self, trial_exit: TrialExit, objective: float | None, names: list[str], gap: str | None
    ) -> tuple[int, str | None]:
        metric, error = self.request.metric, trial_exit.error
        if self._shared_failure:
            return TrainResult.FAILED, self._shared_failure
        if trial_exit.interrupted:
            return TrainResult.ABANDONED, "abandoned"
        if trial_exit.unrecorded:
            return TrainResult.UNRECORDED, error
        is_failed_command = self.request.command and trial_exit.exit_code
        failures = self._state.run(self.folder.id).failures if is_failed_command else ()
        if failure := memory.fatal_failure(failures):
            return TrainResult.OUT_OF_MEMORY, failure.message
        if error:
            error = failures[-1].message if failures else error
            return (
                TrainResult.OUT_OF_MEMORY if trial_exit.out_of_memory else TrainResult.FAILED,
                error,
            )
        if gap:
            return TrainResult.UNRECORDED, f"its objective is unknown, since {gap}"
        if objective is None and metric:
            found = f"only {', '.join(names[:10])}" if names else "nor any other"
            return TrainResult.FAILED, f"it gave no metric {metric!r}, {found}"
        if objective is not None and not math.isfinite(objective):
            return TrainResult.DIVERGED, f"its objective is {objective}"
        return TrainResult.COMPLETE, None
