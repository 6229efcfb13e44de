"""Judges how a job ended by its last output, since only a process's parent gets its exit code."""

import re

from msgspec.structs import replace

from tuiwatch.core.events import JobStatus
from tuiwatch.core.scrollback import Scrollback
from tuiwatch.state import State

TAIL_BYTES = 256 << 10

_MOST_LINES_AFTER_ERROR = 100
"""Room for a long message, a launcher's report and a tracker's farewell."""
_JUDGED_LINES = 1000
"""Python's buffer of 8 KiB holds fewer."""
_SHOWN_LINES = 15
_IGNORED_TRACEBACK = re.compile(r"^Exception ignored .*\nTraceback .*\n(?:[ \t].*\n)*.*", re.M)
_UNCAUGHT_IN_MODULE = re.compile(r"in _run_module_as_main\n(?:[ \t].*\n)*(.*)")
"""`python -m` flushes its stdout after the traceback, so steps may follow a fatal one."""
_BOXED_TRACEBACK = re.compile(r"╰─+╯\n[\w.]+(?:Error|Exception)\b")
_FATAL_SIGNAL = re.compile(r"(?:^|\d )(?:Segmentation fault|Bus error|Illegal instruction|Aborted)")
_TERMINATED = re.compile(r"Terminated(?:$|  )|\[\d+\] +\d+ terminated  |zsh: terminated  ")


def ending_of(run: str, tail: bytes) -> JobStatus:
    """The status of a job whose output ends in `tail`. It never has an exit code."""
    screen = Scrollback()
    screen.feed(tail)
    lines = [line.rstrip() for line in screen.written() if line.strip()]
    text = _IGNORED_TRACEBACK.sub("", "\n".join(lines[-_JUDGED_LINES:]))
    uncaught = _UNCAUGHT_IN_MODULE.findall(text)
    errors = _last_errors(run, text) or uncaught
    is_terminated = any(map(_TERMINATED.match, lines[-1:]))
    if is_terminated or (errors and errors[-1].startswith("KeyboardInterrupt")):
        return JobStatus(run=run, status="cancelled")
    ended = JobStatus(run=run, status="exited", crashed=False)
    last_lines = tuple(line[:500] for line in lines[-_SHOWN_LINES:])
    is_fatal = any(map(_FATAL_SIGNAL.search, last_lines[-1:]))
    if errors or is_fatal or _BOXED_TRACEBACK.search("\n".join(last_lines)):
        detail = uncaught[-1][:500] if uncaught and errors is uncaught else None
        return replace(ended, crashed=True, detail=detail, last_lines=last_lines)
    return ended


def _last_errors(run: str, text: str) -> list[str]:
    """The errors near the end that no training step follows."""
    from tuiwatch.readers.console import ConsoleReader  # Its rules are slow to load.

    reader, state = ConsoleReader(run), State()
    state.apply([*reader.feed(f"{text}\n".encode(), None), *reader.close()])
    near_end = "\n".join(text.split("\n")[-_MOST_LINES_AFTER_ERROR:])
    messages = (failure.message for failure in state.run(run).failures)
    return [message for message in messages if message[:30] in near_end]
