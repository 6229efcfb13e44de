"""Errors that tuiwatch survives, made to leave a trace.

Training processes load this module, so `logging` is imported only when there is something to log.
"""

import os
from types import TracebackType

from tuiwatch.core.errors import TuiwatchError, describe, leaves

_MOST_REMEMBERED = 1000
_traces: dict[object, str] = {}
"""Where each error that was logged has gone. One that comes with every frame is logged once."""


def is_debugging() -> bool:
    return os.environ.get("TUIWATCH_DEBUG", "0") not in ("", "0")


def report(error: BaseException) -> str:
    """One line for the user. An error that no code expected has its traceback logged, and named."""
    first = leaves(error)[0]
    if isinstance(first, TuiwatchError | OSError):
        _log_expected(first)
        return describe(first)
    from tuiwatch.core.logs import log_traceback, without_secrets

    if (key := _identity(first)) not in _traces:
        path = log_traceback(error)
        _remember(key, f"; the traceback is in {path}" if path else "")
    return without_secrets(describe(first)) + _traces[key]


class ignoring:  # noqa: N801 (used like a function)
    """As `suppress` of contextlib, but what it swallows goes to `debug.log`."""

    def __init__(self, *expected: type[BaseException]) -> None:
        self._expected = expected

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> bool:
        if error is None or not isinstance(error, self._expected):
            return False
        _log_expected(error)
        return True


def _log_expected(error: BaseException) -> None:
    if is_debugging() and error.__traceback__ and (key := _identity(error)) not in _traces:
        import logging

        from tuiwatch.core.logs import set_up_logging

        _remember(key, "")
        set_up_logging()
        module, line = (
            error.__traceback__.tb_frame.f_globals["__name__"],
            error.__traceback__.tb_lineno,
        )
        logging.getLogger("tuiwatch").debug("%s:%d went on after %s", module, line, describe(error))


def _identity(error: BaseException) -> object:
    """The same for errors of one kind from the same lines."""
    lines, traceback = [], error.__traceback__
    while traceback:
        lines.append((traceback.tb_frame.f_code.co_filename, traceback.tb_lineno))
        traceback = traceback.tb_next
    return type(error), getattr(error, "errno", None), *lines


def _remember(key: object, where: str) -> None:
    if len(_traces) >= _MOST_REMEMBERED:
        _traces.clear()
    _traces[key] = where
