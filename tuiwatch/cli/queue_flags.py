"""The flags that say what a job waits for: other runs, GPUs, and its turn."""

import argparse
import shlex

from tuiwatch.cli import flags
from tuiwatch.cli.selection import distinct_runs
from tuiwatch.core.errors import UsageError
from tuiwatch.core.units import format_gpu_memory, parse_gpu_memory
from tuiwatch.jobs.stored import StoredRuns


def add_queue_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--gpus",
        type=flags.number(int),
        metavar="N",
        help="wait for N free GPUs, and give the job only those",
    )
    parser.add_argument(
        "--gpu-memory",
        type=_size,
        metavar="SIZE",
        help="share a GPU with other such jobs while their sizes fit, as in 10G; the size is not "
        "enforced, so the job must keep to it",
    )
    flags.add_priority_flag(parser)
    parser.add_argument(
        "--after",
        action="append",
        default=[],
        metavar="RUN",
        help="wait until that run has succeeded, and cancel this one if it does not; give the "
        "flag again for another",
    )


def gpu_count(arguments: argparse.Namespace) -> int:
    """How many GPUs the job queues for. Raises UsageError if the flags cannot work."""
    count: int = arguments.gpus or (1 if arguments.gpu_memory else 0)
    if arguments.ssh and (given := _gpu_flags(arguments)):
        host, words = shlex.quote(arguments.ssh[0]), " ".join(given)
        raise UsageError(
            f"{given[0].split()[0]} cannot go with --ssh, since a host keeps its own queue.",
            hint=f"Queue it there: ssh {host} tuiwatch run --detach {words} -- COMMAND",
        )
    if arguments.priority is not None and not count:
        raise UsageError(
            "--priority orders the queue for GPUs, but the job asks for none.",
            hint="Add --gpus or --gpu-memory.",
        )
    return count


def awaited_runs(arguments: argparse.Namespace) -> tuple[str, ...]:
    """The ids of the runs that `--after` names. Raises UsageError if one is unknown."""
    stored = StoredRuns()
    for reference in arguments.after:
        host, slash, name = reference.partition("/")
        if slash and host in arguments.ssh and not stored.select(reference).runs:
            there = f"ssh {shlex.quote(host)} tuiwatch run --detach --after {shlex.quote(name)}"
            raise UsageError(
                f"There is no run {reference!r} that was started from this machine.",
                hint=f"If it was started there, queue there too: {there} -- COMMAND",
            )
    runs = distinct_runs(map(stored.require, arguments.after))
    if job := next((run.slurm_job for run in runs if run.slurm_job), None):
        hint = f"Try: tuiwatch wait {job} && tuiwatch run -- COMMAND"
        raise UsageError(f"--after cannot wait for the Slurm job {job}.", hint=hint)
    return tuple(run.run for run in runs)


def _gpu_flags(arguments: argparse.Namespace) -> list[str]:
    values = {
        "--gpus": arguments.gpus or None,
        "--gpu-memory": arguments.gpu_memory and format_gpu_memory(arguments.gpu_memory),
        "--priority": arguments.priority,
    }
    return [f"{flag} {value}" for flag, value in values.items() if value is not None]


def _size(text: str) -> int:
    try:
        return parse_gpu_memory(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
