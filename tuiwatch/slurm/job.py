"""One Slurm job, as `squeue` or `sacct` last described it."""

import itertools
import os
import re

import msgspec

from tuiwatch.core.faults import ignoring

UNKNOWN = "UNKNOWN"
WAITING = frozenset(
    {"PENDING", "CONFIGURING", "REQUEUED", "REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD"}
    | {"SPECIAL_EXIT"}
)
ENDED = frozenset(
    {"COMPLETED", "FAILED", "TIMEOUT", "CANCELLED", "PREEMPTED", "OUT_OF_MEMORY", "NODE_FAIL"}
    | {"BOOT_FAIL", "DEADLINE", "REVOKED"}
)

_PLACEHOLDER = re.compile(r"%(\d{0,2})([%AabJjNnrstux])")
_NO_TASK = "4294967294"
_NODE_GROUP = re.compile(r"(?:[^,\[]|\[[^\]]*\])+")


class Job(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    key: str
    """The id that users see: `41`, `41_3`, or `41_[4-9]` for the tasks that still wait."""
    number: str
    """An array's task has a number of its own."""
    name: str = ""
    state: str
    listed_at: float
    array: str | None = None
    task: str | None = None
    """Its index, or the ranges of those that still wait."""
    reason: str | None = None
    nodes: str | None = None
    batch_host: str | None = None
    node_count: int | None = None
    gpus: int | None = None
    limit_s: int | None = None
    used_s: int | None = None
    submitted_at: int | None = None
    started_at: int | None = None
    """While it is pending, an estimate."""
    ended_at: int | None = None
    restarts: int = 0
    exit_code: int | None = None
    signal: int | None = None
    folder: str = ""
    command: str | None = None
    output_patterns: tuple[str, ...] = ()
    """The path of its stdout, and of its stderr if that differs. An interactive job has none."""
    is_forgotten: bool = False
    """Whether it has left the queue, and accounting does not know it either."""
    tasks: dict[str, str] = {}
    """For a whole array: the state of each task that has a run, by its key."""
    unstarted: dict[str, int] = {}
    """For a whole array: how many of its other tasks are in each state."""
    waiting_ranges: str = ""
    """For a whole array: the indexes of the tasks that still wait, such as `4-9`."""

    @property
    def is_range(self) -> bool:
        return self.task is not None and not self.task.isdecimal()

    @property
    def is_array(self) -> bool:
        return self.key == self.array

    @property
    def is_over(self) -> bool:
        return self.state in ENDED or self.is_forgotten

    @property
    def has_started(self) -> bool:
        return self.state not in WAITING and bool(self.nodes and self.started_at)

    def has_written(self, user: str, *, since: float) -> bool:
        """Whether a file that has the job's own id in its name shows that it has run."""
        with ignoring(OSError):
            own = (path for path in self.output_paths(user) if self._is_named_in(path))
            return any(os.stat(path).st_mtime >= since for path in own)
        return False

    def _is_named_in(self, path: str) -> bool:
        below = path.removeprefix(self.folder)
        numbers = {int(number) for number in re.findall(r"\d+", below)}
        return {int(part) for part in re.findall(r"\d+", self.key)} <= numbers or (
            self.number.isdecimal() and int(self.number) in numbers
        )

    def was_running_at(self, moment: float, slack_s: float = 2.0) -> bool:
        end = self.ended_at if self.state in ENDED else None
        begun = self.has_started and (self.started_at or 0) - slack_s <= moment
        return begun and (end is None or moment <= end + slack_s)

    def output_paths(self, user: str) -> list[str]:
        """The output files' paths. Slurm's own commands expand only some of the placeholders."""
        values = {
            **dict.fromkeys("jJ", self.number),
            **dict.fromkeys("nt", "0"),
            "A": self.array or self.number,
            "a": self.task or _NO_TASK,
            "b": (self.task or _NO_TASK)[-1],
            "N": self.batch_host or "",
            "r": str(self.restarts),
            "s": "batch",
            "u": user,
            "x": self.name,
            "%": "%",
        }

        def expand(placeholder: re.Match[str]) -> str:
            value, width = values[placeholder[2]], min(int(placeholder[1] or 0), 10)
            return value.zfill(width) if placeholder[2] in "AaJjnrt" else value

        def path_of(pattern: str) -> str:
            if "\\" in pattern:  # That turns every placeholder off.
                return pattern.replace("\\", "")
            path = _PLACEHOLDER.sub(expand, pattern)
            if "%b" in pattern and not os.path.exists(os.path.join(self.folder, path)):
                return _PLACEHOLDER.sub(expand, pattern.replace("%b", "%%b"))  # An older Slurm.
            return path

        paths = (os.path.join(self.folder, path_of(pattern)) for pattern in self.output_patterns)
        return list(dict.fromkeys(paths))


def node_names(nodes: str | None) -> list[str]:
    """`gpu01`, `gpu02` and `cpu7` for `gpu[01-02],cpu7`."""
    names: list[str] = []
    for group in _NODE_GROUP.findall(nodes or ""):
        parts = re.split(r"\[([^\]]*)\]", group)
        choices = (_numbers(part) if at % 2 else [part] for at, part in enumerate(parts))
        names += map("".join, itertools.product(*choices))
    return names


def task_indexes(ranges: str) -> list[str]:
    """2, 3, 4 and 5 for `2-5%2`."""
    return _numbers(ranges.partition("%")[0])


def task_count(ranges: str) -> int:
    return len(task_indexes(ranges))


def _numbers(ranges: str) -> list[str]:
    found = re.findall(r"(\d+)(?:-(\d+)(?::([1-9]\d*))?)?", ranges)
    return [
        str(number).zfill(len(first))
        for first, last, stride in found
        for number in range(int(first), int(last or first) + 1, int(stride or 1))
    ]
