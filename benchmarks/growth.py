"""Whether ten times the input takes at most ten times the time and memory. Each is opened once."""

import os

from benchmarks import data
from benchmarks.common import report
from benchmarks.opening import MILLION, opened

FACTOR = 10


def compare(kind, size, make, until=lambda size: data.LAST_LOSS):
    """`make` writes an input of a size, and returns the target that opens it."""
    costs = []
    for each in size, FACTOR * size:
        target = make(each)
        os.sync()
        costs.append(opened(target, until(each)))
    small, large = costs
    for key, measure, unit in (
        ("first_s", "first", "s"),
        ("again_s", "again", "s"),
        ("mib", "memory", "MiB"),
    ):
        report(f"{size:,} {kind}: {measure}", small[key], unit)
        report(
            f"{FACTOR * size:,} {kind}: {measure}", large[key], unit, at_most=FACTOR * small[key]
        )


def main(folder):
    def written_by(write, name):
        def make(size):
            path = folder / f"{size}-{name}"
            write(path, size)
            return path

        return make

    def stored_run(points):
        data.journal(f"run-{points}", points)
        return f"run-{points}"

    compare("points in an event file", MILLION, written_by(data.event_file, "events"))
    compare("points in a stored run", MILLION, stored_run)
    compare("points in a .wandb file", MILLION, written_by(data.wandb_file, "run.wandb"))
    compare("bytes of text", 100 * MILLION, written_by(data.text_log, "train.log"))
    compare("small logs", 3000, written_by(data.small_logs, "logs"), lambda logs: f"of {logs}")
