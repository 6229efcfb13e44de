"""Flags that several commands take."""

import argparse
import math
from collections.abc import Callable
from typing import Any

from tuiwatch.core.units import parse_duration

DEFAULTS: dict[str, Any] = {
    "log": False,
    "verbose": False,
    "quiet": False,
    "interval": 10.0,
    "detach": False,
    "no_output": False,
    "ascii": False,
    "theme": None,
    "ssh_config": None,
    "remote_command": None,
    "tpu_address": None,
    "notify": None,
    "metric": None,
    "stdin": False,
}
VALUED = (
    "--interval",
    "--theme",
    "--ssh",
    "--ssh-config",
    "--remote-command",
    "--tpu-address",
    "--notify",
)


def add_common_flags(parser: argparse.ArgumentParser) -> None:
    """With no defaults, so that one given before the command's name survives the command's."""
    group = parser.add_argument_group("flags of every command", argument_default=argparse.SUPPRESS)
    add = group.add_argument
    add("--log", action="store_true", help="plain lines on stderr, in place of the dashboard")
    add("-v", "--verbose", action="store_true", help="with --log, DEBUG lines too")
    add("-q", "--quiet", action="store_true", help="with --log, only WARN and ERROR")
    add("--interval", type=duration, metavar="D", help="between a run's metric lines (10s)")
    add("--no-output", action="store_true", help="with --log, do not copy the job's own output")
    add("--detach", action="store_true", help="start the job, print its id, and return")
    add("--notify", metavar="CMD", help="run on each alert and at the job's end")
    add("--theme", choices=("dark", "light"), help="the dashboard's colours")
    add("--ascii", action="store_true", help="draw with ASCII only")
    add("--ssh", metavar="HOST", help="another machine; may be repeated")
    add("--ssh-config", metavar="F", help="a configuration file for ssh")
    add("--remote-command", metavar="C", help="how to run tuiwatch on the other machines")
    add("--tpu-address", metavar="HOST:PORT", help="the TPU metric server")


def add_metric_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--metric",
        metavar="NAME",
        help="the metric that says how well a run did (default: the main evaluation metric)",
    )


def add_reading_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--pattern",
        action="append",
        default=[],
        metavar="REGEX",
        help="read metrics by its named groups; step, total and epoch are counters",
    )
    parser.add_argument("--no-parse", action="store_true", help="read no metrics but by --pattern")


def duration(text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def number(kind: type[int] | type[float], *, least: float | None = None) -> Callable[[str], Any]:
    """A parser for numbers that are at least `least`, or else above 0."""

    def parse(text: str) -> float:
        try:
            value = kind(text)
            fits = math.isfinite(value) and (value > 0 if least is None else value >= least)
        except (ValueError, OverflowError):
            fits = False
        if not fits:
            bound = "above 0" if least is None else f"of at least {least}"
            what = "a whole number" if kind is int else "a number"
            raise argparse.ArgumentTypeError(f"{text!r} is not {what} {bound}")
        return value

    return parse
