"""Stop a job: send TERM to its process group, then KILL to all of it after --grace."""

import argparse

import anyio

from tuiwatch.cli import flags
from tuiwatch.cli.sources import one_run
from tuiwatch.cli.viewing import say
from tuiwatch.core.control import DEFAULT_GRACE_S, Request
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.tasks import background_tasks
from tuiwatch.core.text import one_line
from tuiwatch.remote.delivery import Delivery

TIMEOUT_S = 90.0
"""How long to wait beyond the grace, as for a pod's results and its deletion."""
CONFIRM_S = 2.0
"""How long a `run --ssh` job's host has to confirm the stop before the user is told of the wait."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run's name or id, or HOST/NAME")
    parser.add_argument(
        "--grace",
        type=flags.duration,
        default=DEFAULT_GRACE_S,
        metavar="DURATION",
        help="how long the job has between TERM and KILL (default: 10s)",
    )


def main(arguments: argparse.Namespace) -> int:
    name = one_line(arguments.run)

    async def stop() -> None:
        async with one_run(arguments, arguments.run) as (source, run):
            delivery = Delivery.of(RunFolder.of(run))
            if not await source.is_live(run):
                say(f"{name} has ended already.")
                return
            await source.request(run, Request(action="stop", grace_s=arguments.grace))
            with anyio.move_on_after(arguments.grace + TIMEOUT_S):
                async with background_tasks(lambda: _report_wait(delivery)):
                    while await source.is_live(run):
                        _require_link(delivery, name)
                        await anyio.sleep(0.1)
                say(f"{name} is stopped.")
                return
        raise TuiwatchError(f"{name} was asked to stop, but has not yet.")

    anyio.run(stop)
    return 0


async def _report_wait(delivery: Delivery | None) -> None:
    """Explain the wait on a link that has gone silent, and does not count as dropped yet."""
    await anyio.sleep(CONFIRM_S)
    if delivery and not delivery.is_confirmed():
        say(f"The stop is queued. Waiting for {one_line(delivery.host)} to confirm it.")


def _require_link(delivery: Delivery | None, name: str) -> None:
    if not (delivery and (problem := delivery.why_unreachable())):
        return
    if delivery.is_confirmed():
        hint = f"It has the stop, but whether {name} has ended is not known yet."
    else:
        hint = f"The stop is queued, and reaches {name} when the link is back."
    raise TuiwatchError(f"{one_line(problem)}.", hint=hint)
