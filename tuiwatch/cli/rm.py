"""Delete finished runs, with their trials."""

import argparse
import time

from tuiwatch.cli import flags
from tuiwatch.cli.choosing import confirm, distinct_runs, listing, require_here
from tuiwatch.cli.targets import Targets
from tuiwatch.cli.viewing import say
from tuiwatch.core.errors import TuiwatchError, UsageError
from tuiwatch.core.events import RunStarted
from tuiwatch.core.runs import Liveness, RunFolder
from tuiwatch.core.text import one_line, plural
from tuiwatch.jobs.orphan import find_orphan, is_adopted_and_alive
from tuiwatch.jobs.relay import last_sign_of_life
from tuiwatch.jobs.source import is_only_being_read
from tuiwatch.jobs.stored import StoredRuns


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
    has_filter = arguments.failed or arguments.older_than is not None
    if not (arguments.runs or has_filter):
        raise UsageError(
            "Say which runs to delete.", hint="Name them, or give --failed or --older-than."
        )
    stored = StoredRuns()
    selections = {
        reference: require_here(arguments, stored, reference) for reference in arguments.runs
    }
    for reference, selection in selections.items():
        is_named = not (selection.is_pattern or has_filter)
        if is_named and (error := _why_kept(selection.runs[0], reference, arguments.force)):
            raise error
    runs = distinct_runs(selections.values()) if selections else stored.top_level()
    kept = {run.run: error for run in runs if (error := _why_kept(run, run.name, arguments.force))}
    for run_id, error in () if has_filter else kept.items():
        say(one_line(f"Kept {run_id}: {error.message}"))
    runs = _filtered(arguments, stored, [run for run in runs if run.run not in kept])
    if not runs:
        say("No finished run matches.")
        return 0
    lines = listing(stored, runs)
    could_surprise = not selections or any(each.could_surprise for each in selections.values())
    for change in (changes := _changed_results(stored, runs)):
        say(one_line(change))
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
    if not (arguments.failed or arguments.older_than is not None):
        return runs
    state = Targets(arguments, [run.run for run in runs], summaries=True, stored=stored).read()

    def matches(started: RunStarted) -> bool:
        if (run := state.runs.get(started.run)) is None:
            return False
        if arguments.failed and not (run.failed or run.status == "lost"):
            return False
        ended_at = run.ended_at or last_sign_of_life(RunFolder.of(run.id)) or run.created_at
        return time.time() - ended_at >= (arguments.older_than or 0) or not arguments.older_than

    return list(filter(matches, runs))


def _remove(folder: RunFolder, trials: list[RunFolder]) -> None:
    for trial in trials:
        if not trial.is_live():
            trial.remove()
    folder.remove()
