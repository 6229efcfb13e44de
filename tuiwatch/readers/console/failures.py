"""The lines in which a job says that it failed."""

import re

from tuiwatch.core.events.runs import Cause

MAX_MESSAGE = 600
MEMORY_CAUSES: tuple[Cause, ...] = ("device_memory", "host_memory")

_HINTS = (
    *("memory", "oom", "alloc_failed", "exhausted", "kill", "exitcode", "watchdog", "nccl"),
    *("time limit", "space left", "quota", "traceback"),
)
_HARMLESS = re.compile(r"this is not a failure|ran out of memory trying to allocate")
_MESSAGES: dict[Cause, str] = {
    "host_memory": (
        r"DefaultCPUAllocator: (?:can't allocate|not enough) memory|OOM when allocating.*CPU:\d"
        r"|[Oo]ut of memory: Killed process|Detected \d+ oom.kill event|task \d+: Out Of Memory"
        r"|DataLoader worker \(pid.*is killed by signal: Killed|insufficient shared memory"
        r"|^[\w.]*MemoryError(?<!OfMemoryError)\b|\[Errno 12\] Cannot allocate memory"
    ),
    "device_memory": (
        r"(?:CUDA|HIP|XPU|MPS backend) out of memory|(?:CUDA|HIP) error: out of memory"
        r"|CU(?:BLAS|DNN)_STATUS_ALLOC_FAILED|CUDA_ERROR_OUT_OF_MEMORY|OOM when allocating"
        r"|RESOURCE_EXHAUSTED: .*(?:[Oo]ut of memory|Error allocating device buffer)"
    ),
    "killed": (
        r"^Killed\s*$|line \d+: +\d+ Killed\b|failed \(exitcode: -9\)|Signal 9 \(SIGKILL\) received"
    ),
    "collective": (
        r"Watchdog caught collective operation timeout|ProcessGroupNCCL's watchdog got stuck"
        r"|Exception \(either an error or timeout\) detected by watchdog|NCCL error in"
    ),
    "time_limit": r"\*\*\* (?:JOB|STEP) \S+ ON \S+ CANCELLED AT \S+ DUE TO TIME LIMIT",
    "disk": r"No space left on device|Disk quota exceeded",
}
_CAUSES = {cause: re.compile(pattern) for cause, pattern in _MESSAGES.items()}
_EXCEPTION = re.compile(r"(?:\w+\.)*[A-Z_]\w*(?::|$)")
_OPENING = "Traceback (most recent call last)"
_MAX_STRAY_LINES = 5
_LONGEST_PREFIX = 200


def may_report_failure(line: str) -> bool:
    """A cheap test that rules out most lines before `cause_in`."""
    return any(map(line.lower().__contains__, _HINTS))


def cause_in(line: str) -> Cause | None:
    if _HARMLESS.search(line):
        return None
    return next((cause for cause, pattern in _CAUSES.items() if pattern.search(line)), None)


class Tracebacks:
    """Follows Python's tracebacks, so that the source that they quote is not read as metrics."""

    def __init__(self) -> None:
        self.inside = False
        self._stray_lines = 0
        self._prefix = _pattern_like("")
        self._has_prefix_on_each_line = False

    def begin_at(self, line: str) -> bool:
        prefix, opening, _ = line.partition(_OPENING)
        if not opening or line.startswith(("╭", "│")):
            return False
        self.inside, self._stray_lines = True, 0
        self._prefix = _pattern_like(prefix[:_LONGEST_PREFIX])
        self._has_prefix_on_each_line = False
        return True

    def without_prefix(self, line: str) -> str:
        """A launcher or a logger may put a rank, a host or a time before every line."""
        if not (prefix := self._prefix.match(line)):
            return line
        rest = line[prefix.end() :]
        self._has_prefix_on_each_line |= self.is_quoted_source(rest)
        return rest if self._has_prefix_on_each_line else line

    def is_quoted_source(self, line: str) -> bool:
        return line[:1].isspace()

    def ends_at(self, line: str) -> bool:
        """Whether this line, which is not indented, names the exception."""
        ended = bool(_EXCEPTION.match(line))
        self._stray_lines += 1  # Another process may be printing meanwhile.
        self.inside = not ended and self._stray_lines < _MAX_STRAY_LINES
        return ended


def _pattern_like(text: str) -> re.Pattern[str]:
    """Matches `text` with any other numbers, padded in any way."""
    return re.compile(r" *+\d++".join(map(re.escape, re.split(r" *\d+", text))))
