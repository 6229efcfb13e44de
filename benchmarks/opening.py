"""Large logs, and many runs."""

import contextlib
import json
import os
import time
import urllib.request

from benchmarks import data
from benchmarks.common import PEERS, TUIWATCH, in_turns, medians, ptybench, report, running, timed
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


def opened(target):
    return ptybench(data.LAST_LOSS, TUIWATCH, "open", target)


def many_points(folder):
    events = folder / "events"
    data.event_file(events, MILLION)
    data.journal("small", MILLION)
    data.journal("large", 10 * MILLION)
    os.sync()  # Or writing them back would compete with the first measurements.
    theirs, small, file = in_turns(
        lambda: rust_server(events), lambda: opened("small"), lambda: opened(events), repeats=9
    )
    accumulator, read = in_turns(
        lambda: timed(PEERS / "python", "-c", ACCUMULATE, events),
        lambda: timed(TUIWATCH, "status", events),
    )
    large = medians(lambda: opened("large"))
    report("1M points: TensorBoard's Rust server, sampling", theirs["s"], "s")
    report("1M points: EventAccumulator", accumulator["s"], "s")
    report("1M points: an event file, in the dashboard", file["until_s"], "s")
    report("1M points: an event file, by status", read["s"], "s", at_most=accumulator["s"] / 8)
    report("1M points: a run, in the dashboard", small["until_s"], "s", at_most=theirs["s"])
    report("1M points: memory", small["peak_rss_mib"], "MiB")
    report("10M points", large["until_s"], "s", at_most=10 * small["until_s"])
    report("10M points: memory", large["peak_rss_mib"], "MiB", at_most=10 * small["peak_rss_mib"])


def many_runs(folder):
    def first_frame(home, until):
        os.environ["TUIWATCH_HOME"] = str(folder / home)
        return ptybench(until, TUIWATCH)

    os.environ["TUIWATCH_HOME"] = str(folder / "full")
    for index in range(1000):
        data.journal(f"run{index}", 500)
    os.sync()
    empty, full = in_turns(
        lambda: first_frame("empty", "q quit"),
        lambda: first_frame("full", data.LAST_LOSS),
        repeats=9,
    )
    report("First frame with no runs", empty["until_s"], "s")
    limit = 1.5 * empty["until_s"]
    report("First frame with 1,000 finished runs", full["until_s"], "s", at_most=limit)


def text_log(folder, megabytes):
    data.text_log(folder / "train.log", megabytes * MILLION)
    cost = medians(lambda: timed(TUIWATCH, "status", folder / "train.log"))
    report(f"A text log of {megabytes} MB", megabytes / cost["s"], "MB/s", at_least=5)
    report(f"A text log of {megabytes} MB: memory", cost["mib"], "MiB")


def main(folder):
    many_points(folder)
    many_runs(folder)
    text_log(folder, 25)
    text_log(folder, 100)
