"""Delete finished runs, with their trials."""

import argparse

from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.runs import Liveness, RunFolder, all_runs, require_run
from tuiwatch.jobs.orphan import find_orphan
from tuiwatch.jobs.source import is_only_being_read


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", help="a run's name or id")
    parser.add_argument(
        "--force",
        action="store_true",
        help="delete a run even if another host may still be running it",
    )


def main(arguments: argparse.Namespace) -> int:
    named = {reference: require_run(reference) for reference in arguments.runs}
    for reference, folder in named.items():
        if is_only_being_read(folder):
            continue
        if folder.is_live() or find_orphan(folder):
            hint = f"Stop it first: tuiwatch stop {folder.id}"
            raise TuiwatchError(f"{reference} is still running, or queued.", hint=hint)
        if folder.liveness() is not Liveness.ENDED and not arguments.force:
            hint = f"See `tuiwatch open {folder.id}`, or use --force."
            raise TuiwatchError(f"{reference} may still be running on another host.", hint=hint)
    ids = {folder.id for folder in named.values()}
    trials = [RunFolder.of(run.run) for run in all_runs() if run.parent in ids]
    for folder in (
        *(trial for trial in trials if not trial.is_live()),
        *named.values(),
    ):
        folder.remove()
    return 0
