"""Print a job's own output, byte for byte."""

import argparse
import sys

import anyio

from tuiwatch.cli.sources import one_run
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.runs import RunFolder
from tuiwatch.jobs.source import RunsSource
from tuiwatch.remote.mirror_check import why_behind


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run's name or id, or HOST/NAME")
    parser.add_argument(
        "-f", "--follow", action="store_true", help="keep printing until the job ends"
    )


def main(arguments: argparse.Namespace) -> int:
    anyio.run(_copy, arguments)
    return 0


async def _copy(arguments: argparse.Namespace) -> None:
    has_begun, behind = False, None
    try:
        async with one_run(arguments, arguments.run) as (source, run):
            if arguments.follow:
                await source.is_live(run)  # It revives the supervisor that copies a remote job.
            elif isinstance(source, RunsSource):
                behind = await why_behind(RunFolder.of(run))
            has_begun = True
            async for data in source.output(run, follow=arguments.follow, tail_bytes=None):
                sys.stdout.buffer.write(data)
                sys.stdout.buffer.flush()
    except TuiwatchError as error:
        if has_begun:
            raise TuiwatchError(f"The output is cut short. {error}") from error
        raise
    if behind:
        raise TuiwatchError(f"The output may be cut short, since {behind}.")
