"""`python -m benchmarks [NAME...]`, through `make benchmarks`."""

import importlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import end_processes_of

NAMES = (
    "dashboard",
    "idle",
    "opening",
    "growth",
    "listing",
    "keys",
    "client",
    "overhead",
    "waiting",
    "why",
    "trials",
    "hosts",
    "prediction",
)

os.environ |= {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "HF_HUB_OFFLINE": "1"}
os.environ |= {"LANG": "C.UTF-8", "WANDB_SILENT": "true", "TUIWATCH_NO_SLURM": "1"}
chosen = sys.argv[1:] or NAMES
for name in chosen:
    if name not in NAMES:
        sys.exit(f"There is no benchmark {name!r}. Choose from: {', '.join(NAMES)}.")
    if len(chosen) > 1:
        # A child's peak memory is at least its parent's size, so no part may inherit another's.
        subprocess.run([sys.executable, "-m", "benchmarks", name], check=True)
        continue
    print(f"\n{name}", flush=True)
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        home = Path(folder, "tuiwatch")
        os.environ |= {"HOME": folder, "TUIWATCH_HOME": str(home), "XDG_CONFIG_HOME": folder}
        os.environ["XDG_CACHE_HOME"] = str(Path(folder, ".cache"))
        try:
            importlib.import_module(f"benchmarks.{name}").main(Path(folder))
        finally:
            end_processes_of(home)
