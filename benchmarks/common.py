"""Running programs, and reporting what they cost."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
PROGRAMS = ROOT / "benchmarks/programs"
PEERS = Path(os.environ.get("PEERS", ROOT / ".venv-peers")) / "bin"
TUIWATCH = Path(sys.executable).with_name("tuiwatch")
REPEATS = 3


def report(measure, value, unit, *, at_most=None, at_least=None):
    target = ""
    if at_most is not None or at_least is not None:
        holds = value <= at_most if at_least is None else value >= at_least
        bound = f"<= {at_most:.4g}" if at_least is None else f">= {at_least:.4g}"
        target = f"{bound:>12}  {'holds' if holds else 'MISSED'}"
    print(f"  {measure:<60} {value:>9.4g} {unit:<6}{target}", flush=True)


def in_turns(*measures, repeats=REPEATS):
    """The `medians` of each. They take turns, so that a machine's drift touches all alike."""
    rounds = [[measure() for measure in measures] for _ in range(repeats)]
    return [_medians_of(results) for results in zip(*rounds, strict=True)]


def medians(measure, repeats=REPEATS):
    """Of each number in the dicts that `measure` gives."""
    return in_turns(measure, repeats=repeats)[0]


def _medians_of(results):
    numbers = (key for key, value in results[0].items() if isinstance(value, int | float))
    return {key: statistics.median(result[key] for result in results) for key in numbers}


def ptybench(until, *command, window_s=0, settle_s=0, timeout_s=60):
    flags = ["--until", until, "--window", window_s, "--settle", settle_s, "--timeout", timeout_s]
    harness = [sys.executable, ROOT / "benchmarks/ptybench", *flags, "--", *command]
    result = json.loads(subprocess.run(list(map(str, harness)), stdout=subprocess.PIPE).stdout)
    assert result["error"] is None, result
    return result


def timed(*command, **options):
    """Its wall time and peak memory."""
    begun = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, **options)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    assert status == 0, command
    return {"s": time.perf_counter() - begun, "mib": usage.ru_maxrss / 1024}


def printed(*command, **options):
    """The JSON on the last line of its output."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@contextlib.contextmanager
def running(*command, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), **quiet | options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def simulated_gpus(folder):
    """Eight whose readings move, with a process each. Gives the variables that load them."""
    subprocess.run(["sh", ROOT / "tests/sim/nvml/build", folder / "nvml"], check=True)
    with contextlib.ExitStack() as stack:
        pids = [stack.enter_context(running("sleep", "3600")).pid for _ in range(8)]
        processes = "".join(f"; proc {index} {pid}" for index, pid in enumerate(pids))
        variables = {
            "LD_LIBRARY_PATH": str(folder / "nvml"),
            "NVML_SIM": f"gpus 8; wave{processes}",
        }
        os.environ.update(variables)
        try:
            yield variables
        finally:
            for name in variables:
                del os.environ[name]
