"""Start a run's command again, in its folder. Words after -- are appended to the command."""

import argparse
import shlex
import time

from tuiwatch.cli import flags
from tuiwatch.cli.printing import say
from tuiwatch.cli.queue_flags import awaited_runs
from tuiwatch.cli.recipe import Recipe, recipe_of
from tuiwatch.cli.run import add_run_flags, prepare
from tuiwatch.cli.selection import confirm, listing, require_local_runs
from tuiwatch.cli.start import start, start_in
from tuiwatch.cli.targets import Targets
from tuiwatch.cli.viewer import Viewer
from tuiwatch.core.errors import TuiwatchError, UsageError, describe
from tuiwatch.core.events import RunStarted
from tuiwatch.core.locks import Lock, host_name
from tuiwatch.core.masking import mask_command
from tuiwatch.core.runs import Liveness, RunFolder, update_identity
from tuiwatch.jobs.attempts import begin_attempt, with_arguments_once
from tuiwatch.jobs.code.changes import changed_since
from tuiwatch.jobs.job_spec import JobSpec
from tuiwatch.jobs.stored import StoredRuns
from tuiwatch.state import Run
from tuiwatch.state.description import command_settings
from tuiwatch.state.run_settings import setting_text

ENDING_S = 10.0
"""How long a run that has just ended has to let go of its folder."""
_FILES_NAMED = 5
_MAY_BE_EMPTY = ("priority", "retries", "retry_args", "stop_on")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "tuiwatch rerun RUN [--continue] [flags] [-- MORE...]"
    parser.epilog = (
        "A flag that is not given is as it was for the run, except for --after, --tag and --note."
    )
    parser.add_argument("run", metavar="RUN", help="a run's name, label or id, or SWEEP/best")
    parser.add_argument(
        "--continue",
        dest="continues",
        action="store_true",
        help="make it a further attempt of that run, with one curve, and not a new run",
    )
    flags.add_yes_flag(parser)
    add_run_flags(parser)
    parser.set_defaults(kind=None)


def main(arguments: argparse.Namespace) -> int:
    stored = StoredRuns()
    selection = require_local_runs(arguments, stored, arguments.run)
    folder = stored.require_one(arguments.run)
    parent = stored.by_id[folder.id].parent
    ids = [parent if parent in stored.by_id else folder.id]
    state = Targets(arguments, ids, summaries=True, stored=stored).read()
    run = state.runs[folder.id]
    recipe = recipe_of(state, run, continues=arguments.continues)
    if arguments.continues:
        _check_can_continue(arguments, run, state.label(run))
    _inherit_flags(arguments, recipe)
    is_risky = _warn_of_overwriting(arguments, recipe, state.label(run))
    if (is_risky or (arguments.continues and selection.could_surprise)) and not arguments.yes:
        verb = "Continue" if arguments.continues else "Rerun"
        confirm(verb, listing(stored, selection.runs), {arguments.run: selection})
    started, spec = prepare(arguments, recipe.cwd)
    say(f"tuiwatch: running {shlex.join(mask_command(arguments.command))}")
    if recipe.had_to_wait and run.running_since is None and not arguments.after:
        _warn(arguments, "This run does not wait for another, unless you give --after again.")
    if changed := changed_since(folder):
        named = ", ".join(changed[:_FILES_NAMED]) + (", …" if changed[_FILES_NAMED:] else "")
        _warn(arguments, f"The code has changed since {state.label(run)} started: {named}.")
    if arguments.continues:
        return _continue(arguments, run, started, spec)
    return start(arguments, started, spec)[1]


def _warn(arguments: argparse.Namespace, warning: str) -> None:
    arguments.warnings.append(warning)
    say(f"tuiwatch: {warning}")


def _warn_of_overwriting(arguments: argparse.Namespace, recipe: Recipe, label: str) -> bool:
    """Say how the command could overwrite the run's checkpoints. Returns whether to ask first."""
    then, now = command_settings(recipe.command), command_settings(arguments.command)
    numbered = (key for key in recipe.numbered_keys if key in then and then[key] == now.get(key))
    if kept := [f"{key}={setting_text(then[key])}" for key in numbered]:
        _warn(
            arguments,
            f"This run keeps {', '.join(kept)} from {label}, so it may overwrite that trial's "
            "files. To prevent that, give another value after --.",
        )
    more = arguments.command[len(recipe.command) :]
    if not set(recipe.left_out) <= set(more):  # Without its `--resume`, a job starts over.
        words = shlex.join(mask_command(recipe.left_out))
        _warn(arguments, f"The last attempt logged nothing, so this one leaves out: {words}")
    return bool(kept or (recipe.left_out and not more))


def _inherit_flags(arguments: argparse.Namespace, recipe: Recipe) -> None:
    """Give each flag that the user left out the value that it had."""
    more, command = tuple(arguments.command), recipe.command
    if arguments.continues:
        arguments.command = list(with_arguments_once(command, more))
    else:
        arguments.command = [*command, *more]
    if recipe.reads_stdin and not arguments.stdin:
        raise UsageError("The run read its stdin.", hint="Pipe that in again, and give --stdin.")
    is_moved = arguments.ssh and arguments.ssh != recipe.flags.get("ssh")
    for flag, value in recipe.flags.items():
        is_of_the_place = flag in ("gpus", "gpu_memory", "priority", "cwd", "ssh_config")
        given = getattr(arguments, flag)
        is_given = given is not None if flag in _MAY_BE_EMPTY else given
        if not (is_given or (is_moved and is_of_the_place)):
            setattr(arguments, flag, value)


def _check_can_continue(arguments: argparse.Namespace, run: Run, label: str) -> None:
    if run.parent:
        hint = "Without --continue, it is trained again as a run of its own."
        raise UsageError(f"{label} is a trial, whose result belongs to its sweep.", hint=hint)
    if arguments.ssh not in ([], [run.host]):
        raise UsageError(f"{label} ran on {run.host}, and can be continued only there.")
    if run.id in awaited_runs(arguments):
        raise UsageError(f"{label} cannot wait for itself.", hint="Give --after another run.")
    if not run.finished:
        hint = f"Wait for it (tuiwatch wait {run.id}), or stop it first."
        raise TuiwatchError(f"{label} has not ended.", hint=hint)


def _continue(arguments: argparse.Namespace, run: Run, started: RunStarted, spec: JobSpec) -> int:
    viewer, folder = Viewer(arguments), RunFolder.of(run.id)
    try:
        lock = _take_over(folder, run)
        viewer.log_since = time.time()
        begin_attempt(folder, started.command, run.job)
        renamed = {"name": started.name, "named": True} if started.name != run.name else {}
        update_identity(folder, supervised=True, host=started.host or host_name(), **renamed)
    except OSError as error:
        raise TuiwatchError(f"Cannot continue {run.name}: {describe(error)}.") from error
    return start_in(arguments, viewer, folder, lock, spec)[1]


def _take_over(folder: RunFolder, run: Run) -> Lock:
    deadline = time.monotonic() + ENDING_S
    while folder.liveness() in (Liveness.RUNNING, Liveness.REMOTE) and time.monotonic() < deadline:
        time.sleep(0.05)
    lock = Lock.acquire(folder.owner_lock)
    is_unchanged = len(folder.earlier_attempts()) == run.attempts - 1
    if not (lock and is_unchanged) or folder.has_relay() or folder.remote_marker.exists():
        hint = f"Wait for it, or stop it first: tuiwatch stop {run.id}"
        raise TuiwatchError(f"Some process of {run.name} is still running.", hint=hint)
    return lock
