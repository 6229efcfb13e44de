"""From a key press to the bytes of its frame, on a real pty."""

import statistics
import sys
import time

from benchmarks import data
from benchmarks.common import PROGRAMS, TUIWATCH, report
from tests.terminal import Terminal

# Each key, and text that only its own frame has.
ROUND = [("\r", "[charts]"), ("l", "log scale"), ("+", "zoom x2"), ("?", "Keys"), ("?", "zoom x2")]
BACK = "0l\x7f"


def latencies(terminal, keys, back, home):
    seconds = []
    for _ in range(8):
        for key, text in keys:
            seconds.append(terminal.time_of(key, text))
            time.sleep(0.13)
        terminal.press(back)
        terminal.shows(home)
    return seconds


def tell(scene, seconds, at_most_ms):
    report(f"{scene}: median", 1000 * statistics.median(seconds), "ms")
    report(f"{scene}: slowest of {len(seconds)}", 1000 * max(seconds), "ms", at_most=at_most_ms)


def main(folder):
    data.journal("large", 10**7)
    with Terminal("open", "large", size=(120, 40), program=[TUIWATCH]) as terminal:
        terminal.shows(data.LAST_LOSS, "done")
        tell("10M points open", latencies(terminal, ROUND, BACK, "PROGRESS"), 50)
    job = sys.executable, PROGRAMS / "steady.py", "tuiwatch", "0"
    (folder / "tuiwatch/runs").rename(folder / "earlier")
    with Terminal("run", "--", *job, size=(120, 40), program=[TUIWATCH]) as terminal:
        terminal.shows("accuracy")
        tell("A job logging flat out", latencies(terminal, ROUND, BACK, "PROGRESS"), 50)
