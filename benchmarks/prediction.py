"""How well `tuiwatch bench` predicts a full run of the example."""

import json
import sys

from benchmarks.common import ROOT, TUIWATCH, report, timed

JOB = sys.executable, ROOT / "examples/train.py", "--steps", "4500"


def main(folder):
    flags = "-q", "--max-time", "30s", "--output", folder / "report.json"
    took = timed(TUIWATCH, "bench", *flags, "--", *JOB)["s"]
    predicted = (
        3600 * json.loads((folder / "report.json").read_text())["decision"]["estimated_local_hours"]
    )
    actual = timed(TUIWATCH, "run", "-q", "--", *JOB)["s"]
    report("The benchmark itself", took, "s")
    report("Predicted", predicted, "s")
    report("The full run", actual, "s")
    report("Error", 100 * abs(predicted / actual - 1), "%", at_most=15)
