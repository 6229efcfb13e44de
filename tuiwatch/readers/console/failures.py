"""The lines in which a job says that it failed."""

import re

from tuiwatch.core.events.runs import Cause

MAX_MESSAGE = 600
MEMORY_CAUSES: tuple[Cause, ...] = ("device_memory", "host_memory")
SLURMS_MEMORY_KILL = (
    r"Detected \d+ oom.kill event|exceeded (?:virtual )?memory limit \(\d+ > \d+\), being killed"
)
"""What a node prints as it ends a step for its memory, with cgroups and without."""

_HINTS = (
    *("memory", "oom", "alloc_failed", "exhausted", "kill", "exitcode", "watchdog", "nccl"),
    *("time limit", "space left", "quota", "traceback", "exception ignored"),
    *("slurmstepd: ", "srun: "),
)
_HARMLESS = re.compile(r"this is not a failure|ran out of memory trying to allocate")
_MESSAGES: dict[Cause, str] = {
    "host_memory": (
        r"DefaultCPUAllocator: (?:can't allocate|not enough) memory|OOM when allocating.*CPU:\d"
        rf"|[Oo]ut of memory: Killed process|{SLURMS_MEMORY_KILL}|task \d+: Out Of Memory"
        r"|DataLoader worker \(pid.*is killed by signal: Killed|insufficient shared memory"
        r"|^[\w.]*MemoryError(?<!OfMemoryError)\b|\[Errno 12\] Cannot allocate memory"
    ),
    "device_memory": (
        r"(?:CUDA\]:|CUDA|HIP|XPU|MPS backend) out of memory|cupy\.cuda\.memory\.OutOfMemoryError"
        r"|(?i:\b(?:cuda|hip) ?(?:runtime )?(?:error|fail)\w*(?: with error| in \w+)?"
        r"[ (]*[:\d'][\d :()']*out of memory)"
        r"|CU(?:(?:BLAS|DNN|SOLVER|SPARSE)_STATUS|FFT)_ALLOC_FAILED|CUDA_ERROR_OUT_OF_MEMORY"
        r"|OOM when allocating"
        r"|RESOURCE_EXHAUSTED: .*(?:[Oo]ut of memory|Error allocating device buffer)"
    ),
    "killed": (
        r"(?:^|(?<=\d))Killed\s*$|line \d+: +\d+ Killed\b|failed \(exitcode: -9\)"
        r"|Signal 9 \(SIGKILL\) received"
    ),
    "collective": (
        r"Watchdog caught collective operation timeout|ProcessGroupNCCL's watchdog got stuck"
        r"|Exception \(either an error or timeout\) detected by watchdog|NCCL error in"
    ),
    "time_limit": r"\*\*\* (?:JOB|STEP) \S+ ON \S+ CANCELLED AT \S+ DUE TO TIME LIMIT",
    "disk": r"No space left on device|Disk quota exceeded",
}
_CAUSES = {cause: re.compile(pattern) for cause, pattern in _MESSAGES.items()}
_EXCEPTION = re.compile(r"(?!(?:DEBUG|INFO|WARNING):)(?:\w+\.)*[A-Z_]\w*(?::|$)")
_USUAL_EXCEPTION = re.compile(r"[\w.]*(?:Error|Exception|Interrupt)(?::|$)")
_SLURMS_MESSAGE = re.compile(r"slurmstepd: |srun: ")
_TRACEBACK = "Traceback (most recent call last)"
_FRAME = '  File "'
_MAX_STRAY_LINES = 5
_LONGEST_PREFIX = 200


def may_report_failure(line: str) -> bool:
    """A cheap test that rules out most lines before `cause_in`."""
    return any(map(line.lower().__contains__, _HINTS))


def cause_in(line: str) -> Cause | None:
    if _HARMLESS.search(line):
        return None
    return next((cause for cause, pattern in _CAUSES.items() if pattern.search(line)), None)


def text_before_failure(line: str) -> str:
    """Empty if the line neither reports a failure nor has a message of Slurm's."""
    if message := _SLURMS_MESSAGE.search(line):
        return line[: message.start()]
    if cause := cause_in(line):
        return _CAUSES[cause].split(line, maxsplit=1)[0]
    return line.partition(_TRACEBACK)[0] if _TRACEBACK in line else ""


class Tracebacks:
    """Follows Python's tracebacks, so that the source that they quote is not read as metrics."""

    def __init__(self) -> None:
        self.inside = False
        self.is_ignored = False
        """Whether Python only reported this exception and went on, as it does in `__del__`."""
        self._stray_lines = 0
        self._prefix: str | None = None
        self._any_prefix = _pattern_like("")

    def begin_at(self, line: str) -> bool:
        if "Exception ignored " in line:
            self.is_ignored = True
        elif _TRACEBACK in line and not line.startswith(("╭", "│")):
            self.is_ignored &= self.inside and self._prefix is None and not self._stray_lines
        else:
            return False
        self.inside, self._stray_lines, self._prefix = True, 0, None
        return True

    def is_quoted_source(self, line: str) -> bool:
        """A launcher or a logger may put a rank, a host or a time before every line."""
        if 0 <= (at := line.find(_FRAME)) <= _LONGEST_PREFIX:
            self._stray_lines = 0
            if self._prefix is None:
                self._prefix, self._any_prefix = line[:at], _pattern_like(line[:at])
        return self._without_prefix(line)[:1].isspace()

    def exception_in(self, line: str) -> str | None:
        """The exception, if this line, which quotes no source, ends the traceback with it."""
        text = self._without_prefix(line)
        # Another process may be printing meanwhile, and its prefix differs, as a later time does.
        is_in_doubt = not line.startswith(self._prefix or "")
        ended = (_USUAL_EXCEPTION if is_in_doubt else _EXCEPTION).match(text)
        self._stray_lines += 1
        self.inside = not ended and self._stray_lines < _MAX_STRAY_LINES
        return text if ended else None

    def _without_prefix(self, line: str) -> str:
        prefix = self._any_prefix.match(line) if self._prefix else None
        return line[prefix.end() :] if prefix else line


def _pattern_like(text: str) -> re.Pattern[str]:
    """Matches `text` with any other numbers, padded in any way."""
    return re.compile(r" *+\d++".join(map(re.escape, re.split(r" *\d+", text))))
