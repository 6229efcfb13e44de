"""What a dashboard costs while nothing that it shows changes."""

import sys

from benchmarks import data
from benchmarks.common import PROGRAMS, TUIWATCH, medians, ptybench, report, running
from tests.support import journal, wait_for
from tuiwatch.jobs.stored import find_run

SERIES, STEPS = 10_000, 100
LOGS = 3000
AT_MOST_PERCENT = 3


def idle(scene, until, *command):
    cost = medians(lambda: ptybench(until, *command, settle_s=10, window_s=20, timeout_s=120))
    report(f"{scene}: CPU", cost["cpu_percent"], "%", at_most=AT_MOST_PERCENT)
    report(f"{scene}: memory", cost["rss_mib"], "MiB")


def main(folder):
    wide = TUIWATCH, "open", "wide"
    with running(sys.executable, PROGRAMS / "wide.py", SERIES, STEPS):
        wait_for(lambda: (run := find_run("wide")) and journal(run.id).step == STEPS)
        idle(f"{SERIES:,} series of a silent job", "grad_norm", *wide)
    idle(f"{SERIES:,} series of a job that has ended", "grad_norm", *wide)
    data.small_logs(folder / "logs", LOGS)
    idle(f"A folder of {LOGS:,} logs", f"of {LOGS}", TUIWATCH, "open", folder / "logs")
