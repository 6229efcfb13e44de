"""Wait until runs have ended. Exits with 0, the first failure's code, or 124 at the timeout."""

import argparse
import math

import anyio

from tuiwatch.cli import flags
from tuiwatch.cli.printing import say
from tuiwatch.cli.selection import describe_ambiguity, describe_other_live_runs
from tuiwatch.cli.start import exit_code
from tuiwatch.cli.state_reading import following
from tuiwatch.cli.targets import Targets, label_among_stored
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import Event, RunRemoved
from tuiwatch.core.locks import host_name
from tuiwatch.state import Run, State
from tuiwatch.state.phases import ending_text

TIMED_OUT = 124
"""The exit code of `timeout`."""
POLL_S = 0.05
READING_GRACE_S = 10.0


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_runs(parser, "+")
    parser.add_argument(
        "--timeout",
        type=flags.duration,
        metavar="DURATION",
        help="give up after this long; the runs go on (default: never)",
    )


def main(arguments: argparse.Namespace) -> int:
    targets = Targets(arguments, arguments.runs, summaries=True, accepts_logs=False)
    for reference in arguments.runs:
        selection = targets.stored.select(reference)
        others = [run for run in selection.passed_over if run.run not in targets.run_ids]
        unnamed = selection._replace(passed_over=others)
        if going := describe_other_live_runs(targets.stored, unnamed):
            say(f"tuiwatch: {describe_ambiguity(reference, selection)} {going}")
    state = State(host_name(), keep_points=1)
    anyio.run(_follow, targets, state, arguments.timeout)
    label_among_stored(state, targets.stored)
    # A sweep ends well even if some of its trials fail, so those count only if they are named.
    runs = targets.named_runs(state)
    runs.sort(key=lambda run: run.ended_at or run.last_activity_at or 0)
    for run in runs:
        how = ending_text(run.job) if run.job and _has_ended(run) else "has not ended yet"
        say(f"{state.label(run)}: {how}")
    if not (runs and all(map(_has_ended, runs))):
        return TIMED_OUT
    # A script that tuiwatch did not start can end well without a known code.
    failures = (run for run in runs if run.failed or run.status != "exited")
    return next((exit_code(run) or 1 for run in failures), 0)


async def _follow(targets: Targets, state: State, timeout_s: float | None) -> None:
    """Keep `state` up to date until the runs are over, or the time is up."""
    deadline = math.inf if timeout_s is None else anyio.current_time() + timeout_s

    def apply(batch: list[Event]) -> None:
        for removal in (event for event in batch if type(event) is RunRemoved):
            if (run := state.runs.get(removal.run)) and run in targets.named_runs(state):
                raise TuiwatchError(f"{run.name} was deleted while it was waited for.")
        state.apply(batch)

    async with following(targets.sources, apply):
        while True:
            is_read = targets.sources.caught_up
            await anyio.sleep(POLL_S)
            if is_read and all(run.is_over for run in targets.named_runs(state)):
                return
            # Even with no time to wait, a run that has ended is not reported as going on.
            if anyio.current_time() >= deadline + (0 if is_read else READING_GRACE_S):
                return


def _has_ended(run: Run) -> bool:
    return run.finished or run.is_over
