"""Print every point of runs and logs: run, name, step, time and value."""

import argparse
import sys

import anyio

from tuiwatch.cli import flags
from tuiwatch.cli.printing import say
from tuiwatch.cli.targets import Targets
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.runs import RunFolder
from tuiwatch.remote.mirror_check import why_behind
from tuiwatch.state import State
from tuiwatch.views import export
from tuiwatch.views.notices import shown_notices


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_targets(parser, "+")
    parser.add_argument(
        "--format",
        choices=("csv", "jsonl"),
        default="csv",
        help="the format of the rows (default: csv)",
    )
    flags.add_reading_flags(parser)


def main(arguments: argparse.Namespace) -> int:
    targets = Targets(arguments, arguments.targets)
    behind = anyio.run(_why_any_is_behind, targets.run_ids)
    state = targets.read()
    if not (behind or _is_whole(state)):
        say("tuiwatch: the job has ended; waiting for the rest of its output to be read.")
    while not (behind or _is_whole(state)):
        state = Targets(arguments, arguments.targets, stored=targets.stored).read()
    write = export.write_csv if arguments.format == "csv" else export.write_jsonl
    write(state, state.runs.values(), sys.stdout)
    notices = [("", notice) for notice in state.notices.values() if notice.level != "debug"]
    notices += [
        (f"{state.label(run)}: ", n) for run in state.runs.values() for n in shown_notices(run)
    ]
    for subject, notice in notices:
        say(f"tuiwatch: {subject}{notice.message}")
    if behind:
        raise TuiwatchError(f"The export may be cut short, since {behind}.")
    if any(notice.cut_short for _, notice in notices):
        raise TuiwatchError("The export is cut short, since not all of its files were read.")
    return 0


async def _why_any_is_behind(runs: list[str]) -> str | None:
    for run in runs:
        if reason := await why_behind(RunFolder.of(run)):
            return reason
    return None


def _is_whole(state: State) -> bool:
    return not any(run.job and run.job.provisional for run in state.runs.values())
