"""Parses the command line, and finds the module of the command that it names."""

import argparse
import importlib
import os
import shlex
import sys
from collections import Counter
from collections.abc import Mapping
from types import ModuleType
from typing import Any, NamedTuple, NoReturn

from tuiwatch import __version__
from tuiwatch.cli.flags import (
    DEFAULTS,
    FLAGS_WITH_A_VALUE,
    SSH_FLAGS,
    START_FLAGS,
    VIEW_FLAGS,
    add_common_flags,
)
from tuiwatch.cli.printing import say
from tuiwatch.core.errors import UsageError
from tuiwatch.core.faults import ignoring
from tuiwatch.core.masking import mask_command


class Command(NamedTuple):
    summary: str
    common_flags: tuple[str, ...] = ()
    """The common flags that the command's help lists."""


_WATCHING = (*VIEW_FLAGS, *SSH_FLAGS, "--notify", "--tpu-address")
COMMANDS = {
    "run": Command(
        "start a command and watch it",
        (*VIEW_FLAGS, *START_FLAGS, "--no-output", *SSH_FLAGS, "--tpu-address"),
    ),
    "adopt": Command(
        "make a lasting run, with alerts, of a job that is already running",
        ("--notify", "--tpu-address"),
    ),
    "open": Command("watch runs, or logs that something else wrote", _WATCHING),
    "status": Command("print the devices and runs once", (*SSH_FLAGS, "--tpu-address")),
    "compare": Command("rank runs by a metric, with the settings that differ", SSH_FLAGS),
    "diff": Command("print what differed between two runs", SSH_FLAGS),
    "report": Command("write a ranking with its charts as a page or a figure", SSH_FLAGS),
    "rerun": Command(
        "start a run's command again, or continue the run",
        (*VIEW_FLAGS, *START_FLAGS, "--no-output", *SSH_FLAGS, "--tpu-address"),
    ),
    "export": Command("print every point of runs", SSH_FLAGS),
    "output": Command("print a job's own output", SSH_FLAGS),
    "explain": Command("say how a run's output or a log is read", SSH_FLAGS),
    "why": Command("say why a running job is stuck or slow", (*SSH_FLAGS, "--tpu-address")),
    "stop": Command("stop running or queued jobs", SSH_FLAGS),
    "wait": Command("wait until runs have ended", SSH_FLAGS),
    "edit": Command("rename runs, or change their tags, note, headline or priority"),
    "rm": Command("delete finished runs"),
    "sweep": Command("search hyperparameters over the GPUs", (*VIEW_FLAGS, *START_FLAGS)),
    "bench": Command(
        "measure training, and say whether to train here or rent",
        (*VIEW_FLAGS, *START_FLAGS, "--tpu-address"),
    ),
    "pod": Command("run a job on a rented GPU"),
    "doctor": Command("check this machine, and print what a bug report needs", ("--tpu-address",)),
    "completion": Command("print a completion script for a shell"),
}
_DESCRIPTION = """\
examples:
  tuiwatch                                   show this machine's GPUs and runs
  tuiwatch run python train.py --lr 3e-4     start a job and watch it
  tuiwatch run --gpus 2 ./finetune.sh        wait for two free GPUs first
  tuiwatch open train                        come back to the run named train
  tuiwatch compare                           rank the runs started in this folder
  tuiwatch why train                         say why it is stuck or slow
  tuiwatch open runs/ nohup.out              chart logs that you already have
  tuiwatch --ssh box1 --ssh box2             show other machines too

`tuiwatch COMMAND --help` describes a command."""
_UNLISTED = ("serve",)
_TAKE_A_COMMAND = ("run", "bench", "pod")
_ONLY_BEFORE_THE_PROGRAM = (
    *("--metric", "--stdin", "--min-cuda", "--linger", "--tag", "--note"),
    *("--after", "--priority", "--gpu-memory", "--stop-on", "--retries", "--retry-args"),
)
"""Every flag that `run`, `bench` or `pod run` has gained since version 0.1.0 belongs here."""


class _ParseError(Exception):
    def __init__(self, parser: argparse.ArgumentParser, message: str) -> None:
        self.parser, self.message = parser, message


class _Parser(argparse.ArgumentParser):
    """Raises on a mistake, so that a line can be tried in more than one way."""

    def error(self, message: str) -> NoReturn:
        raise _ParseError(self, message)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """argparse would take the `--resume` of `--retry-args --resume` for a flag of ours."""
        words = list(sys.argv[1:] if args is None else args)
        while "--retry-args" in words[:-1]:
            at = words.index("--retry-args")
            words[at : at + 2] = [f"--retry-args={words[at + 1]}"]
        return super().parse_known_args(words, namespace)


def parse(argv: list[str]) -> tuple[ModuleType, argparse.Namespace]:
    name = _command_in(argv)
    if name is not None and name not in (*COMMANDS, *_UNLISTED):
        hint = f"Choose from: {', '.join(COMMANDS)}. `tuiwatch --help` describes them."
        if os.path.exists(name):
            hint = f"To watch it: tuiwatch open {name}"
        raise UsageError(f"There is no command {name!r}.", hint=hint)
    module = importlib.import_module(f"tuiwatch.cli.{name or 'machine'}")
    parser = _parser({name: module} if name else {})
    ours, jobs = _split_off_job(parser, argv) if name in _TAKE_A_COMMAND else (argv, [])
    if name == "rerun":
        ours, jobs = _split_at_dashes(argv)
    try:
        if name == "rerun":
            _refuse_jobs_flags(parser.parse_known_args(ours)[1], jobs)
        arguments = parser.parse_args(ours)
    except _ParseError as mistake:
        argparse.ArgumentParser.error(mistake.parser, mistake.message)
    arguments.command = [*getattr(arguments, "command", ()), *jobs]
    for flag, default in DEFAULTS.items():
        vars(arguments).setdefault(flag, default)
    arguments.ssh = [ours[at + 1] for at in range(len(ours) - 1) if ours[at] == "--ssh"]
    arguments.ssh += [word.removeprefix("--ssh=") for word in ours if word.startswith("--ssh=")]
    return module, arguments


def parser_of_all_commands() -> argparse.ArgumentParser:
    return _parser({name: importlib.import_module(f"tuiwatch.cli.{name}") for name in COMMANDS})


def _parser(modules: Mapping[str, ModuleType]) -> _Parser:
    """A parser of these commands. Without any, it lists them all, for the help."""
    parser = _Parser(
        prog="tuiwatch",
        usage="tuiwatch [COMMAND] [flags]",
        description=_DESCRIPTION,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"tuiwatch {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", prog="tuiwatch")
    add_common_flags(parser, _WATCHING)
    for each in modules or COMMANDS:
        module = modules.get(each)
        summary, common_flags = COMMANDS.get(each, Command(""))
        command = commands.add_parser(
            each, help=summary, description=module.__doc__ if module else None, allow_abbrev=False
        )
        if module:
            module.configure(command)
            add_common_flags(command, common_flags)
    return parser


def _split_off_job(parser: _Parser, argv: list[str]) -> tuple[list[str], list[str]]:
    """The words for tuiwatch to parse, and those that go to the job exactly as given.

    What follows `--` or the program is the job's. But flags between the program and `--` are
    tuiwatch's if they all are ones that it had in version 0.1.0, which took them.
    """
    ours, jobs = _split_at_dashes(argv)
    program = next((at for at in range(len(ours)) if _positionals(parser, ours[: at + 1])), None)
    if program is None:
        return ours, jobs
    behind = ours[program:]
    kept = _positionals(parser, ours)
    if kept is None or any(word.partition("=")[0] in _ONLY_BEFORE_THE_PROGRAM for word in behind):
        return argv[:program], argv[program:]
    if taken := list((Counter(behind) - Counter(kept)).elements()):
        example = shlex.join(mask_command(["tuiwatch", *argv[:program], "--", *behind, *jobs]))
        note = f"took {shlex.join(taken)} as its own. If it is the job's, use --: {example}"
        say(f"tuiwatch: {note}")
    return ours, jobs


def _refuse_jobs_flags(unknown: list[str], after_dashes: list[str]) -> None:
    if unknown:
        words = mask_command(unknown)
        example = shlex.join([*words, *mask_command(after_dashes)])
        hint = f"The job's arguments go after --, as in: tuiwatch rerun RUN -- {example}"
        raise UsageError(f"rerun does not take {shlex.join(words)}.", hint=hint)


def _split_at_dashes(argv: list[str]) -> tuple[list[str], list[str]]:
    dashes = argv.index("--") if "--" in argv else len(argv)
    return argv[:dashes], argv[dashes + 1 :]


def _positionals(parser: _Parser, words: list[str]) -> list[str] | None:
    """The words that argparse leaves for the job; None if it cannot parse them."""
    with ignoring(_ParseError):
        silent = [word for word in words if word not in ("-h", "--help")]
        return list(getattr(parser.parse_args(silent), "command", ()))
    return None


def _command_in(argv: list[str]) -> str | None:
    words = iter(argv)
    for word in words:
        if word in FLAGS_WITH_A_VALUE:
            next(words, None)
        elif not word.startswith("-"):
            return word
    return None
