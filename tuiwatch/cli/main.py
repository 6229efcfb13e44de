"""The command line's frame. A command's module is imported only when it is used."""

import argparse
import contextlib
import gc
import importlib
import os
import sys
from collections.abc import Sequence
from types import ModuleType

from tuiwatch import __version__
from tuiwatch.cli.flags import DEFAULTS, VALUED, add_common_flags
from tuiwatch.core.errors import TuiwatchError, UsageError, describe, leaves
from tuiwatch.core.runs import home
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


def main(argv: Sequence[str] | None = None) -> int:
    gc.set_threshold(50_000)  # Imports and events make many objects, and hardly any cycles.
    for stream in sys.stdout, sys.stderr:
        with contextlib.suppress(AttributeError):
            stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        module, arguments = _parse(list(sys.argv[1:] if argv is None else argv))
        arguments.warnings = _orphan_warnings() if module.__name__ != "tuiwatch.cli.serve" else []
        for warning in arguments.warnings:
            print(f"tuiwatch: {one_line(warning)}", file=sys.stderr)
        code = int(module.main(arguments))
        with contextlib.suppress(OSError) if sys.stdout.isatty() else contextlib.nullcontext():
            sys.stdout.flush()
        return code
    except KeyboardInterrupt:
        return 130
    except (TuiwatchError, OSError, BaseExceptionGroup) as raised:
        error = leaves(raised)[0]
        if isinstance(error, BrokenPipeError):  # As in `tuiwatch export run | head`.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            return 0
        if isinstance(error, KeyboardInterrupt):
            return 130
        if not isinstance(error, TuiwatchError | OSError):
            raise
        print(f"tuiwatch: {one_line(describe(error))}", file=sys.stderr)
        return error.exit_code if isinstance(error, TuiwatchError) else 1


def _orphan_warnings() -> list[str]:
    if not os.path.isdir(home() / "pods"):
        return []
    from tuiwatch.pods.records import orphan_warnings

    return orphan_warnings()


def _parse(argv: list[str]) -> tuple[ModuleType, argparse.Namespace]:
    name = _command_in(argv)
    if name is not None and name not in (*COMMANDS, *_UNLISTED):
        hint = f"To watch it: tuiwatch open {name}" if os.path.exists(name) else None
        raise UsageError(
            f"There is no command {name!r}.", hint=hint or f"Choose from: {', '.join(COMMANDS)}."
        )
    module = importlib.import_module(f"tuiwatch.cli.{name or 'machine'}")
    parser = argparse.ArgumentParser(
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
    # Whatever follows `--` is the job's, exactly as given.
    split = argv.index("--") if "--" in argv and name in _TAKE_A_COMMAND else len(argv)
    arguments = parser.parse_args(argv[:split])
    arguments.command = [*getattr(arguments, "command", ()), *argv[split + 1 :]]
    for flag, default in DEFAULTS.items():
        vars(arguments).setdefault(flag, default)
    arguments.ssh = [argv[at + 1] for at in range(split - 1) if argv[at] == "--ssh"]
    arguments.ssh += [word[6:] for word in argv[:split] if word.startswith("--ssh=")]
    return module, arguments


def _command_in(argv: list[str]) -> str | None:
    words = iter(argv)
    for word in words:
        if word in VALUED:
            next(words, None)
        elif not word.startswith("-"):
            return word
    return None
