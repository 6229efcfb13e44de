"""The flags that say what happens when a job goes wrong: `--stop-on` and `--retries`."""

import argparse
import difflib
import shlex
from typing import get_args

from tuiwatch.cli import flags
from tuiwatch.core.errors import UsageError
from tuiwatch.core.settings import AlertKind

KINDS: tuple[str, ...] = get_args(AlertKind)


def add_failure_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--stop-on",
        type=_kinds,
        action="extend",
        metavar="KIND,...",
        help="stop the job when such an alert is raised, as in non_finite,diverged,stalled",
    )
    parser.add_argument(
        "--retries",
        type=flags.number(int, least=0),
        metavar="N",
        help="start the job again up to N times, after a failure or a stop for stalled",
    )
    parser.add_argument(
        "--retry-args",
        type=_words,
        metavar="WORDS",
        help="append these words to the command of each retry, as in '--resume last.pt'",
    )


def check_retries(arguments: argparse.Namespace, *, reads_a_pipe: bool) -> None:
    """Raise UsageError if `--retries` or `--retry-args` cannot work."""
    if arguments.retry_args and arguments.retries is None:
        raise UsageError("--retry-args does nothing without --retries.")
    if arguments.retries and reads_a_pipe:
        raise UsageError(
            "A job that reads --stdin or a <(...) argument uses it up, and cannot be retried.",
            hint="Put the input in a file that the job opens.",
        )


def _kinds(text: str) -> list[str]:
    if text == "none":  # It drops the kinds that `rerun` would keep.
        return []
    kinds = [kind.strip() for kind in text.split(",")]
    for kind in kinds:
        if kind not in KINDS:
            close = difflib.get_close_matches(kind.lower(), KINDS, n=1)
            hint = f"did you mean {close[0]}?" if close else f"choose from {', '.join(KINDS)}"
            raise argparse.ArgumentTypeError(f"there is no alert {kind!r}; {hint}")
    return kinds


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"cannot read the words: {error}") from error
