"""Print what differed between two runs: command, config, code, input files, devices and results."""

import argparse
import sys
import time

import anyio

from tuiwatch.cli import flags
from tuiwatch.cli.sources import local_devices
from tuiwatch.cli.state_reading import read_state
from tuiwatch.cli.targets import Targets, label_among_stored, say_reading_problems
from tuiwatch.core.code_changes import CodeChanges
from tuiwatch.core.errors import UsageError
from tuiwatch.core.locks import host_name
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.sources import Sources
from tuiwatch.jobs.code.changes import code_changes
from tuiwatch.jobs.stored import StoredRuns
from tuiwatch.state import Run, State
from tuiwatch.views import diff
from tuiwatch.views.colour import is_colour_wanted


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("a", metavar="A", help="a run's name, label or id, SWEEP/best, or a log")
    parser.add_argument("b", metavar="B", help="the run to compare it with")
    flags.add_reading_flags(parser)


def main(arguments: argparse.Namespace) -> int:
    stored, state = StoredRuns(), State(host_name())
    a, b = (_read_one(arguments, target, stored, state) for target in (arguments.a, arguments.b))
    if (changes := compare_code(stored, a, b)) is None:
        changes = CodeChanges(notes=["Code is compared only between this machine's own runs."])
    lines = diff.diff_lines(state, a, b, changes, time.time())
    print(diff.as_text(lines, colour=is_colour_wanted(sys.stdout)))
    say_reading_problems(state)
    return 0


def compare_code(stored: StoredRuns, a: Run, b: Run) -> CodeChanges | None:
    """How the two runs' code differed. None unless both are stored on this machine."""
    if a.id in stored.by_id and b.id in stored.by_id:
        return code_changes(RunFolder.of(a.id), RunFolder.of(b.id))
    return None


def _read_one(arguments: argparse.Namespace, target: str, stored: StoredRuns, state: State) -> Run:
    """Add the target's run to `state`. A sweep's trials come along, but do not count."""
    targets = Targets(arguments, [target], summaries=True, stored=stored)
    own = targets.read()
    runs = [run for run in own.runs.values() if run.parent not in own.runs]
    if len(runs) != 1:
        labels = ", ".join(own.label(run) for run in runs[:5])
        hint = f"Name one of them ({labels}), or rank them all with `tuiwatch compare`."
        raise UsageError(f"{target!r} means {len(runs)} runs, but diff takes one.", hint=hint)
    if runs[0].usage.devices or runs[0].leased_devices:  # For their names.
        own.hosts |= anyio.run(read_state, Sources(local_devices(arguments))).hosts
    state.runs |= own.runs
    state.hosts |= own.hosts
    state.notices |= own.notices
    label_among_stored(state, stored)
    return runs[0]
