"""Flags that several commands take."""

import argparse
import contextlib
import math
from collections.abc import Callable, Collection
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
    "priority": None,
    "stop_on": None,
    "stdin": False,
    "tag": (),
    "note": None,
    "pattern": (),
    "no_parse": False,
}

HIGHEST_PRIORITY = 10**9
VIEW_FLAGS = ("--log", "-v", "-q", "--interval", "--theme", "--ascii")
START_FLAGS = ("--detach", "--notify")
SSH_FLAGS = ("--ssh", "--ssh-config", "--remote-command")
FLAGS_WITH_A_VALUE = ("--interval", "--theme", "--notify", "--tpu-address", *SSH_FLAGS)


def add_common_flags(parser: argparse.ArgumentParser, listed: Collection[str]) -> None:
    """Add the flags that every command accepts. Its help shows only those that are `listed`.

    They have no defaults here, so that one given before the command's name is not overwritten.
    """
    group = parser.add_argument_group("common flags", argument_default=argparse.SUPPRESS)

    def add(*names: str, help: str, **options: Any) -> None:
        if names[0] not in FLAGS_WITH_A_VALUE:
            options["action"] = "store_true"
        group.add_argument(
            *names, help=help if names[0] in listed else argparse.SUPPRESS, **options
        )

    add("--log", help="print plain lines on stderr in place of the dashboard")
    add("-v", "--verbose", help="with --log, print DEBUG lines too")
    add("-q", "--quiet", help="with --log, print only WARN and ERROR lines")
    add(
        "--interval",
        type=duration,
        metavar="DURATION",
        help="with --log, the least time between a run's metric lines (default: 10s)",
    )
    add("--no-output", help="with --log, do not copy the job's own output to stdout")
    add("--detach", help="start the job, print its id, and return")
    add("--notify", metavar="CMD", help="a shell command to run on each alert and at a job's end")
    add("--theme", choices=("dark", "light"), help="the dashboard's colours (default: dark)")
    add("--ascii", help="draw the dashboard with ASCII characters only")
    add(
        "--ssh",
        metavar="HOST",
        help="another machine, by its ssh name; give several to watch them all",
    )
    add("--ssh-config", metavar="FILE", help="the configuration file for ssh")
    add("--remote-command", metavar="CMD", help="how to run tuiwatch on the other machines")
    add("--tpu-address", metavar="HOST:PORT", help="the address of the TPU metric server")


def add_targets(parser: argparse.ArgumentParser, count: str, *, default: str | None = None) -> None:
    help = "a run's name, label or id, a glob, tag:NAME, SWEEP/best, a path or HOST:PATH"
    help += f" (default: {default})" if default else ""
    parser.add_argument("targets", nargs=count, metavar="TARGET", help=help)


def add_runs(parser: argparse.ArgumentParser, count: str) -> None:
    help = "a run's name, label or id, a glob, tag:NAME or SWEEP/best"
    parser.add_argument("runs", nargs=count, metavar="RUN", help=help)


def add_yes_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-y",
        "--yes",
        action="store_true",
        help="do not ask before acting on a glob or an ambiguous name",
    )


def add_annotation_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tag",
        action="append",
        default=[],
        type=one_line_text,
        help="a tag, by which tag:TAG finds the run; give the flag again for another",
    )
    parser.add_argument("--note", metavar="TEXT", help="a note to keep with the run")


def add_metric_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--metric",
        metavar="NAME",
        help="the metric that says how well a run did (default: the main evaluation metric)",
    )


def add_priority_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--priority",
        type=priority,
        metavar="N",
        help="the priority in the queue for GPUs: higher goes first, and below 0 last (default: 0)",
    )


def add_reading_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--pattern",
        action="append",
        default=[],
        metavar="REGEX",
        help="a regular expression whose named groups are metrics, or step, total and epoch",
    )
    parser.add_argument("--no-parse", action="store_true", help="read metrics only with --pattern")


def one_line_text(text: str) -> str:
    if not (text.strip() and text.isprintable()):
        raise argparse.ArgumentTypeError(f"{text!r} is not some text on one line")
    return text.strip()


def priority(text: str) -> int:
    with contextlib.suppress(ValueError):
        if abs(value := int(text)) <= HIGHEST_PRIORITY:
            return value
    bounds = f"from {-HIGHEST_PRIORITY} to {HIGHEST_PRIORITY}"
    raise argparse.ArgumentTypeError(f"{text!r} is not a whole number {bounds}")


def duration(text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def duration_with_unit(text: str) -> float:
    """For an age, where a bare 30 is likelier to mean days than the seconds that it would be."""
    seconds = duration(text)
    if not text.strip()[-1].isalpha():
        raise argparse.ArgumentTypeError(f"{text!r} needs a unit, as in 30d, 12h or 90s")
    return seconds


def number(kind: type[int] | type[float], *, least: float | None = None) -> Callable[[str], Any]:
    """A parser of numbers. They must be at least `least`; without that, above 0."""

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
