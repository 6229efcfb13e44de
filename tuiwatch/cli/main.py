"""The command line's frame. A command's module is imported only when it is used."""

import contextlib
import gc
import os
import sys
from collections.abc import Sequence

from tuiwatch.cli.parsing import parse
from tuiwatch.core.errors import TuiwatchError, describe, leaves
from tuiwatch.core.runs import home
from tuiwatch.core.text import one_line


def main(argv: Sequence[str] | None = None) -> int:
    gc.set_threshold(50_000)  # Imports and events make many objects, and hardly any cycles.
    for stream in sys.stdout, sys.stderr:
        with contextlib.suppress(AttributeError):
            stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        module, arguments = parse(list(sys.argv[1:] if argv is None else argv))
        arguments.warnings = _orphan_warnings() if module.__name__ != "tuiwatch.cli.serve" else []
        for warning in arguments.warnings:
            print(f"tuiwatch: {one_line(warning)}", file=sys.stderr)
        if os.path.isdir(home() / "copies"):
            from tuiwatch.remote.scratch import remove_abandoned

            remove_abandoned()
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
