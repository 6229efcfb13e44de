"""What signals do to a supervisor.

A queued job's environment is only in its supervisor, so the job would be lost with that process.
Once the job runs, the supervisor may die, since a viewer will start another.
"""

import signal

from tuiwatch.core.control import Request
from tuiwatch.core.faults import ignoring
from tuiwatch.core.runs import RunFolder


def ignore_hangups() -> None:
    signal.signal(signal.SIGHUP, _do_nothing)


def protect_queued_job(folder: RunFolder) -> None:
    """Ignore TERM, and take INT for a request to stop the run."""

    def request_stop(*_: object) -> None:
        with ignoring(OSError):  # The run was deleted, which ends its wait too.
            folder.control.send(Request(action="stop"))

    signal.signal(signal.SIGTERM, _do_nothing)
    signal.signal(signal.SIGINT, request_stop)


def end_protection() -> None:
    """Let TERM and INT end this process."""
    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, signal.SIG_DFL)


def _do_nothing(*_: object) -> None:
    """Unlike SIG_IGN, a handler is not inherited by the processes that the supervisor starts."""
