"""What jobs cost while they wait for a GPU."""

import os
import time

from benchmarks.common import report, simulated_gpus
from tests.support import detach, supervisor_of

JOBS = 100
SETTLE_S, WINDOW_S = 10, 20


def main(folder):
    with simulated_gpus(folder):
        os.environ["NVML_SIM"] = "gpus 1; gpu 0 mem_used=0 util=0"
        runs = [detach("run", "--gpus", 1, "--", "sleep", 3600) for _ in range(JOBS + 1)]
        time.sleep(SETTLE_S)
        supervisors = [supervisor_of(run) for run in runs[1:]]
        waiting = [
            *supervisors,
            *(p for each in supervisors for p in each.children(recursive=True)),
        ]
        before = sum(sum(process.cpu_times()[:4]) for process in waiting)
        time.sleep(WINDOW_S)
        spent = sum(sum(process.cpu_times()[:4]) for process in waiting) - before
        memory = sum(process.memory_full_info().pss for process in waiting)
        report(f"{JOBS} queued jobs: CPU", 100 * spent / WINDOW_S, "%", at_most=5)
        report(f"{JOBS} queued jobs: memory", memory / 2**30, "GiB", at_most=1.2)
