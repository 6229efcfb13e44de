"""Start a command and watch it. The job outlives the dashboard and the terminal."""

import argparse
import os
import shutil

import anyio
from msgspec.structs import replace

from tuiwatch.cli import flags
from tuiwatch.cli.failure_flags import add_failure_flags, check_retries
from tuiwatch.cli.inheritance import duplicate_stdin, named_descriptors
from tuiwatch.cli.queue_flags import add_queue_flags, awaited_runs, gpu_count
from tuiwatch.cli.start import start
from tuiwatch.cli.viewer import wants_dashboard
from tuiwatch.core.errors import TuiwatchError, UsageError
from tuiwatch.core.events import RunStarted
from tuiwatch.core.runs import default_name
from tuiwatch.jobs import leases
from tuiwatch.jobs.command import Command
from tuiwatch.jobs.job_spec import JobSpec
from tuiwatch.jobs.queue_labels import update_labels
from tuiwatch.jobs.relay_start import PTY_SIZE
from tuiwatch.jobs.waits import GpuCandidate
from tuiwatch.readers.console import check_patterns


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "tuiwatch run [flags] [--] COMMAND..."
    add_run_flags(parser)
    add_command(parser)


def add_run_flags(parser: argparse.ArgumentParser) -> None:
    add_job_flags(parser)
    parser.add_argument(
        "--cwd",
        metavar="DIR",
        help="with --ssh, the job's folder on that machine (default: its home folder)",
    )
    add_queue_flags(parser)
    add_failure_flags(parser)
    parser.add_argument(
        "--stdin", action="store_true", help="pass the pipe or file on stdin to the job"
    )


def add_job_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--name", help="the run's name (default: the script's file name, without its ending)"
    )
    parser.add_argument(
        "--kind",
        default="train",
        help="what kind of job it is, such as export or compare (default: train)",
    )
    flags.add_metric_flag(parser)
    flags.add_annotation_flags(parser)
    flags.add_reading_flags(parser)


def add_command(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("command", nargs="*", help=argparse.SUPPRESS)


def main(arguments: argparse.Namespace) -> int:
    return start(arguments, *prepare(arguments, os.getcwd()))[1]


def prepare(arguments: argparse.Namespace, folder: str) -> tuple[RunStarted, JobSpec]:
    """The run and the job that the flags ask for. `folder` is the job's, if it runs here."""
    started = replace(new_identity(arguments, "tuiwatch run -- python train.py"), path=folder)
    command = Command(
        argv=tuple(arguments.command),
        cwd=arguments.cwd,
        patterns=tuple(arguments.pattern),
        parse=not arguments.no_parse,
        size=pty_size(arguments),
        gpus=gpu_count(arguments),
        gpu_memory_bytes=arguments.gpu_memory,
        after=awaited_runs(arguments),
        retries=arguments.retries or 0,
        retry_args=tuple(arguments.retry_args or ()),
        tpu_address=arguments.tpu_address,
    )
    check_retries(arguments, reads_a_pipe=bool(arguments.stdin or named_descriptors(command.argv)))
    if command.after:
        update_labels(command.after)
    if arguments.ssh:
        return _prepare_remote(arguments, started, command)
    if arguments.cwd:
        raise UsageError("--cwd goes with --ssh. Here, a job keeps the current folder.")
    require_program(arguments.command[0], folder)
    command = replace(
        command,
        cwd=folder,
        gpu_candidates=_gpu_candidates(command),
        argument_fds=named_descriptors(arguments.command),
        stdin_fd=duplicate_stdin() if arguments.stdin else None,
    )
    return started, command


def _gpu_candidates(command: Command) -> tuple[GpuCandidate, ...]:
    """The GPUs that the job could get. Raises UsageError if there are too few."""
    if not command.gpus:
        return ()
    return tuple(
        GpuCandidate(gpu.id, gpu.index, gpu.memory_total_bytes)
        for gpu in anyio.run(leases.require_gpus, command.gpus, command.gpu_memory_bytes)
    )


def _prepare_remote(
    arguments: argparse.Namespace, started: RunStarted, command: Command
) -> tuple[RunStarted, JobSpec]:
    from tuiwatch.cli.hosts import ssh_to
    from tuiwatch.remote.job import RemoteCommand

    if len(set(arguments.ssh)) > 1:
        raise UsageError("A job runs on one host, but --ssh names several.")
    host = arguments.ssh[0]
    refuse_local_input(arguments)
    spec = RemoteCommand(ssh=ssh_to(arguments, host), command=command)
    return replace(started, host=host, path=arguments.cwd), spec


def new_identity(arguments: argparse.Namespace, example: str) -> RunStarted:
    """The new run's name, kind and command. Raises UsageError if there is no command."""
    if not arguments.command:
        raise UsageError("There is no command to run.", hint=f"Put it after --, as in: {example}")
    check_patterns(arguments.pattern)
    return RunStarted(
        name=arguments.name or default_name(arguments.command),
        named=bool(arguments.name),
        kind=arguments.kind,
        command=tuple(arguments.command),
        path=os.getcwd(),
        supervised=True,
    )


def refuse_local_input(arguments: argparse.Namespace) -> None:
    """Raise UsageError if a job on another machine is given this machine's pipes."""
    if arguments.stdin or named_descriptors(arguments.command):
        raise UsageError(
            "A job on another machine cannot read --stdin or a <(...) argument.",
            hint="Put the input in a file that the job can open there.",
        )


def require_program(program: str, folder: str = ".") -> None:
    in_folder = os.path.join(folder, program)
    if shutil.which(in_folder if "/" in program else program):
        return
    if os.path.isfile(in_folder):
        hint = f"Try: tuiwatch run -- {'python' if program.endswith('.py') else 'sh'} {program}"
        raise TuiwatchError(
            f"{program} is not an executable on the PATH.", hint=hint, exit_code=126
        )
    raise TuiwatchError(f"{program}: command not found", exit_code=127)


def pty_size(arguments: argparse.Namespace) -> tuple[int, int]:
    """The size of the job's terminal: that of this one, if its output is copied here."""
    is_copied = not (wants_dashboard(arguments) or arguments.no_output or arguments.detach)
    if is_copied and os.isatty(1) and all(size := os.get_terminal_size(1)):
        return size.lines, size.columns
    return PTY_SIZE
