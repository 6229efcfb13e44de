"""Logs the errors that tuiwatch catches and survives.

Training processes load this module, so `logging` is imported only when there is something to log.
"""

from types import TracebackType

from tuiwatch.core.environment import is_debugging
from tuiwatch.core.errors import TuiwatchError, describe, leaves

_MAX_REMEMBERED = 1000
_logged_errors: dict[object, str] = {}
"""For each logged error, the text that names its log file. A repeated error is logged only once."""


def report(error: BaseException) -> str:
    """One line for the user. For an unexpected error, it logs the traceback and names the file."""
    first = leaves(error)[0]
    if isinstance(first, TuiwatchError | OSError):
        _log_expected(first)
        return describe(first)
    from tuiwatch.core.logs import log_traceback, without_secrets

    if (key := _identity(first)) not in _logged_errors:
        path = log_traceback(error)
        _remember(key, f"; the traceback is in {path}" if path else "")
    return without_secrets(describe(first)) + _logged_errors[key]


class ignoring:  # noqa: N801 (used like a function)
    """Like `contextlib.suppress`, but each suppressed error is logged to `debug.log`."""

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
    if is_debugging() and error.__traceback__ and (key := _identity(error)) not in _logged_errors:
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
    """A key that is equal for errors of the same type, raised from the same lines."""
    lines, traceback = [], error.__traceback__
    while traceback:
        lines.append((traceback.tb_frame.f_code.co_filename, traceback.tb_lineno))
        traceback = traceback.tb_next
    return type(error), getattr(error, "errno", None), *lines


def _remember(key: object, where: str) -> None:
    if len(_logged_errors) >= _MAX_REMEMBERED:
        _logged_errors.clear()
    _logged_errors[key] = where
