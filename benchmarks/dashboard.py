"""What it costs to leave open, beside nvitop and wandb's leet."""

import os
import sys
import time

from benchmarks.common import (
    PEERS,
    PROGRAMS,
    TUIWATCH,
    medians,
    ptybench,
    report,
    running,
    simulated_gpus,
)

HEAD_START_S = 10


def watch(until, *command):
    return medians(lambda: ptybench(until, *command, settle_s=3, window_s=20))


def main(folder):
    with running(PEERS / "python", PROGRAMS / "steady.py", "wandb", 10, cwd=folder):
        time.sleep(HEAD_START_S)
        leet = watch("accuracy", PEERS / "wandb", "leet", folder / "wandb")
    with simulated_gpus(folder):
        nvitop = watch("Default", PEERS / "nvitop", "--interval", 1)
        with running(sys.executable, PROGRAMS / "steady.py", "tuiwatch", 10):
            time.sleep(HEAD_START_S)
            ours = watch("accuracy", TUIWATCH)
        os.environ["NVML_SIM"] = os.environ["NVML_SIM"].replace("wave;", "")
        still = ptybench("accuracy", TUIWATCH, settle_s=3, window_s=20)
    for name, peer in ("nvitop", nvitop), ("leet", leet):
        for key, unit in (
            ("cpu_percent", "%"),
            ("bytes_per_s", "B/s"),
            ("deflated_bytes_per_s", "B/s"),
            ("until_s", "s"),
            ("rss_mib", "MiB"),
        ):
            report(f"{name}: {key}", peer[key], unit)
    report("CPU", ours["cpu_percent"], "%", at_most=nvitop["cpu_percent"])
    report("Bytes to the terminal", ours["bytes_per_s"], "B/s", at_most=6000)
    compressed = "deflated_bytes_per_s"
    report("The same, compressed", ours[compressed], "B/s", at_most=2 * nvitop[compressed])
    report("Bytes with only the host's gauges moving", still["bytes_per_s"], "B/s")
    report("First frame, with its charts", ours["until_s"], "s", at_most=0.8 * leet["until_s"])
    report("Memory", ours["rss_mib"], "MiB", at_most=0.7 * leet["rss_mib"])
