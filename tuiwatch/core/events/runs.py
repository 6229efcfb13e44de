"""A run's identity, its job's status, and its notices and alerts."""

from typing import Any, ClassVar, Literal

import msgspec

from tuiwatch.core.events.base import Event, RunEvent

Status = Literal["queued", "running", "exited", "cancelled", "lost", "unknown"]
Level = Literal["debug", "info", "warn", "error"]
Cause = Literal[
    "device_memory", "host_memory", "killed", "exception", "collective", "time_limit", "disk"
]

FINISHED: frozenset[Status] = frozenset({"exited", "cancelled", "lost"})
OUTSIDE_PREFIX = "pid-"
"""Starts the id of a job that tuiwatch found, and did not start."""
UNREADABLE_OUTPUT = "output-unreadable"
"""The key of the notice that says why such a job's output cannot be read."""


class RunStarted(RunEvent, frozen=True, kw_only=True, tag="run"):
    """A run exists."""

    name: str
    named: bool = False
    """The user chose the name on the command line, so the script's `init` does not change it."""
    kind: str = "train"
    host: str | None = None
    """None is the viewer's own machine."""
    parent: str | None = None
    config: dict[str, Any] = msgspec.field(default_factory=dict)
    command: tuple[str, ...] = ()
    path: str | None = None
    """The file or folder of a run that something else wrote; else the job's working folder."""
    supervised: bool = False
    """Whether a supervisor raises this run's alerts. If not, each viewer does."""
    slurm_job: str | None = None
    """The id of its job, if that is Slurm's."""


class RunDescribed(RunEvent, frozen=True, kw_only=True, tag="described"):
    """More is known about a run. `config` adds to what it had."""

    name: str | None = None
    kind: str | None = None
    config: dict[str, Any] = msgspec.field(default_factory=dict)
    headline_metric: str | None = None
    """The metric that `--metric` named."""
    evaluation_metrics: tuple[str, ...] = ()
    """Metrics that an evaluation printed, though their names do not say so."""
    validation_metrics: tuple[str, ...] = ()
    """Those of `evaluation_metrics` that are known to be no test's."""
    batch_metrics: tuple[str, ...] | None = None
    """All the metrics that have a point for each batch of an evaluation."""
    reader_version: int | None = None
    """The version of the console reader that gave the events after this one."""
    config_digests: dict[str, str] | None = None
    """A short hash of each config file that the command names, by its path."""
    script_digest: str | None = None
    file_lags: bool = False
    """The run's tracker writes in bursts, so the file's points may be an hour behind the job."""


class CodeRecorded(RunEvent, frozen=True, kw_only=True, tag="code"):
    """Where the job's git repository stood when the job started."""

    commit: str | None = None
    """None in a repository that has no commit yet."""
    branch: str | None = None
    changed_files: int = 0
    """How many files differed from the commit."""


class RunAnnotated(RunEvent, frozen=True, kw_only=True, tag="annotated"):
    """What the user has said about a run. It replaces what they said before."""

    tags: tuple[str, ...] = ()
    note: str | None = None
    headline_metric: str | None = None


class AttemptStarted(RunEvent, frozen=True, kw_only=True, tag="attempt"):
    """The run's job is started again. The first attempt has no such event."""

    command: tuple[str, ...] = ()
    """The command of this attempt, if it has one."""
    starts_over: bool = False
    """Whether it is known to train from nothing, and so supersedes every earlier point."""
    is_retry: bool = False
    """Whether `--retries` began it."""


class RunRemoved(RunEvent, frozen=True, kw_only=True, tag="removed"):
    """A run's folder was deleted."""


class RunRewound(RunEvent, frozen=True, kw_only=True, tag="rewound"):
    """The run's events follow again from the first: forget those so far."""


class JournalRead(RunEvent, frozen=True, kw_only=True, tag="position"):
    """The events before this one bring a run's journal up to here, where a link can resume."""

    files: dict[str, tuple[int, int]]
    """For each journal file: a byte offset, and how many events after it have been published."""
    partial: bool = False
    """Whether some events were left out, to save bandwidth."""


class JobStatus(RunEvent, frozen=True, kw_only=True, tag="job"):
    """The job was queued, started or ended."""

    status: Status
    exit_code: int | None = None
    """As a shell gives it: 128 + N after signal N."""
    signal: str | None = None
    """The name of the signal that ended the job, such as `SIGKILL`."""
    detail: str | None = None
    """What a queued job waits for, or why a job could not go on."""
    blocked_by: str | None = None
    """While queued: the jobs, processes or place in the queue that keep it waiting."""
    place: int | None = None
    """While in the queue for GPUs: its place there, from 1."""
    priority: int | None = None
    """While queued: its priority. None if it needs no GPUs, or its version knows no priorities."""
    provisional: bool = False
    """The job has ended, but its output is still being read. The same status will follow."""
    exits_silently: bool = False
    """While running: the process may exit without recording it, which does not make it `lost`."""
    crashed: bool | None = None
    """For a job whose exit code cannot be known: whether its output ends in an error."""
    pid: int | None = None
    """While running: the root of the job's process tree, on the run's host."""
    devices: tuple[str, ...] = ()
    """The ids of the devices leased to the job."""
    last_lines: tuple[str, ...] = ()
    """The end of a failed job's output."""
    stopped_by: str | None = None
    """If cancelled: the kind of the alert for which `--stop-on` stopped it."""
    slurm_ending: str | None = None
    """Slurm's word for an ending that has no exit code, such as `TIMEOUT`."""
    last_attempt: "JobStatus | None" = None
    """While queued for a retry: how the attempt before it ended."""


class RunLink(RunEvent, frozen=True, kw_only=True, tag="run_link"):
    """The connection to the machine that a job runs on dropped, or is back."""

    problem: str | None = None


class OutputSeen(RunEvent, frozen=True, kw_only=True, tag="output"):
    """The job printed something. Sent now and then, as a sign of life."""

    droppable: ClassVar[bool] = True


class FailureSeen(RunEvent, frozen=True, kw_only=True, tag="failure"):
    """The output shows a failure. The script may have caught it, so the alert rules decide."""

    cause: Cause
    message: str
    """The line that shows the failure; for `exception`, the traceback's last line."""


class Notice(RunEvent, frozen=True, kw_only=True, tag="notice"):
    """Something the user should know, such as skipped records. With no `run`, it is general."""

    message: str
    level: Level = "warn"
    key: str | None = None
    """A notice replaces the run's earlier one with the same key."""
    cut_short: bool = False
    """Some of what was asked for exists but was not read, so an export of it is incomplete."""


class Loading(RunEvent, frozen=True, kw_only=True, tag="loading"):
    """How much of a large log has been read. Done when the two are equal."""

    droppable: ClassVar[bool] = True

    read_bytes: int
    total_bytes: int


class AlertRaised(Event, frozen=True, kw_only=True, tag="alert"):
    """Something is wrong with a run, or else with a host."""

    kind: str
    message: str
    """What happened, and what to try."""
    brief: str | None = None
    """A few words for a table row, such as `loss is NaN since 308`."""
    run: str | None = None
    host: str | None = None
    subject: str | None = None
    """Tells apart alerts of one kind: a device's id, say."""


class AlertCleared(Event, frozen=True, kw_only=True, tag="alert_cleared"):
    """The alert with these same fields no longer holds."""

    kind: str
    run: str | None = None
    host: str | None = None
    subject: str | None = None


class EventsSkipped(Event, frozen=True, kw_only=True, tag="skipped"):
    """The subscriber that gets this fell behind, and missed gauges or upload progress."""

    count: int
