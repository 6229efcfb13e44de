"""Print every point of a run or a log: run, name, step, time and value."""

import argparse
import sys

import anyio

from tuiwatch.cli import flags
from tuiwatch.cli.snapshot import snapshot
from tuiwatch.cli.sources import local_run, of_targets
from tuiwatch.cli.viewing import say
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.text import one_line
from tuiwatch.remote.mirror_check import why_behind
from tuiwatch.state import State
from tuiwatch.views import export, formatting


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("target", metavar="TARGET", help="a run, a path or HOST:PATH")
    parser.add_argument(
        "--format",
        choices=("csv", "jsonl"),
        default="csv",
        help="the format of the rows (default: csv)",
    )
    flags.add_reading_flags(parser)


def main(arguments: argparse.Namespace) -> int:
    folder = local_run(arguments.target)
    behind = anyio.run(why_behind, folder) if folder else None
    state = _read(arguments)
    if not (behind or _is_whole(state)):
        say("tuiwatch: the job has ended; waiting for the rest of its output to be read.")
    while not (behind or _is_whole(state)):
        state = _read(arguments)
    write = export.write_csv if arguments.format == "csv" else export.write_jsonl
    write(state, state.runs.values(), sys.stdout)
    notices = [("", notice) for notice in state.notices.values() if notice.level != "debug"]
    notices += [
        (f"{run.name}: ", n) for run in state.runs.values() for n in formatting.notices(run)
    ]
    for subject, notice in notices:
        say(one_line(f"tuiwatch: {subject}{notice.message}"))
    if behind:
        raise TuiwatchError(f"The export may be cut short, since {behind}.")
    if any(notice.cut_short for _, notice in notices):
        raise TuiwatchError("The export is cut short, since not all of its files were read.")
    return 0


def _read(arguments: argparse.Namespace) -> State:
    return anyio.run(snapshot, of_targets(arguments, [arguments.target]))


def _is_whole(state: State) -> bool:
    return not any(run.job and run.job.provisional for run in state.runs.values())
