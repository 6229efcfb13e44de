"""Watch runs, or files and folders of logs that something else wrote."""

import argparse
import contextlib
import os

import anyio

from tuiwatch.cli import flags
from tuiwatch.cli.sources import local_devices
from tuiwatch.cli.targets import Targets
from tuiwatch.cli.viewer import Viewer
from tuiwatch.core.control import GAUGES_REQUEST_S, Request
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.faults import ignoring

POLL_S = 0.1


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_targets(parser, "+")
    flags.add_metric_flag(parser)
    flags.add_reading_flags(parser)


def main(arguments: argparse.Namespace) -> int:
    viewer = Viewer(arguments, only_watches=True)
    viewer.state.headline_metric = arguments.metric
    needs_each_event = not viewer.is_dashboard
    sources = Targets(arguments, arguments.targets, needs_each_event=needs_each_event).sources
    with ignoring(OSError):
        viewer.state.working_folder = os.getcwd()
    named = list(sources.all)
    if viewer.is_dashboard:
        sources.all.append(local_devices(arguments))

    async def leave_at_the_end() -> None:
        """`--log` ends with its runs. A log that something else writes has no end."""
        has_had_runs = False
        while not viewer.is_dashboard:
            await anyio.sleep(POLL_S)
            runs = viewer.state.runs.values()
            has_had_runs |= bool(runs)
            is_read = has_had_runs and all(source.caught_up for source in named)
            if is_read and all(run.is_over for run in runs):
                viewer.evaluate_alerts()
                viewer.leave()
                return

    async def watch_gauges() -> None:
        """Ask for a Slurm job's gauges, if it is the only run: each job needs a Slurm step."""
        while True:
            runs = list(viewer.state.runs.values())
            if len(runs) == 1 and runs[0].slurm_job and runs[0].status == "running":
                with contextlib.suppress(TuiwatchError):  # Its host is out of reach.
                    await sources.request(runs[0].id, Request(action="gauges"))
            await anyio.sleep(GAUGES_REQUEST_S)

    anyio.run(viewer.show, sources, leave_at_the_end, watch_gauges)
    return 0
