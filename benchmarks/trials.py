"""Short torch trials a minute, two at a time, start-up included."""

import os
import sys

from benchmarks.common import PEERS, PROGRAMS, TUIWATCH, printed, report, timed

TRIAL = PROGRAMS / "short_trial.py"
WARM, COLD = 200, 8


def sweep(folder, model, trials):
    (folder / "sweep.toml").write_text(
        f'{model}\nmetric = "loss"\ntrials = {trials}\nworkers = 2\nsampler = "random"\n'
        "[parameters]\nlr = { low = 1e-4, high = 1e-1, log = true }"
    )
    with open(os.devnull, "w") as null:
        return 60 * trials / timed(TUIWATCH, "sweep", "-q", folder / "sweep.toml", stderr=null)["s"]


def main(folder):
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    quiet = {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_TMPDIR": str(folder),
    }
    tune = 60 * WARM / printed(PEERS / "python", TRIAL, "tune", WARM, env=os.environ | quiet)["s"]
    cold = sweep(folder, f'command = ["{sys.executable}", "{TRIAL}", "{{lr}}"]', COLD)
    warm = sweep(folder, f'function = "{TRIAL}:objective"', WARM)
    report("Warm workers, against a process for each trial", warm, "/min", at_least=10 * cold)
    report("Warm workers, against Ray Tune with reused actors", warm, "/min", at_least=tune)
