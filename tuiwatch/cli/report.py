"""Write a ranking with its charts as one HTML page, or as a figure for slides."""

import argparse
import functools
import time
from pathlib import Path

from tuiwatch.cli import flags
from tuiwatch.cli.compare import add_ranking_flags, comparison_of
from tuiwatch.cli.diff import compare_code
from tuiwatch.cli.printing import say
from tuiwatch.cli.targets import Targets, say_reading_problems
from tuiwatch.core.text import one_line
from tuiwatch.views.report import check_can_write, write_report


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_targets(parser, "*", default="the runs started in this folder")
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        type=Path,
        metavar="FILE",
        help="the file to write: a page (.html) or a figure (.png, .svg or .pdf)",
    )
    add_ranking_flags(parser)
    flags.add_reading_flags(parser)


def main(arguments: argparse.Namespace) -> int:
    check_can_write(arguments.output)
    targets = Targets.to_rank(arguments)
    state = targets.read()
    say_reading_problems(state)
    warnings = write_report(
        arguments.output,
        state,
        comparison_of(arguments, state),
        time.time(),
        compare_code=functools.partial(compare_code, targets.stored),
    )
    print(one_line(str(arguments.output)))
    for warning in warnings:
        say(f"tuiwatch: {warning}")
    return 0
