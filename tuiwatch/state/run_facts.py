"""What is known of one run, and the questions that views ask of it."""

import math
from collections import deque
from typing import Any, TypeVar

from tuiwatch.core import events
from tuiwatch.core.events import (
    AlertRaised,
    EvaluationMark,
    Event,
    FailureSeen,
    JobStatus,
    Notice,
    PhaseMark,
    RunEvent,
    RunStarted,
)
from tuiwatch.core.events.base import RentalStatus
from tuiwatch.core.events.metrics import Origin
from tuiwatch.core.events.runs import FINISHED, OUTSIDE_PREFIX, Status
from tuiwatch.core.units import format_local
from tuiwatch.state.curves import Curves
from tuiwatch.state.description import RunDescription, describe_run
from tuiwatch.state.pace import Pace
from tuiwatch.state.progress import Stage, Steps
from tuiwatch.state.series import Series
from tuiwatch.state.usage import Usage

E = TypeVar("E", bound=RunEvent)


class RunFacts:
    """The fields of a `Run`, and what follows from them. Nothing here changes them."""

    def __init__(self, run_id: str, host: str, keep_points: int | None = None) -> None:
        self.id = run_id
        self.name = run_id
        self.kind = "train"
        self.host = host
        self.described_name: str | None = None
        """The name that the script gave. One that the user gave wins over it."""
        self.own_config: dict[str, Any] = {}
        """The config that the script or its sweep gave, unmasked. Views show `config`."""
        self.config_digests: dict[str, str] = {}
        """A short hash of each config file, as the newest attempt found it, by its path."""
        self.script_digest: str | None = None
        self.tags: tuple[str, ...] = ()
        self.note: str | None = None
        self.attempts = 1
        """How often its job was started. `all_attempts` adds the restarts within its log."""
        self.evaluation_metrics: set[str] = set()
        self.validation_metrics: set[str] = set()
        self.batch_metrics: frozenset[str] = frozenset()
        self.started: RunStarted | None = None
        self.job: JobStatus | None = None
        self.started_at: float | None = None
        """When the first attempt left the queue."""
        self.running_since: float | None = None
        """When the newest attempt left the queue."""
        self.earlier_attempts_s = 0.0
        self.leased_devices: tuple[str, ...] = ()
        """The ids of the devices that the queue last leased to the run."""
        self.last_activity_at: float | None = None
        """The time of the last metric, step, phase change, stage item or output."""
        self.longest_silence_s = 0.0
        """The longest gap so far between two moments of activity."""
        self.pace = Pace()
        self.curves = Curves(keep_points)
        self.epochs = Series("epoch")
        """The step at which each new value of the epoch was first seen."""
        self.has_all_points = True
        """False while its series hold only the few points of a summary."""
        self.named_phase: PhaseMark | None = None
        """The phase that the script last set with `tuiwatch.phase`."""
        self.evaluation: EvaluationMark | None = None
        """The evaluation in progress, if any."""
        self.stages: dict[str, Stage] = {}
        self.transfers: dict[object, events.UploadProgress | events.JudgingProgress] = {}
        self.usage = Usage()
        self.rental: RentalStatus | None = None
        self.failures: deque[FailureSeen] = deque(maxlen=20)
        """Failures seen since the last training step."""
        self.notices: dict[str, Notice] = {}
        self.alerts: dict[tuple[str, str | None], AlertRaised] = {}
        """The run's active alerts, by kind and subject."""
        self.revision = 0
        """Increases with every event, so that a view can skip a run that has not changed."""
        # In order of preference. The console beats a file, which may be flushed minutes late.
        self._steps: dict[Origin, Steps] = {"log": Steps(), "console": Steps(), "file": Steps()}
        self._earlier_restarts = 0
        self._latest: dict[type[Event], Any] = {}
        self._described_metric: str | None = None
        self._description: RunDescription | None = None

    @property
    def command(self) -> tuple[str, ...]:
        """The newest attempt's command, with its secrets masked."""
        return self._described().command

    @property
    def config(self) -> dict[str, Any]:
        """The command's flags, and over them the run's own config, with secrets masked."""
        return self._described().config

    @property
    def settings(self) -> dict[str, Any]:
        """What is compared between runs: the flattened config, and the rest of the command."""
        return self._described().settings

    @property
    def headline_metric(self) -> str | None:
        """The metric that `--metric` named, on `edit` or else on `run`."""
        annotated = self.latest(events.RunAnnotated)
        return (annotated.headline_metric if annotated else None) or self._described_metric

    @property
    def parent(self) -> str | None:
        return self.started.parent if self.started else None

    @property
    def slurm_job(self) -> str | None:
        return self.started.slurm_job if self.started else None

    @property
    def is_array(self) -> bool:
        """Whether it stands for the tasks of a Slurm array, which are its children."""
        return self.slurm_job is not None and self.kind == "array"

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
        """Whether the job exited with an error. A trial can fail with exit code 0."""
        trial = self.latest(events.TrialStatus)
        is_failed_trial = trial is not None and trial.state == "failed"
        crashed = self.job is not None and self.job.crashed
        return self.status == "exited" and bool(self.exit_code or is_failed_trial or crashed)

    @property
    def has_job(self) -> bool:
        """Whether the run's process is known. False if only its log files are."""
        return self.supervised or (self.job is not None and self.log_path is None)

    @property
    def is_adoptable(self) -> bool:
        """Whether it is a running job that was only found, and will be forgotten when it ends."""
        return self.id.startswith(OUTSIDE_PREFIX) and self.status == "running"

    @property
    def log_path(self) -> str | None:
        """The file or folder that the run is read from, if something else wrote it."""
        started = self.started
        if started is None or started.supervised or started.command or started.parent:
            return None
        if started.slurm_job:
            return None
        # A tracker's file may tell how its job ended, but a job's run knows when it was made.
        return started.path if self.job is None or started.time is None else None

    @property
    def created_at(self) -> float:
        """When the run was made; 0 for a log that something else wrote."""
        return (self.started.time if self.started else None) or 0.0

    @property
    def queued_at(self) -> float | None:
        """When the job was submitted, whether or not it then had to wait."""
        return self.started.time if self.started and self.has_job else None

    @property
    def ended_at(self) -> float | None:
        """When the job exited or was cancelled. None for a lost job, whose end nobody saw."""
        return self.job.time if self.job and self.status in ("exited", "cancelled") else None

    @property
    def waiting_for(self) -> str | None:
        """Why the job is queued, as in `needs 2 GPUs; GPU 0 is held by sft`."""
        if self.job is None or self.status != "queued":
            return None
        if (slurm := self.latest(events.SlurmStatus)) and (start := slurm.expected_start):
            return f"{self.job.detail}; expected to start at {format_local(start, slurm.time)}"
        need = (self.job.detail or "its turn").replace("waiting for", "needs", 1)
        return f"{need}; {self.job.blocked_by}" if self.job.blocked_by else need

    @property
    def loading(self) -> events.Loading | None:
        """How much of the run's log has been read. None once all of it has."""
        loading = self.latest(events.Loading)
        return loading if loading and loading.read_bytes < loading.total_bytes else None

    @property
    def is_wholly_read(self) -> bool:
        """False while the run's journal, or its ended job's output, is still being read."""
        return not (self.loading or (self.job and self.job.provisional))

    @property
    def is_over(self) -> bool:
        """Whether the job has ended and no more events will come, from its pod either."""
        is_settled = self.rental is None or self.rental.is_settled
        slurm = self.latest(events.SlurmStatus)
        has_ended = self.finished or (slurm is not None and slurm.is_forgotten)
        return has_ended and self.is_wholly_read and is_settled

    @property
    def is_being_written(self) -> bool:
        """Whether the run has no known job, but its log has been seen to grow."""
        is_open = not (self.has_job or self.finished)
        return is_open and self.latest(events.OutputSeen) is not None

    @property
    def cut_off(self) -> bool:
        """Whether the run is unfinished and the link to its machine is down."""
        link = self.latest(events.RunLink)
        return link is not None and link.problem is not None and not self.finished

    @property
    def exit_code(self) -> int | None:
        return self.job.exit_code if self.job else None

    @property
    def last_lines(self) -> tuple[str, ...]:
        """The end of the output of a job that failed."""
        return self.job.last_lines if self.job else ()

    @property
    def series(self) -> dict[str, Series]:
        return self.curves.shown

    @property
    def steps(self) -> Steps:
        """Progress from the best source: the first with a total, else the first with a step."""
        known = [steps for steps in self._steps.values() if steps.step is not None or steps.total]
        return next((steps for steps in known if steps.total), known[0] if known else Steps())

    @property
    def is_known_only_late(self) -> bool:
        """Whether all that is known of its training comes from a file that lags."""
        return self.curves.file_lags and not any(
            self._steps[source].step is not None or self.curves.has_series_from(source)
            for source in ("log", "console")
        )

    @property
    def restarts(self) -> int:
        """How often a counter went back within its logs."""
        return self._earlier_restarts + max(steps.restarts for steps in self._steps.values())

    @property
    def all_attempts(self) -> int:
        return self.attempts + self.restarts

    @property
    def step(self) -> int | None:
        return self.steps.step

    @property
    def total_steps(self) -> int | None:
        return self.steps.total

    @property
    def training_over(self) -> bool:
        """Whether training has been marked as ended, or has reached its total steps."""
        steps = self.steps
        reached = bool(steps.total and steps.step is not None and steps.step >= steps.total)
        return reached or any(source.ended for source in self._steps.values())

    @property
    def stage(self) -> Stage | None:
        """The newest unfinished stage, or the newest stage if all have finished."""
        stages = list(self.stages.values())
        return next((s for s in reversed(stages) if not s.finished), stages[-1] if stages else None)

    @property
    def eta_s(self) -> float | None:
        if self.is_over or self.finished or ("stalled", None) in self.alerts:
            return None
        return self.stage.eta_s if self.stage and self.step is None else self.steps.eta_s

    def duration_s(self, now: float) -> float | None:
        """How long its attempts have run, without the time between them or in the queue."""
        if self.running_since is not None:
            end = now if self.status == "running" else self.ended_at or self.last_activity_at
            return end and self.earlier_attempts_s + max(end - self.running_since, 0.0)
        if self.has_job:
            return self.earlier_attempts_s or None
        ends = [s.times[at] for s in self.series.values() for at in (0, -1)]
        known = [time for time in ends if not math.isnan(time)]
        return max(known) - min(known) if known else None

    def has_logged_in(self, attempt: int) -> bool:
        """Whether this attempt, counted from 1, gave any point."""
        for series in self.series.values():
            # A series has marks only for the attempts that began after its first point.
            bounds = [*series.job_starts, len(series)]
            end = len(bounds) - 1 - (self.attempts - attempt)
            if end > 0 and bounds[end] > bounds[end - 1]:
                return True
        return False

    def latest(self, kind: type[E]) -> E | None:
        """The run's most recent event of the class `kind`."""
        return self._latest.get(kind)

    def _described(self) -> RunDescription:
        if self._description is None:
            attempt = self.latest(events.AttemptStarted)
            first_command = self.started.command if self.started else ()
            command = (attempt.command if attempt else ()) or first_command
            self._description = describe_run(command, self.own_config, self.config_digests)
        return self._description
