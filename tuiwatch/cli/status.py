"""Print this machine's devices and runs once, or the details of the given runs and logs."""

import argparse
import time

import anyio

from tuiwatch.cli import flags
from tuiwatch.cli.snapshot import snapshot
from tuiwatch.cli.sources import local_devices, of_targets, whole_machine
from tuiwatch.cli.viewing import say
from tuiwatch.core.settings import load_settings
from tuiwatch.core.text import one_line
from tuiwatch.views import formatting, status


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("targets", nargs="*", metavar="TARGET", help="a run, a path or HOST:PATH")
    parser.add_argument("--json", action="store_true", help="print JSON, with every run")
    parser.add_argument("--all", action="store_true", help="list older runs and trials too")
    flags.add_metric_flag(parser)
    flags.add_reading_flags(parser)


def main(arguments: argparse.Namespace) -> int:
    settings = load_settings()
    if not arguments.targets:
        sources = whole_machine(arguments, settings)
    else:
        sources = of_targets(arguments, arguments.targets)
        sources.all.append(local_devices(arguments))
    if arguments.json or arguments.all:
        anyio.run(sources.load, None)
    state = anyio.run(snapshot, sources, settings.alerts)
    state.headline_metric = arguments.metric
    if arguments.json:
        print(status.as_json(state, state.runs.values()))
        for notice in state.notices.values():
            if notice.level != "debug":
                say(f"tuiwatch: {one_line(notice.message)}")
        return 0
    everything = arguments.all or arguments.targets
    runs = [run for run in state.runs.values() if everything or run.parent not in state.runs]
    print(
        status.as_text(
            state, formatting.in_order(runs), time.time(), in_detail=bool(arguments.targets)
        )
    )
    return 0
