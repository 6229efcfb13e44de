"""The command line's words to a command's module and its arguments."""

import argparse
import importlib
import os
import shlex
import sys
from collections import Counter
from types import ModuleType
from typing import NoReturn

from tuiwatch import __version__
from tuiwatch.cli.flags import DEFAULTS, VALUED, add_common_flags
from tuiwatch.core.errors import UsageError
from tuiwatch.core.faults import ignoring
from tuiwatch.core.text import one_line

COMMANDS = {
    "run": "start a command and watch it",
    "open": "watch runs, or logs that something else wrote",
    "status": "print the state once",
    "export": "print every point of a run",
    "output": "print a job's own output",
    "stop": "cancel a run",
    "rm": "delete finished runs",
    "sweep": "search hyperparameters over the GPUs",
    "bench": "measure training, and say whether to train here or rent",
    "pod": "run a job on a rented pod",
    "doctor": "say what was found, what was not, and why",
}
_UNLISTED = ("serve",)
_TAKE_A_COMMAND = ("run", "bench", "pod")
_ONLY_BEFORE_THE_PROGRAM = ("--metric", "--stdin", "--min-cuda", "--linger")
"""Every flag that `run`, `bench` or `pod run` has gained since version 0.1.0 belongs here."""


class _ParseError(Exception):
    def __init__(self, parser: argparse.ArgumentParser, message: str) -> None:
        self.parser, self.message = parser, message


class _Parser(argparse.ArgumentParser):
    """Raises on a mistake, so that a line can be tried in more than one way."""

    def error(self, message: str) -> NoReturn:
        raise _ParseError(self, message)


def parse(argv: list[str]) -> tuple[ModuleType, argparse.Namespace]:
    name = _command_in(argv)
    if name is not None and name not in (*COMMANDS, *_UNLISTED):
        hint = f"To watch it: tuiwatch open {name}" if os.path.exists(name) else None
        raise UsageError(
            f"There is no command {name!r}.", hint=hint or f"Choose from: {', '.join(COMMANDS)}."
        )
    module = importlib.import_module(f"tuiwatch.cli.{name or 'machine'}")
    parser = _parser(name, module)
    ours, jobs = _split_off_job(parser, argv) if name in _TAKE_A_COMMAND else (argv, [])
    try:
        arguments = parser.parse_args(ours)
    except _ParseError as mistake:
        argparse.ArgumentParser.error(mistake.parser, mistake.message)
    arguments.command = [*getattr(arguments, "command", ()), *jobs]
    for flag, default in DEFAULTS.items():
        vars(arguments).setdefault(flag, default)
    arguments.ssh = [ours[at + 1] for at in range(len(ours) - 1) if ours[at] == "--ssh"]
    arguments.ssh += [word.removeprefix("--ssh=") for word in ours if word.startswith("--ssh=")]
    return module, arguments


def _parser(name: str | None, module: ModuleType) -> _Parser:
    parser = _Parser(
        prog="tuiwatch",
        description="Which run is on which GPU or TPU, how it is doing, and what starts next.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"tuiwatch {__version__}")
    add_common_flags(parser)
    commands = parser.add_subparsers(title="commands", metavar="[COMMAND]")
    for each in [name] if name else COMMANDS:
        command = commands.add_parser(
            each, help=COMMANDS.get(each), description=module.__doc__, allow_abbrev=False
        )
        if name:
            module.configure(command)
            add_common_flags(command)
    return parser


def _split_off_job(parser: _Parser, argv: list[str]) -> tuple[list[str], list[str]]:
    """The words for tuiwatch to parse, and those that go to the job exactly as given.

    What follows `--` or the program is the job's. But flags between the program and `--` are
    tuiwatch's if they all are ones that it had in version 0.1.0, which took them.
    """
    dashes = argv.index("--") if "--" in argv else len(argv)
    ours, jobs = argv[:dashes], argv[dashes + 1 :]
    program = next((at for at in range(dashes) if _positionals(parser, ours[: at + 1])), None)
    if program is None:
        return ours, jobs
    behind = ours[program:]
    kept = _positionals(parser, ours)
    if kept is None or any(word.partition("=")[0] in _ONLY_BEFORE_THE_PROGRAM for word in behind):
        return argv[:program], argv[program:]
    if taken := list((Counter(behind) - Counter(kept)).elements()):
        example = shlex.join(["tuiwatch", *argv[:program], "--", *behind, *jobs])
        note = f"took {shlex.join(taken)} as its own. If it is the job's, use --: {example}"
        print(one_line(f"tuiwatch: {note}"), file=sys.stderr)
    return ours, jobs


def _positionals(parser: _Parser, words: list[str]) -> list[str] | None:
    """The job's words among these; None if tuiwatch cannot parse them."""
    with ignoring(_ParseError):
        silent = [word for word in words if word not in ("-h", "--help")]
        return list(getattr(parser.parse_args(silent), "command", ()))
    return None


def _command_in(argv: list[str]) -> str | None:
    words = iter(argv)
    for word in words:
        if word in VALUED:
            next(words, None)
        elif not word.startswith("-"):
            return word
    return None
