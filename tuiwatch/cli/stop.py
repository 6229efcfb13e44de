"""Cancel a run: TERM to its process group, and after the grace KILL to every descendant."""

import argparse

import anyio

from tuiwatch.cli import flags
from tuiwatch.cli.sources import one_run
from tuiwatch.cli.viewing import say
from tuiwatch.core.control import DEFAULT_GRACE_S, Request
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.text import one_line

TIMEOUT_S = 90.0
"""Beyond the grace: a sweep gives its trials a minute, and a pod has to be deleted."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN")
    parser.add_argument(
        "--grace",
        type=flags.duration,
        default=DEFAULT_GRACE_S,
        metavar="D",
        help="how long it has to end by itself (10s)",
    )


def main(arguments: argparse.Namespace) -> int:
    name = one_line(arguments.run)

    async def stop() -> None:
        async with one_run(arguments, arguments.run) as (source, run):
            if not await source.is_live(run):
                say(f"{name} has ended already.")
                return
            await source.request(run, Request(action="stop", grace_s=arguments.grace))
            with anyio.move_on_after(arguments.grace + TIMEOUT_S):
                while await source.is_live(run):
                    await anyio.sleep(0.1)
                say(f"{name} is stopped.")
                return
        raise TuiwatchError(f"{name} was asked to stop, but has not yet.")

    anyio.run(stop)
    return 0
