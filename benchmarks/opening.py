"""Large logs, and many runs."""

import contextlib
import functools
import json
import os
import shutil
import time
import urllib.request

from benchmarks import data
from benchmarks.common import (
    PEERS,
    PROGRAMS,
    TUIWATCH,
    in_turns,
    medians,
    ptybench,
    report,
    running,
    timed,
)
from tests.remote.fixtures import free_port
from tuiwatch.core.environment import home
from tuiwatch.jobs.summaries import POINTS_FILE, SUMMARY_FILE
from tuiwatch.readers.files.cache_folder import cache_folder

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


def forget_caches():
    shutil.rmtree(cache_folder(), ignore_errors=True)
    for name in SUMMARY_FILE, POINTS_FILE:
        for path in home().glob(f"runs/*/{name}"):
            path.unlink()


def opened(target, until=data.LAST_LOSS):
    """The dashboard's times, first with nothing cached and then again."""
    forget_caches()
    first, again = (ptybench(until, TUIWATCH, "open", target, timeout_s=600) for _ in range(2))
    mib = max(first["peak_rss_mib"], again["peak_rss_mib"])
    return {"first_s": first["until_s"], "again_s": again["until_s"], "mib": mib}


def status_of(target):
    forget_caches()
    return timed(TUIWATCH, "status", target)


def many_points(folder):
    events = folder / "events"
    data.event_file(events, MILLION)
    data.journal("small", MILLION)
    os.sync()  # Or writing them back would compete with the first measurements.
    theirs, file, run = in_turns(
        lambda: rust_server(events), lambda: opened(events), lambda: opened("small"), repeats=9
    )
    accumulator, read = in_turns(
        lambda: timed(PEERS / "python", "-c", ACCUMULATE, events), lambda: status_of(events)
    )
    report("1M points: TensorBoard's Rust server, sampling", theirs["s"], "s")
    report("1M points: an event file, first", file["first_s"], "s", at_most=theirs["s"])
    report("1M points: an event file, again", file["again_s"], "s", at_most=theirs["s"] / 2)
    report("1M points: an event file, memory", file["mib"], "MiB")
    report("1M points: a stored run, first", run["first_s"], "s")
    report("1M points: a stored run, again", run["again_s"], "s", at_most=theirs["s"] / 2)
    report("1M points: a stored run, memory", run["mib"], "MiB")
    report("1M points: EventAccumulator", accumulator["s"], "s")
    report("1M points: an event file, by status", read["s"], "s", at_most=accumulator["s"] / 8)


def wandb_file(folder):
    writer = PEERS / "python", PROGRAMS / "wandb_run.py", MILLION // 5
    timed(*writer, cwd=folder, env=os.environ | {"LAST_LOSS": data.LAST_LOSS})
    [path] = folder.glob("wandb/offline-run-*/*.wandb")
    os.sync()
    leet, ours = in_turns(
        lambda: ptybench(data.LAST_LOSS, PEERS / "wandb", "leet", path, timeout_s=600),
        lambda: opened(path),
    )
    report("1M points: a .wandb file, in leet", leet["until_s"], "s")
    report("1M points: a .wandb file, first", ours["first_s"], "s", at_most=leet["until_s"] / 5)
    report("1M points: a .wandb file, again", ours["again_s"], "s")


def many_runs(folder):
    def first_frame(name, until):
        os.environ["TUIWATCH_HOME"] = str(folder / name)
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


def text_logs(folder):
    for name, size_bytes in ("small", 10_000), ("25 MB", 25 * MILLION), ("100 MB", 100 * MILLION):
        data.text_log(folder / f"{name}.log", size_bytes)
    data.log_of_epochs(folder / "batches.log", 25 * MILLION, data.batch_line)
    data.log_of_epochs(folder / "frames.log", 25 * MILLION, data.bar_frame)
    os.sync()
    for name in "batches", "frames":
        cost = medians(functools.partial(status_of, folder / f"{name}.log"))
        report(f"A log of 25 MB of {name}", 25 / cost["s"], "MB/s", at_least=5)
    for megabytes in 25, 100:
        cost = medians(functools.partial(status_of, folder / f"{megabytes} MB.log"))
        report(f"A text log of {megabytes} MB", megabytes / cost["s"], "MB/s", at_least=5)
        report(f"A text log of {megabytes} MB: memory", cost["mib"], "MiB")
    small, large = in_turns(
        lambda: ptybench(data.LAST_LOSS, TUIWATCH, "open", folder / "small.log"),
        lambda: ptybench(data.LAST_LOSS, TUIWATCH, "open", folder / "100 MB.log"),
        repeats=9,
    )
    report("A text log of 10 kB, in the dashboard", small["until_s"], "s")
    report("One of 100 MB, again", large["until_s"], "s", at_most=2 * small["until_s"])


def main(folder):
    many_points(folder)
    wandb_file(folder)
    many_runs(folder)
    text_logs(folder)
