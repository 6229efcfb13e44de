"""Rename runs, or change their tags, their note, their headline metric or their priority."""

import argparse
import re

from tuiwatch.cli import flags
from tuiwatch.cli.selection import confirm, distinct_runs, listing, require_local_runs
from tuiwatch.core.annotations import annotate
from tuiwatch.core.errors import TuiwatchError, UsageError, describe
from tuiwatch.core.events import RunStarted
from tuiwatch.core.runs import RunFolder, update_identity
from tuiwatch.jobs.queue_labels import update_labels
from tuiwatch.jobs.reordering import set_priority, why_without_priority
from tuiwatch.jobs.stored import Selection, StoredRuns
from tuiwatch.jobs.tickets import announce_change


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_runs(parser, "+")
    parser.add_argument("--name", type=flags.one_line_text, help="the new name")
    flags.add_annotation_flags(parser)
    parser.add_argument(
        "--untag", action="append", default=[], metavar="TAG", help="a tag to take away"
    )
    flags.add_metric_flag(parser)
    flags.add_priority_flag(parser)
    flags.add_yes_flag(parser)
    parser.epilog = "An empty --note or --metric takes back the one that `edit` gave."


def main(arguments: argparse.Namespace) -> int:
    annotations = {
        "tag": arguments.tag,
        "untag": arguments.untag,
        "note": arguments.note,
        "metric": arguments.metric,
    }
    annotates = any(value not in (None, []) for value in annotations.values())
    if not (annotates or arguments.name or arguments.priority is not None):
        hint = "Give --name, --note, --tag, --untag, --metric or --priority."
        raise UsageError("There is nothing to change.", hint=hint)
    stored = StoredRuns()
    selections = {
        reference: require_local_runs(arguments, stored, reference) for reference in arguments.runs
    }
    if arguments.priority is not None:
        selections = {each: _queued(each, selections[each]) for each in selections}
    runs = distinct_runs(selections.values())
    if any(each.could_surprise for each in selections.values()) and not arguments.yes:
        confirm("Edit", listing(stored, runs), selections)
    for run in runs:
        try:
            if annotates:
                annotate(RunFolder.of(run.run), **annotations)
            if arguments.name:
                _rename(stored, run, arguments.name)
            if arguments.priority is not None:
                set_priority(RunFolder.of(run.run), arguments.priority)
        except OSError as error:
            raise TuiwatchError(f"Cannot edit the run {run.run}: {describe(error)}.") from error
    if arguments.name:
        update_labels()
        announce_change()  # A sweep has no stored label, but queued jobs name it too.
    edited = StoredRuns()
    for line in listing(edited, [edited.by_id[r.run] for r in runs if r.run in edited.by_id]):
        print(f"Edited {line}")
    return 0


def _queued(reference: str, selection: Selection) -> Selection:
    """The selection's runs that a priority applies to. Raises UsageError if there are none."""
    reasons = [why_without_priority(RunFolder.of(run.run)) for run in selection.runs]
    if all(reasons):
        message = (
            f"No run of {reference} waits for GPUs, so a priority would change nothing."
            if selection.is_pattern
            else f"{reference} {reasons[0]}, so a priority would change nothing."
        )
        raise UsageError(message)
    queued = [run for run, reason in zip(selection.runs, reasons, strict=True) if not reason]
    return selection._replace(runs=queued)


def _rename(stored: StoredRuns, run: RunStarted, name: str) -> None:
    """A sweep's trials follow it, except those that were given a name of their own."""
    update_identity(RunFolder.of(run.run), name=name, named=True)
    for trial in stored.trials_of(run):
        if not trial.named and (number := re.search(r"/\d+$", trial.name)):
            update_identity(RunFolder.of(trial.run), name=name + number[0])
