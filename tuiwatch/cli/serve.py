"""Stream this machine's events to a viewer. It is what `--ssh` runs at the other end."""

import argparse

import anyio

from tuiwatch.remote.server import Server


def configure(parser: argparse.ArgumentParser) -> None:
    """It has no flags of its own."""


def main(arguments: argparse.Namespace) -> int:
    anyio.run(Server(arguments.tpu_address).serve)
    return 0
