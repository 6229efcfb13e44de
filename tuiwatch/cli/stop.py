"""Stop a job: send TERM to its process group, and after the grace KILL to all its processes."""

import argparse

import anyio

from tuiwatch.cli import flags
from tuiwatch.cli.sources import one_run
from tuiwatch.cli.viewing import say
from tuiwatch.core.control import DEFAULT_GRACE_S, Request
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.text import one_line

TIMEOUT_S = 90.0
"""How long to wait beyond the grace, as for a pod's results and its deletion."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run's name or id, or HOST/NAME")
    parser.add_argument(
        "--grace",
        type=flags.duration,
        default=DEFAULT_GRACE_S,
        metavar="D",
        help="how long the job has between TERM and KILL (default: 10s)",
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
