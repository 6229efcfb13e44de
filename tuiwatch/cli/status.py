"""Print this machine's devices and runs once, or the details of the given runs and logs."""

import argparse
import sys
import time

import anyio

from tuiwatch.cli import flags
from tuiwatch.cli.printing import say, terminal_width
from tuiwatch.cli.sources import local_devices, whole_machine
from tuiwatch.cli.state_reading import read_state
from tuiwatch.cli.targets import Targets, label_among_stored, say_notices
from tuiwatch.core.settings import load_settings
from tuiwatch.core.text import plural
from tuiwatch.jobs.stored import StoredRuns
from tuiwatch.views import formatting, status, status_json


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_targets(parser, "*")
    parser.add_argument("--json", action="store_true", help="print JSON, with every run")
    parser.add_argument("--all", action="store_true", help="list older runs and trials too")
    flags.add_metric_flag(parser)
    flags.add_reading_flags(parser)


def main(arguments: argparse.Namespace) -> int:
    settings = load_settings()
    stored = StoredRuns()
    if not arguments.targets:
        sources = whole_machine(arguments, settings, summaries=True)
    else:
        sources = Targets(arguments, arguments.targets, summaries=True, stored=stored).sources
        sources.all.append(local_devices(arguments))
    if arguments.json or arguments.all:
        anyio.run(sources.load, None)
    state = anyio.run(read_state, sources, settings.alerts)
    label_among_stored(state, stored)
    state.headline_metric = arguments.metric
    if arguments.json:
        print(status_json.as_json(state, state.runs.values()))
        say_notices(state)
        return 0
    everything = arguments.all or arguments.targets
    runs = [run for run in state.runs.values() if everything or run.parent not in state.runs]
    in_order, in_detail = formatting.in_order(runs), bool(arguments.targets)
    print(status.as_text(state, in_order, time.time(), in_detail=in_detail, width=terminal_width()))
    older = [] if everything else [run for run in stored.top_level() if run.run not in state.runs]
    if older and sys.stdout.isatty():
        say(f"`tuiwatch status --all` also lists {plural(len(older), 'older run')}.")
    return 0
