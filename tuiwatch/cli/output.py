"""Print a job's own output, byte for byte."""

import argparse
import sys

import anyio

from tuiwatch.cli.sources import one_run


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN")
    parser.add_argument("-f", "--follow", action="store_true", help="go on until the job ends")


def main(arguments: argparse.Namespace) -> int:
    async def copy() -> None:
        async with one_run(arguments, arguments.run) as (source, run):
            async for data in source.output(run, follow=arguments.follow, tail_bytes=None):
                sys.stdout.buffer.write(data)
                sys.stdout.buffer.flush()

    anyio.run(copy)
    return 0
