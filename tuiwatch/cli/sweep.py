"""Search hyperparameters over the GPUs of this machine, or of a Ray cluster."""

import argparse
import os
from pathlib import Path

import anyio
import msgspec

from tuiwatch.cli import flags
from tuiwatch.cli.printing import say
from tuiwatch.cli.start import launch_and_watch, record_flags
from tuiwatch.cli.state_reading import read_state
from tuiwatch.cli.viewer import Viewer
from tuiwatch.core.errors import UsageError, require_extra
from tuiwatch.core.events import RunStarted
from tuiwatch.core.locks import Lock
from tuiwatch.core.masking import mask_config
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.sources import Sources
from tuiwatch.core.text import one_line
from tuiwatch.core.toml import read_table
from tuiwatch.executor import templates
from tuiwatch.executor.backends.local import lay_out
from tuiwatch.executor.sweep.file import Sweep, check_sweep
from tuiwatch.executor.sweep.locate import working_folder
from tuiwatch.jobs.detach import read_config
from tuiwatch.jobs.source import RunsSource
from tuiwatch.jobs.stored import StoredRuns
from tuiwatch.state.headline import leaderboard, objective


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="the TOML file that describes the sweep"
    )
    parser.add_argument(
        "--name", help="the sweep's name (default: the file's name, without its ending)"
    )
    parser.add_argument("--resume", metavar="RUN", help="carry on with a sweep that was cut short")
    parser.add_argument("--ray", metavar="ADDRESS", help="run the trials on this Ray cluster")
    flags.add_priority_flag(parser)


def main(arguments: argparse.Namespace) -> int:
    table = read_table(arguments.file)
    sweep = check_sweep(table, arguments.file)
    cwd = working_folder(sweep, arguments.file)
    require_extra("optuna", "sweep", "A sweep")
    if arguments.ray and arguments.priority is not None:
        raise UsageError("--priority cannot go with --ray, since a cluster keeps its own queue.")
    if arguments.ray:
        require_extra("ray", "ray", "Running on a cluster")
    else:
        anyio.run(lay_out, sweep.resources)
    if unused := sweep.unused():
        say(f"tuiwatch: the command never gets: {', '.join(unused)}")
    from tuiwatch.executor.sweep.job_spec import STUDY_FILE, SweepSpec  # It needs optuna.

    viewer = Viewer(arguments)
    if arguments.resume:
        folder, lock, name = _reopen(arguments.resume, sweep)
    else:
        name = arguments.name or sweep.name or arguments.file.stem
        config = msgspec.to_builtins(table)
        folder, lock = RunFolder.create(
            RunStarted(name=name, kind="sweep", config=config, path=str(cwd), supervised=True)
        )
    record_flags(arguments, folder)
    spec = SweepSpec(table=table, name=name, cwd=os.fspath(cwd), ray=arguments.ray)
    run, code = launch_and_watch(arguments, viewer, folder, lock, spec)
    if run:
        _print_best(folder, sweep)
        say(f"The Optuna study: {folder.path / STUDY_FILE}")
    return code


def _reopen(reference: str, sweep: Sweep) -> tuple[RunFolder, Lock, str]:
    stored = StoredRuns()
    sweeps = stored.select_sweep(reference).runs
    folder = stored.require_one(sweeps[0].run if len(sweeps) == 1 else reference)
    started = folder.started()
    if started is None or not started.supervised or started.kind != "sweep":
        raise UsageError(f"{reference} is not a sweep.")
    work = read_config(folder).work
    earlier = check_sweep(work["table"], folder.path / "work.json")
    if key := sweep.incompatible_key(earlier):
        hint = "Change it back, or start a new sweep."
        raise UsageError(f"`{key}` is not what it was when {reference} began.", hint=hint)
    if (lock := Lock.acquire(folder.owner_lock)) is None:
        raise UsageError(
            f"{reference} is still running.", hint=f"Watch it: tuiwatch open {folder.id}"
        )
    folder.control.reset()
    return folder, lock, work["name"]  # Its study goes by that, even if the run was renamed.


def _print_best(folder: RunFolder, sweep: Sweep) -> None:
    state = anyio.run(read_state, Sources(RunsSource([folder.id], summaries=True)))
    for best in leaderboard(state, state.runs[folder.id])[:1]:
        if (value := objective(best)) is not None:
            print(one_line(f"Best trial: {best.name}, {sweep.metric} {value:.6g}"))
            for name, value in mask_config(best.own_config).items():
                print(one_line(f"  {name} = {templates.spell(value)}"))
