"""How a stored run was started, in the terms of `tuiwatch run`."""

import os
import shlex
from dataclasses import dataclass, field
from typing import Any

from tuiwatch.core.errors import TuiwatchError, UsageError
from tuiwatch.core.events import AttemptStarted, RunStarted
from tuiwatch.core.faults import ignoring
from tuiwatch.core.journal_search import find_events
from tuiwatch.core.priority import read_standing
from tuiwatch.core.runs import RunFolder
from tuiwatch.jobs.detach import SupervisorConfig, read_config
from tuiwatch.state import Run, State
from tuiwatch.state.description import command_settings
from tuiwatch.state.headline import wanted_metric
from tuiwatch.state.run_settings import is_seed


@dataclass(slots=True)
class Recipe:
    command: tuple[str, ...]
    """The command, with its secrets unmasked."""
    cwd: str
    """The folder on this machine."""
    flags: dict[str, Any] = field(default_factory=dict)
    """Values of the flags of `run`, by their names in its namespace."""
    reads_stdin: bool = False
    had_to_wait: bool = False
    """Whether it was started with `--after`."""
    left_out: tuple[str, ...] = ()
    """Arguments, unmasked, that are dropped because no attempt that had them logged anything."""
    numbered_keys: list[str] = field(default_factory=list)
    """The settings of a trial that hold its number, as its output folder does."""


def recipe_of(state: State, run: Run, *, continues: bool) -> Recipe:
    """Raises UsageError for a run that `tuiwatch run` cannot repeat."""
    assert run.started, "a stored run has an identity"
    label, config = state.label(run), _read_config(run.id)
    work = config.work if config else {}
    _refuse_if_not_a_command(label, run, work.get("work"))
    # A new run starts from nothing, so it must not get the `--resume` of a later attempt.
    attempt = run.latest(AttemptStarted) if run.parent else None
    command = (attempt.command if attempt else ()) or run.started.command
    if not command:
        hint = "Only a command can be run again. Call the function with the trial's parameters."
        raise UsageError(f"{label} has no command.", hint=hint if run.parent else None)
    flags = {"kind": run.kind, "metric": wanted_metric(state, run)}
    recipe = Recipe(command, run.started.path or os.getcwd(), flags)
    if continues and not run.parent:
        _add_attempts(recipe, run)
    if sweep := state.runs.get(run.parent or ""):
        _add_trial(recipe, run, run.started, sweep)
    else:
        recipe.flags["name"] = run.name
    if config:
        _add_supervisor_config(recipe, label, config)
    recipe.flags["priority"] = read_standing(RunFolder.of(run.id)).priority or None
    if not os.path.isdir(recipe.cwd):
        raise TuiwatchError(f"{label} ran in {recipe.cwd}, which is no longer there.")
    return recipe


def reading_flags_of(run: str) -> tuple[list[str], bool]:
    """The patterns that the run was started with, and whether the general rules were on."""
    config = _read_config(run)
    work = config.work if config else {}
    command = work["command"] if isinstance(work.get("command"), dict) else work
    return command.get("patterns", []), command.get("parse", True)


def _read_config(run: str) -> SupervisorConfig | None:
    with ignoring(OSError, ValueError):  # Trials, and scripts that only log, have none.
        return read_config(RunFolder.of(run))
    return None


def _refuse_if_not_a_command(label: str, run: Run, work: str | None) -> None:
    if run.slurm_job:
        raise UsageError(f"{label} is a Slurm job.", hint="Submit it again with sbatch.")
    hints = {
        "sweep": f"To train its best trial again: tuiwatch rerun {run.id}/best",
        "bench": "Run `tuiwatch bench` again.",
        "pod": f"To rent one again: tuiwatch pod run --gpu GPU -- {shlex.join(run.command)}",
    }
    kinds = {"sweep": "is a sweep", "bench": "is a benchmark", "pod": "ran on a rented pod"}
    if work in kinds:
        raise UsageError(f"{label} {kinds[work]}.", hint=hints[work])


def _add_attempts(recipe: Recipe, run: Run) -> None:
    """Take the command of the newest attempt that logged anything, or else keep the first's."""
    later = find_events(RunFolder.of(run.id), AttemptStarted)
    commands = [event.command for event in later if isinstance(event, AttemptStarted)]
    for number, command in enumerate(commands, 2):
        if run.has_logged_in(number):
            recipe.command = command
    recipe.left_out = commands[-1][len(recipe.command) :] if commands else ()


def _add_trial(recipe: Recipe, trial: Run, started: RunStarted, sweep: Run) -> None:
    from tuiwatch.executor import templates

    table = sweep.own_config if sweep.kind == "sweep" else {}
    recipe.flags |= {"gpus": len(trial.leased_devices), "pattern": table.get("patterns", [])}
    if templates.TRIAL not in table.get("variables", {}) | trial.own_config:
        recipe.numbered_keys = [
            key
            for key, value in command_settings(table.get("command", ())).items()
            if templates.TRIAL in templates.names_in(str(value)) and not is_seed(key)
        ]
    # Version 0.1.0 recorded the batch size that fitted, but not the command that had it.
    was_halved = any(trial.own_config[name] != value for name, value in started.config.items())
    if was_halved and trial.attempts == 1 and table:
        values = table.get("variables", {}) | trial.own_config
        recipe.command = templates.fill_command(table["command"], values, trial_number=0)


def _add_supervisor_config(recipe: Recipe, label: str, config: SupervisorConfig) -> None:
    command = config.work
    if ssh := config.work.get("ssh"):
        command, recipe.cwd = config.work["command"], os.getcwd()
        recipe.flags |= {"ssh": [ssh["host"]], "ssh_config": ssh["config"], "cwd": command["cwd"]}
    if command.get("argument_fds"):
        hint = "Start it with `tuiwatch run` again."
        raise UsageError(f"{label} read a <(...) argument, which is gone.", hint=hint)
    recipe.had_to_wait = bool(command.get("after"))
    recipe.reads_stdin = command.get("stdin_fd") is not None
    recipe.flags |= {
        "gpus": command.get("gpus"),
        "gpu_memory": command.get("gpu_memory_bytes"),
        "pattern": command["patterns"],
        "no_parse": not command["parse"],
        "tpu_address": command["tpu_address"],
        "notify": config.notify,
        "stop_on": list(config.stop_on),
        "retries": command.get("retries") or None,
        "retry_args": command.get("retry_args") if command.get("retries") else None,
    }
