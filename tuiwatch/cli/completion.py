"""Print a script that completes commands, flags and the names of runs in a shell.

For bash or zsh, put `eval "$(tuiwatch completion bash)"` in its start-up file. For fish, save the
script as ~/.config/fish/completions/tuiwatch.fish.
"""

import argparse
import os
from typing import Any

import argcomplete
from argcomplete.completers import BaseCompleter, FilesCompleter

from tuiwatch.core.annotations import read_annotations
from tuiwatch.core.runs import RunFolder, all_runs


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))


def main(arguments: argparse.Namespace) -> int:
    print(argcomplete.shellcode(["tuiwatch"], shell=arguments.shell))
    return 0


def complete(parser: argparse.ArgumentParser) -> None:
    """Answer the shell's script, and exit."""
    argcomplete.autocomplete(parser, always_complete_options=False, default_completer=_Completer())


class _Completer(BaseCompleter):
    def __call__(self, *, prefix: str, action: argparse.Action, **context: Any) -> list[str]:
        if action.dest in ("tag", "untag"):
            return _tags()
        if action.metavar in ("N", "SIZE"):
            return []
        if action.metavar == "PID":
            return _python_pids()
        runs = _run_references(prefix) if action.metavar in ("RUN", "TARGET", "A", "B") else []
        files = [] if action.metavar == "RUN" else FilesCompleter()(prefix, **context)
        return [*runs, *files]


def _run_references(prefix: str) -> list[str]:
    """Ids, tags and trials are many, so they are offered only once their start is typed."""
    references = []
    for run in all_runs():
        if not run.parent or "/" in prefix:
            references.append(run.name)
        if run.kind == "sweep" and "/" in prefix:
            references.append(f"{run.name}/best")
        if len(prefix) > 1:
            references.append(run.run)
    if prefix.startswith("tag"):
        references += [f"tag:{tag}" for tag in _tags()]
    return [reference for reference in dict.fromkeys(references) if reference.isprintable()]


def _python_pids() -> list[str]:
    import psutil

    return [
        str(process.pid)
        for process in psutil.process_iter(["exe", "uids", "cmdline"])
        if os.path.basename(process.info["exe"] or "").startswith("python")
        and process.info["uids"].real == os.getuid()
        and not any("tuiwatch" in os.path.basename(word) for word in process.info["cmdline"] or ())
    ]


def _tags() -> list[str]:
    annotations = filter(None, (read_annotations(RunFolder.of(run.run)) for run in all_runs()))
    return sorted({tag for each in annotations for tag in each.tags})
