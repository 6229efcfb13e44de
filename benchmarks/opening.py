"""Large logs, and many runs."""

import contextlib
import json
import time
import urllib.request

from benchmarks import data
from benchmarks.common import PEERS, TUIWATCH, medians, ptybench, report, running, timed
from tests.remote.fixtures import free_port

MILLION = 10**6
ACCUMULATE = (
    "import sys; from tensorboard.backend.event_processing.event_accumulator import *; "
    "EventAccumulator(sys.argv[1], {SCALARS: 0}).Reload()"
)


def rust_server(folder):
    """From its launch until it serves the last step."""
    port, begun = free_port(), time.perf_counter()
    url = f"http://127.0.0.1:{port}/data/plugin/scalars/scalars?run=.&tag=loss"
    with running(
        PEERS / "tensorboard",
        "--logdir",
        folder,
        "--load_fast=true",
        "--host=127.0.0.1",
        f"--port={port}",
    ):
        while True:
            with contextlib.suppress(OSError), urllib.request.urlopen(url) as reply:
                if json.load(reply)[-1][1] == MILLION // 5:
                    return {"s": time.perf_counter() - begun}
            time.sleep(0.05)


def opened(target, repeats=3):
    return medians(lambda: ptybench(data.LAST_LOSS, TUIWATCH, "open", target), repeats)


def main(folder):
    empty = medians(lambda: ptybench("q quit", TUIWATCH), 5)["until_s"]
    for index in range(1000):
        data.journal(f"run{index}", 500)
    full = medians(lambda: ptybench(data.LAST_LOSS, TUIWATCH), 5)["until_s"]
    report("First frame with no runs", empty, "s")
    report("First frame with 1,000 finished runs", full, "s", at_most=1.5 * empty)

    data.event_file(folder / "events", MILLION)
    theirs = medians(lambda: rust_server(folder / "events"))["s"]
    accumulator = timed(PEERS / "python", "-c", ACCUMULATE, folder / "events")["s"]
    report("1M points: TensorBoard's Rust server, sampling", theirs, "s")
    report("1M points: EventAccumulator", accumulator, "s")
    report("1M points: an event file, in the dashboard", opened(folder / "events")["until_s"], "s")
    read = medians(lambda: timed(TUIWATCH, "status", folder / "events"))["s"]
    report("1M points: an event file, by status", read, "s", at_most=accumulator / 8)

    data.journal("small", MILLION)
    data.journal("large", 10 * MILLION)
    small, large = opened("small"), opened("large", 1)
    report("1M points: a run, in the dashboard", small["until_s"], "s", at_most=theirs)
    report("1M points: memory", small["peak_rss_mib"], "MiB")
    report("10M points", large["until_s"], "s", at_most=10 * small["until_s"])
    report("10M points: memory", large["peak_rss_mib"], "MiB", at_most=10 * small["peak_rss_mib"])

    for megabytes in 25, 100:
        data.text_log(folder / "train.log", megabytes * MILLION)
        cost = timed(TUIWATCH, "status", folder / "train.log")
        report(f"A text log of {megabytes} MB", megabytes / cost["s"], "MB/s", at_least=5)
        report(f"A text log of {megabytes} MB: memory", cost["mib"], "MiB")
