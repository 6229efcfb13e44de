"""Print a job's own output, byte for byte."""

import argparse
import os
import sys
from collections.abc import AsyncIterator

import anyio

from tuiwatch.cli.shown_logs import find_log
from tuiwatch.cli.sources import one_run
from tuiwatch.cli.state_reading import read_state
from tuiwatch.core.errors import TuiwatchError, UsageError
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.sources import Sources
from tuiwatch.core.text import plural
from tuiwatch.jobs.attempt_files import ADOPTED_FILE
from tuiwatch.jobs.source import RunsSource
from tuiwatch.jobs.stored import find_run
from tuiwatch.remote.mirror_check import why_behind


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run's name or id, HOST/NAME, or a log")
    parser.add_argument(
        "-f", "--follow", action="store_true", help="keep printing until the job ends"
    )


def main(arguments: argparse.Namespace) -> int:
    target = arguments.run
    is_log = not find_run(target) and (os.path.lexists(target) or find_log(target))
    anyio.run(_copy_log if is_log else _copy, arguments)
    return 0


async def _copy_log(arguments: argparse.Namespace) -> None:
    from tuiwatch.cli.targets import Targets

    sources = Targets(arguments, [arguments.run], keeps_logs_without_metrics=True).sources
    runs = list((await read_state(sources)).runs)
    if len(runs) != 1:
        hint = f"`tuiwatch status {arguments.run}` lists their ids."
        raise UsageError(f"{arguments.run} holds {plural(len(runs), 'run')}.", hint=hint)
    await _print(sources.output(runs[0], follow=arguments.follow, tail_bytes=None))


async def _print(output: AsyncIterator[bytes]) -> None:
    async for data in output:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


async def _copy(arguments: argparse.Namespace) -> None:
    has_begun, behind = False, None
    try:
        async with one_run(arguments, arguments.run) as (source, run):
            if arguments.follow:
                await source.is_live(run)  # It revives the supervisor that copies a remote job.
            elif isinstance(source, RunsSource):
                behind = await why_behind(RunFolder.of(run))
                await _catch_up_if_adopted(RunFolder.of(run))
            has_begun = True
            await _print(source.output(run, follow=arguments.follow, tail_bytes=None))
    except TuiwatchError as error:
        if has_begun:
            raise TuiwatchError(f"The output is cut short. {error}") from error
        raise
    if behind:
        raise TuiwatchError(f"The output may be cut short, since {behind}.")


async def _catch_up_if_adopted(folder: RunFolder) -> None:
    """Only a supervisor copies an adopted job's output. Reading the run revives one that died."""
    if (folder.path / ADOPTED_FILE).exists() and not folder.is_live():
        await read_state(Sources(RunsSource([folder.id], summaries=True)))
