"""Wait until runs have ended. Exits with 0, the first failure's code, or 124 at the timeout."""

import argparse
import functools

import anyio

from tuiwatch.cli import flags
from tuiwatch.cli.choosing import means_the_newest, others_still_going
from tuiwatch.cli.start import exit_code
from tuiwatch.cli.targets import Targets, label_among_stored
from tuiwatch.cli.viewing import say
from tuiwatch.core.bus import Bus
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import RunRemoved
from tuiwatch.core.locks import host_name
from tuiwatch.core.tasks import background_tasks
from tuiwatch.core.text import one_line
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
        if going := others_still_going(targets.stored, selection._replace(passed_over=others)):
            say(one_line(f"tuiwatch: {means_the_newest(reference, selection)} {going}"))
    state = State(host_name(), keep_points=1)
    anyio.run(_follow, targets, state, arguments.timeout)
    label_among_stored(state, targets.stored)
    runs = sorted(
        _awaited(targets, state), key=lambda run: run.ended_at or run.last_activity_at or 0
    )
    for run in runs:
        how = (
            ending_text(run.job)
            if (run.finished or run.is_over) and run.job
            else "has not ended yet"
        )
        say(one_line(f"{state.label(run)}: {how}"))
    if not (runs and all(run.finished or run.is_over for run in runs)):
        return TIMED_OUT
    # A script that tuiwatch did not start can end well without a known code.
    failures = (run for run in runs if run.failed or run.status != "exited")
    return next((exit_code(run) or 1 for run in failures), 0)


async def _follow(targets: Targets, state: State, timeout_s: float | None) -> None:
    bus, sources = Bus(), targets.sources
    deadline = None if timeout_s is None else anyio.current_time() + timeout_s

    async def fold() -> None:
        async for batch in batches:
            for removal in (event for event in batch if type(event) is RunRemoved):
                if (run := state.runs.get(removal.run)) and run in _awaited(targets, state):
                    raise TuiwatchError(f"{run.name} was deleted while it was waited for.")
            state.apply(batch)

    with bus.subscribe() as batches:
        async with background_tasks(functools.partial(sources.publish, bus, follow=True), fold):
            while True:
                is_read = all(source.caught_up for source in sources.all)
                await anyio.sleep(POLL_S)
                if is_read and all(run.is_over for run in _awaited(targets, state)):
                    return
                # Even with no time to wait, a run that has ended is not reported as going on.
                grace_s = 0 if is_read else READING_GRACE_S
                if deadline is not None and anyio.current_time() >= deadline + grace_s:
                    return


def _awaited(targets: Targets, state: State) -> list[Run]:
    """A sweep ends well even if some of its trials fail, so those count only if they are named."""
    runs = state.runs.values()
    return [run for run in runs if run.parent not in state.runs or run.id in targets.run_ids]
