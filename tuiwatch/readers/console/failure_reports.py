"""Reports each failure that an output tells of, after the points that came before it."""

from collections.abc import Callable

from tuiwatch.core.events.runs import Cause
from tuiwatch.core.text import one_line
from tuiwatch.readers.console.failures import MAX_MESSAGE, Tracebacks, cause_in
from tuiwatch.readers.console.history import History
from tuiwatch.readers.console.interpreter import Interpreter
from tuiwatch.readers.console.kinds import Kinds

_MAX_AT_ONE_STEP = 200


class FailureReports:
    def __init__(
        self, history: History, kinds: Kinds, on_failure: Callable[[Cause, str], None]
    ) -> None:
        self._history, self._kinds, self._on_failure = history, kinds, on_failure
        self.tracebacks = Tracebacks()
        self._step: int | None = None
        self._count_at_step = 0

    @property
    def has_reported(self) -> bool:
        return self._count_at_step > 0

    def look_in(self, line: str) -> bool:
        """Whether `line` tells of a failure, or begins a traceback."""
        if self.tracebacks.begin_at(line):
            return True
        if cause := cause_in(line):
            self._report(cause, line)
        return cause is not None

    def follow_traceback(self, line: str) -> bool:
        """Whether `line` is part of the traceback that has begun."""
        tracebacks = self.tracebacks
        if tracebacks.is_quoted_source(line) or tracebacks.begin_at(line):
            return True
        exception = tracebacks.exception_in(line)
        if exception and not tracebacks.is_ignored:
            self._report(cause_in(exception) or "exception", exception)
        return exception is not None

    def _report(self, cause: Cause, line: str) -> None:
        step, is_first = self._history.interpreter.progress.step, not self.has_reported
        self._count_at_step = self._count_at_step + 1 if step == self._step else 1
        self._step = step
        if self._count_at_step > _MAX_AT_ONE_STEP:
            return
        if is_first:  # Points that came after a failure would say that the script caught it.
            self._kinds.classify_all(is_final=False)
        self._history.add(Interpreter.note_failure, self._kinds.take_changed())
        if is_first:
            self._history.settle()
        self._on_failure(cause, one_line(line.strip()[:MAX_MESSAGE]))
