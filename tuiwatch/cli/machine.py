"""Plain `tuiwatch`: the devices and runs of this machine, and of the other hosts."""

import argparse

import anyio

from tuiwatch.cli.sources import whole_machine
from tuiwatch.cli.viewer import Viewer


def main(arguments: argparse.Namespace) -> int:
    viewer = Viewer(arguments, only_watches=True)
    anyio.run(
        viewer.show, whole_machine(arguments, viewer.settings, for_dashboard=viewer.is_dashboard)
    )
    return 0
