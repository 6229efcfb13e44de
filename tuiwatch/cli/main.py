"""The command line's entry point. A command's module is imported only when it is used."""

import argparse
import contextlib
import gc
import itertools
import logging
import os
import shutil
import sys
from collections.abc import Sequence

from tuiwatch import __version__
from tuiwatch.cli.parsing import parse, parser_of_all_commands
from tuiwatch.cli.printing import say
from tuiwatch.core.environment import home
from tuiwatch.core.errors import TuiwatchError, leaves
from tuiwatch.core.faults import ignoring, report
from tuiwatch.core.logs import set_up_logging

_COMMANDS_THAT_NAME_RUNS = (
    *("open", "status", "compare", "diff", "report", "export", "output", "explain", "why"),
    *("stop", "wait", "edit", "rm"),
)
"""The commands that may name a Slurm job which no viewer has seen yet."""


def main(argv: Sequence[str] | None = None) -> int:
    gc.set_threshold(50_000)  # Imports and events make many objects, and hardly any cycles.
    for stream in sys.stdout, sys.stderr:
        with ignoring(AttributeError):
            stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        return _run_command(list(sys.argv[1:] if argv is None else argv))
    except KeyboardInterrupt:
        return 130
    except (Exception, BaseExceptionGroup) as raised:
        error = leaves(raised)[0]
        if isinstance(error, BrokenPipeError):  # As in `tuiwatch export run | head`.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            return 0
        if isinstance(error, KeyboardInterrupt):
            return 130
        say(f"tuiwatch: {report(raised)}")
        return error.exit_code if isinstance(error, TuiwatchError) else 1


def _run_command(argv: list[str]) -> int:
    if "_ARGCOMPLETE" in os.environ:  # The script of `tuiwatch completion` is asking.
        from tuiwatch.cli.completion import complete

        complete(parser_of_all_commands())
    module, arguments = parse(argv)
    set_up_logging()
    logging.getLogger(__name__).debug("tuiwatch %s starts %s", __version__, module.__name__)
    _prepare_home(module.__name__.removeprefix("tuiwatch.cli."), arguments)
    code = int(module.main(arguments))
    with ignoring(OSError) if sys.stdout.isatty() else contextlib.nullcontext():
        sys.stdout.flush()
    return code


def _prepare_home(command: str, arguments: argparse.Namespace) -> None:
    """Warn of forgotten pods, delete abandoned copies of logs, and add runs for new Slurm jobs."""
    arguments.warnings = [] if command == "serve" else _pod_warnings()
    for warning in arguments.warnings:
        say(f"tuiwatch: {warning}")
    if os.path.isdir(home() / "copies"):
        from tuiwatch.remote.scratch import remove_abandoned

        remove_abandoned()
    if command in _COMMANDS_THAT_NAME_RUNS and shutil.which("squeue"):
        from tuiwatch.slurm.sources import find_new_jobs

        find_new_jobs(_references(arguments), wants_newest=command in ("stop", "wait", "open"))


def _references(arguments: argparse.Namespace) -> list[str]:
    """The runs of this machine that the command names."""
    given = {} if arguments.ssh else vars(arguments)
    several = (given.get(name) or () for name in ("targets", "runs"))
    return [*itertools.chain(*several), *filter(None, map(given.get, ("run", "target", "a", "b")))]


def _pod_warnings() -> list[str]:
    if not os.path.isdir(home() / "pods"):
        return []
    from tuiwatch.pods.records import orphan_warnings

    return orphan_warnings()
