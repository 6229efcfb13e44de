"""Delete finished runs, with their trials."""

import argparse
import time

from tuiwatch.cli import flags
from tuiwatch.cli.printing import say
from tuiwatch.cli.selection import confirm, distinct_runs, listing, require_local_runs
from tuiwatch.cli.targets import Targets
from tuiwatch.core.errors import TuiwatchError, UsageError
from tuiwatch.core.events import RunStarted
from tuiwatch.core.runs import Liveness, RunFolder
from tuiwatch.core.text import plural
from tuiwatch.jobs.orphan import find_orphan, is_adopted_and_alive
from tuiwatch.jobs.relay import last_sign_of_life
from tuiwatch.jobs.source import is_only_being_read
from tuiwatch.jobs.stored import Selection, StoredRuns


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_runs(parser, "*")
    parser.add_argument("--failed", action="store_true", help="only runs that failed or were lost")
    parser.add_argument(
        "--older-than",
        type=flags.duration_with_unit,
        metavar="DURATION",
        help="only runs that ended at least this long ago, as in 30d",
    )
    parser.add_argument(
        "--dry-run", action="store_true", help="print what would be deleted, and delete nothing"
    )
    flags.add_yes_flag(parser)
    parser.add_argument(
        "--force",
        action="store_true",
        help="delete a run even if its job may be running on another host, or is an adopted one",
    )


def main(arguments: argparse.Namespace) -> int:
    if not (arguments.runs or _has_filter(arguments)):
        raise UsageError(
            "Say which runs to delete.", hint="Name them, or give --failed or --older-than."
        )
    stored = StoredRuns()
    selections = {each: require_local_runs(arguments, stored, each) for each in arguments.runs}
    runs = _deletable_runs(arguments, stored, selections)
    if _has_filter(arguments):
        runs = _filtered(arguments, stored, runs)
    if not runs:
        say("No finished run matches.")
        return 0
    lines = listing(stored, runs)
    could_surprise = not selections or any(each.could_surprise for each in selections.values())
    for change in (changes := _changed_results(stored, runs)):
        say(change)
    if (could_surprise or changes) and not (arguments.yes or arguments.dry_run):
        confirm("Delete", lines, selections)
    trials: dict[str | None, list[RunFolder]] = {}
    for run in stored.by_id.values():
        trials.setdefault(run.parent, []).append(RunFolder.of(run.run))
    if not arguments.dry_run:
        for run in runs:
            _remove(RunFolder.of(run.run), trials.get(run.run, []))
    for run, line in zip(runs, lines, strict=True):
        with_trials = f", with {plural(len(trials[run.run]), 'trial')}" if run.run in trials else ""
        print(f"{'Would delete' if arguments.dry_run else 'Deleted'} {line}{with_trials}")
    return 0


def _has_filter(arguments: argparse.Namespace) -> bool:
    return bool(arguments.failed or arguments.older_than is not None)


def _deletable_runs(
    arguments: argparse.Namespace, stored: StoredRuns, selections: dict[str, Selection]
) -> list[RunStarted]:
    """The selected runs, or else all, less the live ones. Naming a live run is an error."""
    for reference, selection in selections.items():
        is_named = not (selection.is_pattern or _has_filter(arguments))
        if is_named and (error := _why_kept(selection.runs[0], reference, arguments.force)):
            raise error
    deletable = []
    for run in distinct_runs(selections.values()) if selections else stored.top_level():
        if (error := _why_kept(run, run.name, arguments.force)) is None:
            deletable.append(run)
        elif not _has_filter(arguments):
            say(f"Kept {run.run}: {error.message}")
    return deletable


def _changed_results(stored: StoredRuns, runs: list[RunStarted]) -> list[str]:
    """A sentence for each sweep that stays, but loses its best trial."""
    going, sentences = {run.run for run in runs}, []
    for parent in dict.fromkeys(run.parent for run in runs if run.parent not in going):
        sweep = stored.by_id.get(parent or "")
        if sweep and (ranked := stored.ranked_trials(sweep)) and ranked[0].run in going:
            left = [trial.name for trial in ranked if trial.run not in going]
            then = f"{sweep.name}/best is {left[0]}" if left else "the sweep has no result"
            sentences.append(
                f"{ranked[0].name} is the best trial of {sweep.name}. Without it, {then}."
            )
    return sentences


def _why_kept(run: RunStarted, name: str, force: bool) -> TuiwatchError | None:
    folder = RunFolder.of(run.run)
    if is_only_being_read(folder):
        return None
    if is_adopted_and_alive(folder):
        hint = f"To delete its run and leave the job running: tuiwatch rm --force {folder.id}"
        return None if force else TuiwatchError(f"{name} is still running.", hint=hint)
    if folder.is_live() or find_orphan(folder):
        hint = f"Stop it first: tuiwatch stop {folder.id}"
        return TuiwatchError(f"{name} is still running, or queued.", hint=hint)
    if folder.liveness() is not Liveness.ENDED and not force:
        hint = f"See `tuiwatch open {folder.id}`, or use --force."
        return TuiwatchError(f"{name} may still be running on another host.", hint=hint)
    return None


def _filtered(
    arguments: argparse.Namespace, stored: StoredRuns, runs: list[RunStarted]
) -> list[RunStarted]:
    """The runs that pass `--failed` and `--older-than`."""
    state = Targets(arguments, [run.run for run in runs], summaries=True, stored=stored).read()

    def matches(started: RunStarted) -> bool:
        if (run := state.runs.get(started.run)) is None:
            return False
        if arguments.failed and not (run.failed or run.status == "lost"):
            return False
        ended_at = run.ended_at or last_sign_of_life(RunFolder.of(run.id)) or run.created_at
        return not arguments.older_than or time.time() - ended_at >= arguments.older_than

    return list(filter(matches, runs))


def _remove(folder: RunFolder, trials: list[RunFolder]) -> None:
    for trial in trials:
        if not trial.is_live():
            trial.remove()
    folder.remove()
