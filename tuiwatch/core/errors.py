"""Errors that are shown to the user as a message, without a traceback."""

import sys


class TuiwatchError(Exception):
    """Says what happened, with the values; `hint` says what to do next."""

    def __init__(self, message: str, *, hint: str | None = None, exit_code: int = 1) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.exit_code = exit_code

    def __str__(self) -> str:
        return f"{self.message} {self.hint}" if self.hint else self.message


class UsageError(TuiwatchError):
    """The command line, or a file that it names, asks for something impossible."""

    def __init__(self, message: str, *, hint: str | None = None) -> None:
        super().__init__(message, hint=hint, exit_code=2)


def require_extra(module: str, extra: str, purpose: str) -> None:
    """Raise, naming the install command, unless `module` can be imported."""
    from importlib.util import find_spec

    if find_spec(module) is None:
        from tuiwatch.core.installation import install_extra_command

        raise TuiwatchError(
            f"{purpose} needs {module}, which is not installed in tuiwatch's Python environment "
            f"({sys.prefix}).",
            hint=f"Install it with: {install_extra_command(extra, module)}",
        )


def leaves(error: BaseException) -> list[BaseException]:
    """The errors inside a task group's (perhaps nested) exception group."""
    if isinstance(error, BaseExceptionGroup):
        return [leaf for inner in error.exceptions for leaf in leaves(inner)]
    return [error]


def describe(error: BaseException) -> str:
    """One line for any error."""
    first = leaves(error)[0]
    if isinstance(first, TuiwatchError):
        return str(first)
    if isinstance(first, OSError) and first.strerror:
        return f"{first.filename}: {first.strerror}" if first.filename else first.strerror
    return f"{type(first).__name__}: {first}"
