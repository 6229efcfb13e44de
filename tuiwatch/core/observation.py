"""A few seconds' look at a job's processes: taken on the job's host, and judged by the viewer."""

from typing import Literal

from tuiwatch.core.events.base import Record

DEFAULT_SECONDS = 5
LONGEST_SECONDS = 600
ASK_THERE = "There, this shows a stack: py-spy dump --nonblocking --pid PID"

StackProblem = Literal["no_py_spy", "not_permitted", "not_python", "failed"]


class Subject(Record, frozen=True, kw_only=True):
    """The job to look at, and for how long."""

    run: str
    pid: int | None = None
    """The root of the job's process tree, if its status says."""
    leased_devices: tuple[str, ...] = ()
    seconds: int = DEFAULT_SECONDS


class Frame(Record, frozen=True, kw_only=True):
    function: str
    file: str
    line: int
    is_users: bool = False
    """Whether the file is the user's own, and not part of Python or of an installed package."""
    source: str = ""
    """The text of a user's line, with secrets masked. Empty if the file has changed since."""


class Stack(Record, frozen=True, kw_only=True):
    frames: tuple[Frame, ...]
    """From the outermost call to the innermost."""
    count: int
    """How many samples found it."""


class Thread(Record, frozen=True, kw_only=True):
    is_main: bool
    stacks: tuple[Stack, ...]
    last: Stack | None = None
    """Where the samples ended, with the count of those in a row that found it there."""


class Process(Record, frozen=True, kw_only=True):
    pid: int
    parent: int
    name: str
    command: str = ""
    is_python: bool = False
    rank: int | None = None
    """From its environment, and so inherited by a rank's children."""
    world_size: int | None = None
    local_world_size: int | None = None
    state: str | None = None
    """The state that it was found in most often, as psutil names it."""
    kernel_wait: str | None = None
    """The kernel function that it was found waiting in most often."""
    cpu_percent: float | None = None
    """Of one core, for all of its threads."""
    memory_bytes: int | None = None
    wakeups: int | None = None
    """How often its main thread slept and woke. One that is stuck does not, however it waits."""
    threads: tuple[Thread, ...] = ()


class DeviceLoad(Record, frozen=True, kw_only=True):
    name: str
    utilization_percent: float | None = None


class Observation(Record, frozen=True, kw_only=True):
    seconds: float
    processes: tuple[Process, ...]
    """Parents come before their children."""
    devices: tuple[DeviceLoad, ...] = ()
    stack_problem: StackProblem | None = None
    """Why there are no stacks."""
    stack_error: str | None = None
    """What py-spy said, if it failed."""
    py_spy: str = "py-spy"
    """Its path on the job's host."""
    install_command: str | None = None
    """The command that installs py-spy there, if it is missing."""
