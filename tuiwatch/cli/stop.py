"""Stop jobs: send TERM to each one's process group, then KILL to all of it after --grace."""

import argparse
import contextlib
from typing import NamedTuple

import anyio

from tuiwatch.cli import flags
from tuiwatch.cli.hosts import remote_run
from tuiwatch.cli.printing import say
from tuiwatch.cli.selection import confirm, describe_other_live_runs, distinct_runs
from tuiwatch.core.control import DEFAULT_GRACE_S, Request
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.source import Source
from tuiwatch.core.tasks import background_tasks
from tuiwatch.core.text import one_line
from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.jobs.relay import read_record
from tuiwatch.jobs.stored import Selection, StoredRuns
from tuiwatch.remote.delivery import Delivery
from tuiwatch.slurm.sources import source_of

TIMEOUT_S = 90.0
"""How long to wait beyond the grace, as for a pod's results and its deletion."""
CONFIRM_S = 2.0
"""How long a `run --ssh` job's host has to confirm the stop before the user is told of the wait."""


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_runs(parser, "+")
    parser.add_argument(
        "--grace",
        type=flags.duration,
        default=DEFAULT_GRACE_S,
        metavar="DURATION",
        help="how long the job has between TERM and KILL (default: 10s)",
    )
    flags.add_yes_flag(parser)


class _Job(NamedTuple):
    source: Source
    run: str
    label: str
    delivery: Delivery | None = None


def main(arguments: argparse.Namespace) -> int:
    return anyio.run(_stop_all, arguments)


async def _stop_all(arguments: argparse.Namespace) -> int:
    stored = StoredRuns()
    selections = {reference: stored.select(reference) for reference in arguments.runs}
    async with contextlib.AsyncExitStack() as links:
        jobs = await _local_jobs(stored, selections)
        could_surprise = any(selection.could_surprise for selection in selections.values())
        for reference in (reference for reference, found in selections.items() if not found.runs):
            source, run = await links.enter_async_context(remote_run(arguments, reference))
            if await source.is_live(run):
                jobs.append(_Job(source, run, one_line(reference)))
            else:
                say(f"{reference} has ended already.")
        if jobs and could_surprise and not arguments.yes:
            lines = [f"{job.run}  {job.label}" for job in jobs]
            await in_daemon_thread(lambda: confirm("Stop", lines, selections))
        problems: list[TuiwatchError] = []
        async with anyio.create_task_group() as tasks:
            for job in jobs:
                tasks.start_soon(_stop, job, arguments.grace, problems)
    for problem in problems:
        say(f"tuiwatch: {problem}")
    return 1 if problems else 0


async def _local_jobs(stored: StoredRuns, selections: dict[str, Selection]) -> list[_Job]:
    """The selected jobs that are live. Queued ones come first, so that they take no freed GPU."""
    runs = distinct_runs(selections.values())
    sources = {run.run: source_of(run.run) for run in runs}
    # First, since asking whether a job lives revives its supervisor.
    deliveries = {run.run: Delivery.of(RunFolder.of(run.run)) for run in runs}
    live = [run for run in runs if await sources[run.run].is_live(run.run)]
    for reference, selection in selections.items():
        if selection.runs and not any(run in live for run in selection.runs):
            say(_nothing_to_stop(stored, reference, selection))
    live.sort(key=lambda run: read_record(RunFolder.of(run.run)) is not None)
    labels = stored.labels(live)
    return [
        _Job(sources[run.run], run.run, one_line(labels[run.run]), deliveries[run.run])
        for run in live
    ]


def _nothing_to_stop(stored: StoredRuns, reference: str, selection: Selection) -> str:
    if selection.is_pattern:
        return f"Every run of {reference} has ended already."
    if others := describe_other_live_runs(stored, selection):
        return f"The newest run of {reference} has ended already, so nothing was stopped. {others}"
    return f"{reference} has ended already."


async def _stop(job: _Job, grace_s: float, problems: list[TuiwatchError]) -> None:
    """One job that cannot be stopped must not keep the others running, so this does not raise."""
    source, run, name, delivery = job
    try:
        await source.request(run, Request(action="stop", grace_s=grace_s))
        with anyio.move_on_after(grace_s + TIMEOUT_S):
            async with background_tasks(lambda: _report_wait(delivery)):
                while await source.is_live(run):
                    _require_link(delivery, name)
                    await anyio.sleep(0.1)
            say(f"{run}  {name} is stopped.")
            return
        problems.append(TuiwatchError(f"{name} was asked to stop, but has not yet."))
    except TuiwatchError as error:
        problems.append(error)


async def _report_wait(delivery: Delivery | None) -> None:
    """Explain the wait on a link that has gone silent, and does not count as dropped yet."""
    await anyio.sleep(CONFIRM_S)
    if delivery and not delivery.is_confirmed():
        say(f"The stop is queued. Waiting for {delivery.host} to confirm it.")


def _require_link(delivery: Delivery | None, name: str) -> None:
    if not (delivery and (problem := delivery.why_unreachable())):
        return
    if delivery.is_confirmed():
        hint = f"It has the stop, but whether {name} has ended is not known yet."
    else:
        hint = f"The stop is queued, and reaches {name} when the link is back."
    raise TuiwatchError(f"{one_line(problem)}.", hint=hint)
