"""Chooses the stored runs that a command acts on, and asks first where that could surprise."""

import argparse
import os
import shlex
from collections.abc import Iterable, Sequence

from tuiwatch.cli.printing import say
from tuiwatch.core.errors import TuiwatchError, UsageError
from tuiwatch.core.events import RunStarted
from tuiwatch.core.text import plural
from tuiwatch.jobs.stored import Selection, StoredRuns
from tuiwatch.views.tables import table

_MOST_NAMED = 5


def distinct_runs(selections: Iterable[Selection]) -> list[RunStarted]:
    return list({run.run: run for each in selections for run in each.runs}.values())


def listing(stored: StoredRuns, runs: Sequence[RunStarted]) -> list[str]:
    """A line for each run, with its id and its label."""
    labels = stored.labels(runs)
    return table([[run.run, labels[run.run]] for run in runs])


def describe_ambiguity(reference: str, selection: Selection) -> str:
    return f"{reference!r} fits {len(selection.passed_over) + 1} runs, and means the newest."


def describe_other_live_runs(stored: StoredRuns, selection: Selection) -> str | None:
    """Names the live runs that a name passed over, since the user may have meant one of them."""
    if not (live := selection.live_passed_over):
        return None
    labels = list(map(shlex.quote, stored.labels(live).values()))
    more = f" and {len(labels) - _MOST_NAMED} more" if labels[_MOST_NAMED:] else ""
    return f"Still going: {', '.join(labels[:_MOST_NAMED])}{more}."


def require_local_runs(
    arguments: argparse.Namespace, stored: StoredRuns, reference: str
) -> Selection:
    """The runs for a command that cannot act on another machine's. Raises UsageError."""
    if "/" in reference and not stored.select(reference).runs:
        from tuiwatch.cli.hosts import host_and_run

        if named := host_and_run(arguments, reference):
            raise UsageError(
                f"This command works only on this machine's runs, and not on those of {named[0]}.",
                hint=f"Log in there with `ssh {named[0]}`, and name the run {named[1]!r}.",
            )
    return stored.require(reference)


def confirm(verb: str, lines: Sequence[str], selections: dict[str, Selection]) -> None:
    """At a terminal, show the runs and ask. Raises TuiwatchError unless the answer is yes."""
    if not (os.isatty(0) and os.isatty(2)):
        return
    for reference, selection in selections.items():
        if selection.passed_over:
            say(describe_ambiguity(reference, selection))
    for line in lines:
        say(f"  {line}")
    os.write(2, f"{verb} {plural(len(lines), 'run')}? [y/N] ".encode())
    if os.read(0, 1024).strip().lower() not in (b"y", b"yes"):
        raise TuiwatchError("Nothing was done.")
