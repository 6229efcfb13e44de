"""What `tuiwatch why` costs the job, and how soon it answers."""

import json
import os
import statistics
import sys
import time

from benchmarks.common import PROGRAMS, REPEATS, report
from tests.support import detach, journal, tuiwatch, wait_for

PAIRS = 15
RANKS = 8


def pace(folder, begun, ended):
    """The steps a second between two times, and the share of that time spent on the CPU."""
    rows = [
        tuple(map(float, line.split())) for line in (folder / "steps").read_text().splitlines()[:-1]
    ]
    (first_s, first_cpu_s), *between, (last_s, last_cpu_s) = (
        r for r in rows if begun <= r[0] <= ended
    )
    return (len(between) + 1) / (last_s - first_s), (last_cpu_s - first_cpu_s) / (last_s - first_s)


def asked(run):
    begun = time.time()
    done = tuiwatch("why", run, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), begun, time.time()


def slowdown(folder):
    run = detach("run", "--", sys.executable, PROGRAMS / "timed_steps.py", cwd=folder)
    wait_for(lambda: (journal(run).step or 0) >= 500)
    slower, waiting = [], []
    for _ in range(PAIRS):
        found, begun, ended = asked(run)
        assert found["verdict"] == "compute", found
        time.sleep(ended - begun)
        sampled, alone = pace(folder, begun, ended), pace(folder, ended, time.time())
        slower.append(100 * (alone[0] / sampled[0] - 1))
        waiting.append(100 * (alone[1] - sampled[1]))
    tuiwatch("stop", run)
    report("While it is sampled: slower by", statistics.median(slower), "%", at_most=2)
    report(f"Spread of the {PAIRS} pairs", statistics.stdev(slower), "%")
    report("More time off the CPU", statistics.median(waiting), "%", at_most=2)


def time_to_answer(case, verdict):
    launcher = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        RANKS,
        "--master-addr",
        "127.0.0.1",
    ]
    command = sys.executable, *launcher, PROGRAMS / "ranks.py", case
    run = detach("run", "--", *command, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"})
    wait_for(lambda: (journal(run).step or 0) >= 19, timeout_s=180)
    answers = [asked(run) for _ in range(REPEATS)]
    tuiwatch("stop", run)
    assert all(found["verdict"] == verdict for found, _, _ in answers), answers
    slowest = max(ended - begun for _, begun, ended in answers)
    report(f"{RANKS} ranks, {verdict}: the slowest answer", slowest, "s", at_most=10)


def main(folder):
    slowdown(folder)
    time_to_answer("hang", "hung_rank")
    time_to_answer("healthy", "compute")
