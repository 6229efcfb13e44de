"""Rank runs, sweeps and logs by a metric, and show the settings in which they differ."""

import argparse
import time
from collections.abc import Callable

from tuiwatch.cli import flags
from tuiwatch.cli.printing import say, terminal_width
from tuiwatch.cli.targets import Targets, say_reading_problems
from tuiwatch.state import State
from tuiwatch.state.comparison import OVER_SEPARATOR, Comparison, compare
from tuiwatch.views import compare as views
from tuiwatch.views import ranking

FORMATS: dict[str, Callable[[State, Comparison, float], str]] = {
    "table": lambda state, ranked, now: views.as_text(state, ranked, now, terminal_width()),
    "md": views.as_markdown,
    "csv": views.as_csv,
    "json": views.as_json,
}


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_targets(parser, "*", default="the runs started in this folder")
    add_ranking_flags(parser)
    parser.add_argument(
        "--format", choices=FORMATS, default="table", help="how to print it (default: table)"
    )
    flags.add_reading_flags(parser)


def add_ranking_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--by", metavar="METRIC", help="the metric to rank by (default: the runs' headline)"
    )
    directions = parser.add_mutually_exclusive_group()
    for direction, better in ("min", "lower"), ("max", "higher"):
        directions.add_argument(
            f"--{direction}",
            dest="direction",
            action="store_const",
            const=direction,
            help=f"{better} is better, whatever the metric's name says",
        )
    parser.add_argument(
        "--last", action="store_true", help="rank by each run's last value, and not its best"
    )
    parser.add_argument(
        "--over",
        action="append",
        default=[],
        metavar="KEY",
        help="average the runs that differ only in this setting, as in seed; it can be repeated",
    )


def main(arguments: argparse.Namespace) -> int:
    state = Targets.to_rank(arguments, summaries=True).read()
    say_reading_problems(state)
    comparison = comparison_of(arguments, state)
    print(FORMATS[arguments.format](state, comparison, time.time()))
    if arguments.format == "csv":
        say(ranking.explanation(comparison))
    for caveat in ranking.caveats(state, comparison) if arguments.format in ("csv", "json") else ():
        say(caveat)
    return 0


def comparison_of(arguments: argparse.Namespace, state: State) -> Comparison:
    return compare(
        state,
        state.runs.values(),
        metric=arguments.by,
        direction=arguments.direction,
        by_last=arguments.last,
        over=OVER_SEPARATOR.join(arguments.over) or None,
    )
