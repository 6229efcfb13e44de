"""Sample a running job for a few seconds, and say where its time goes or where it is stuck."""

import argparse
import math
import sys
import time

import anyio

from tuiwatch.cli import flags
from tuiwatch.cli.observing import observe_anywhere
from tuiwatch.cli.printing import say
from tuiwatch.cli.state_reading import following
from tuiwatch.cli.targets import Targets, label_among_stored
from tuiwatch.core.errors import TuiwatchError, UsageError
from tuiwatch.core.locks import host_name
from tuiwatch.core.observation import DEFAULT_SECONDS, LONGEST_SECONDS
from tuiwatch.core.text import one_line, plural
from tuiwatch.jobs.stored import StoredRuns
from tuiwatch.state import Run, State
from tuiwatch.state.diagnosis import Finding, diagnose, subject_of
from tuiwatch.views.why import as_json, finding_lines

POLL_S = 0.05
KEEP_POINTS = 16


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "run", metavar="RUN", help="a running job's name, label or id, or HOST/NAME"
    )
    parser.add_argument(
        "--seconds",
        type=_seconds,
        default=DEFAULT_SECONDS,
        metavar="N",
        help=f"how long to sample; it should span some steps (default: {DEFAULT_SECONDS})",
    )
    parser.add_argument("--json", action="store_true", help="print the finding as JSON")


def _seconds(text: str) -> int:
    if not 1 <= (seconds := flags.duration(text)) <= LONGEST_SECONDS:
        raise argparse.ArgumentTypeError(f"{text!r} is not from 1 to {LONGEST_SECONDS} seconds")
    return math.ceil(seconds)


def main(arguments: argparse.Namespace) -> int:
    finding = anyio.run(_why, arguments)
    if arguments.json:
        print(as_json(finding))
    else:
        print("\n".join(text for text, _ in finding_lines(finding)))
    return 0


async def _why(arguments: argparse.Namespace) -> Finding:
    stored = StoredRuns()
    selection = stored.select(arguments.run)
    # Only a running job can be sampled, so a name also stands for its older runs that are live.
    older = [run.run for run in selection.live_passed_over]
    targets = Targets(
        arguments, [arguments.run, *older], accepts_logs=False, needs_each_event=True, stored=stored
    )
    state = State(host_name(), keep_points=KEEP_POINTS)
    async with following(targets.sources, state.apply):
        while not (targets.sources.caught_up and _has_every_status(state)):
            await anyio.sleep(POLL_S)
        await anyio.sleep(POLL_S)
        label_among_stored(state, targets.stored)
        newest = state.runs.get(selection.runs[0].run) if older else None
        if newest and newest.status == "running":
            run = newest
        else:
            run = _only_running_run(state, targets, arguments.run)
        subject = subject_of(run, label := one_line(state.label(run)), arguments.seconds)
        if sys.stderr.isatty():
            say(f"Sampling {label} for {arguments.seconds}s...")
        observation = await observe_anywhere(arguments, targets.sources, run, subject)
    return diagnose(observation, run, time.time())


def _has_every_status(state: State) -> bool:
    """A job that was started a moment ago has no status yet."""
    return all(run.job or not run.supervised for run in state.runs.values())


def _only_running_run(state: State, targets: Targets, reference: str) -> Run:
    """The named run that is running. If none is, any named run, whose status then says why."""
    named = targets.named_runs(state)
    runs = [run for run in named if run.status == "running"] or named[:1]
    if not runs:
        raise TuiwatchError(f"{one_line(reference)} is no longer there.")
    if len(runs) > 1:
        hint = f"Choose one: {one_line(', '.join(state.label(run) for run in runs[:5]))}."
        raise UsageError(f"{one_line(reference)} means {plural(len(runs), 'run')}.", hint=hint)
    return runs[0]
