"""Measure training on this machine, and say whether to train here or rent.

Without a command to measure, it trains the built-in DQN and PPO workloads.
"""

import argparse
import os
import shutil
import sys
import textwrap
import time
from pathlib import Path

from tuiwatch.bench.decision import Policy
from tuiwatch.bench.job_spec import SUMMARY_FILE, Benchmark
from tuiwatch.bench.report import require_writable
from tuiwatch.cli import flags
from tuiwatch.cli.inheritance import named_descriptors
from tuiwatch.cli.run import require_program
from tuiwatch.cli.start import start
from tuiwatch.core.errors import UsageError, require_extra
from tuiwatch.core.events import RunStarted
from tuiwatch.core.runs import RunFolder, default_name
from tuiwatch.core.text import one_line
from tuiwatch.jobs.command import Command
from tuiwatch.readers.console import check_patterns

_POLICY = {
    "--local-below": (
        "local_below_hours",
        "HOURS",
        "recommend training here if the run takes less than this",
    ),
    "--cloud-above": (
        "cloud_above_hours",
        "HOURS",
        "recommend renting if the run takes more than this",
    ),
    "--electricity-price": ("electricity_usd_per_kwh", "USD", "the price of a kWh"),
    "--power": (
        "fallback_power_watts",
        "WATTS",
        "power draw in watts, used when it cannot be measured",
    ),
    "--cloud-price": ("cloud_usd_per_hour", "USD", "the price of an hour on a rented GPU"),
    "--cloud-speedup": ("cloud_speedup", "FACTOR", "how many times faster the rented GPU is"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "tuiwatch bench [flags] [-- COMMAND...]"
    add, count = parser.add_argument, flags.number(int)
    add(
        "--epochs",
        type=count,
        default=10,
        metavar="N",
        help="how many epochs to time; for a command, how many timing windows (default: 10)",
    )
    add(
        "--output",
        type=Path,
        metavar="FILE",
        help="where to write the JSON report (default: under benchmark_results/)",
    )
    add("--cpu-only", action="store_true", help="use no GPU")
    add("--name", help="the run's name")
    add("command", nargs="*", help=argparse.SUPPRESS)
    add = parser.add_argument_group("the built-in workloads").add_argument
    add(
        "--data",
        metavar="FILE",
        help="OHLCV bars to train on, as DBN or CSV (default: a synthetic series)",
    )
    add(
        "--dqn-epochs",
        type=flags.number(int, least=0),
        default=1000,
        metavar="N",
        help="the DQN epochs of the full run (default: 1000)",
    )
    add(
        "--ppo-epochs",
        type=flags.number(int, least=0),
        default=2000,
        metavar="N",
        help="the PPO epochs of the full run (default: 2000)",
    )
    add = parser.add_argument_group("a job of your own").add_argument
    add(
        "--total-steps",
        type=count,
        metavar="N",
        help="the steps of the full run, if the command prints no total",
    )
    add(
        "--max-time",
        type=flags.duration,
        default=300.0,
        metavar="DURATION",
        help="stop the command after this long at the latest (default: 5m)",
    )
    flags.add_reading_flags(parser)
    add = parser.add_argument_group("the decision").add_argument
    for flag, (name, metavar, help) in _POLICY.items():
        kind = flags.number(float, least=None if name == "cloud_speedup" else 0)
        default = getattr(Policy(), name)
        add(
            flag,
            dest=name,
            type=kind,
            default=default,
            metavar=metavar,
            help=f"{help} (default: {default:g})",
        )


def main(arguments: argparse.Namespace) -> int:
    policy = Policy(**{name: getattr(arguments, name) for name, _, _ in _POLICY.values()})
    if policy.local_below_hours > policy.cloud_above_hours:
        raise UsageError("--local-below cannot be more than --cloud-above.")
    command = _job(arguments) if arguments.command else None
    if command is None:
        _check_workloads(arguments)
    stamp = time.strftime("%Y%m%d_%H%M%S", time.gmtime())
    output = arguments.output or Path(f"benchmark_results/gpu_training_benchmark_{stamp}.json")
    require_writable(output)
    spec = Benchmark(
        output=os.path.abspath(output),
        epochs=arguments.epochs,
        cpu_only=arguments.cpu_only,
        policy=policy,
        data=arguments.data,
        full_epochs={"DQN": arguments.dqn_epochs, "PPO": arguments.ppo_epochs},
        command=command,
        total_steps=arguments.total_steps,
        max_time_s=arguments.max_time,
    )
    name = arguments.name or (f"bench-{default_name(command.argv)}" if command else "bench")
    started = RunStarted(
        name=name, named=True, kind="bench", command=tuple(arguments.command), supervised=True
    )
    arguments.no_output = True  # The summary is what stdout is for.
    run, code = start(arguments, started, spec)
    if run and code == 0:
        summary = (RunFolder.of(run.id).path / SUMMARY_FILE).read_text()
        *figures, rationale = map(one_line, summary.split("\n"))
        if sys.stdout.isatty():
            rationale = textwrap.fill(rationale, min(shutil.get_terminal_size().columns, 100))
        print(*figures, rationale, "", one_line(f"Report: {output}"), sep="\n")
    return code


def _job(arguments: argparse.Namespace) -> Command:
    if arguments.data:
        raise UsageError("--data is for the built-in workloads, and not for a command.")
    require_program(arguments.command[0])
    check_patterns(arguments.pattern)
    return Command(
        argv=tuple(arguments.command),
        cwd=os.getcwd(),
        patterns=tuple(arguments.pattern),
        parse=not arguments.no_parse,
        tpu_address=arguments.tpu_address,
        argument_fds=named_descriptors(arguments.command),
        ends_the_run=False,
    )


def _check_workloads(arguments: argparse.Namespace) -> None:
    if arguments.total_steps:
        raise UsageError("--total-steps needs a command, as in: tuiwatch bench -- python train.py")
    if arguments.data:
        from tuiwatch.bench.ohlcv import load_ohlcv

        load_ohlcv(arguments.data)
    require_extra("torch", "torch", "The built-in benchmark")
