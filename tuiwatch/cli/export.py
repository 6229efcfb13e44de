"""Print every point of a run or a log: run, name, step, time and value."""

import argparse
import sys

import anyio

from tuiwatch.cli import flags
from tuiwatch.cli.snapshot import snapshot
from tuiwatch.cli.sources import of_targets
from tuiwatch.cli.viewing import say
from tuiwatch.core.text import one_line
from tuiwatch.state import State
from tuiwatch.views import export, words


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("target", metavar="TARGET", help="a run, a path or HOST:PATH")
    parser.add_argument("--format", choices=("csv", "jsonl"), default="csv")
    flags.add_reading_flags(parser)


def main(arguments: argparse.Namespace) -> int:
    state = _read(arguments)
    if not _is_whole(state):
        say("tuiwatch: the job has ended; waiting for the rest of its output to be read.")
    while not _is_whole(state):
        state = _read(arguments)
    write = export.write_csv if arguments.format == "csv" else export.write_jsonl
    write(state, state.runs.values(), sys.stdout)
    for run in state.runs.values():
        for notice in words.notices(run):
            say(one_line(f"tuiwatch: {run.name}: {notice.message}"))
    return 0


def _read(arguments: argparse.Namespace) -> State:
    return anyio.run(snapshot, of_targets(arguments, [arguments.target]))


def _is_whole(state: State) -> bool:
    return not any(run.job and run.job.provisional for run in state.runs.values())
