"""Whether this machine has Slurm, and which cluster it belongs to."""

import os
import re
import shutil
from pathlib import Path

from tuiwatch.core.environment import home
from tuiwatch.core.faults import ignoring
from tuiwatch.core.settings import load_known_settings

_CONFIG_FOLDERS = ("/etc/slurm", "/etc/slurm-llnl", "/run/slurm/conf")
_CLUSTER_NAME = re.compile(r"(?im)^\s*ClusterName\s*=\s*([\w-]+)")


def has_slurm() -> bool:
    is_wanted = not os.environ.get("TUIWATCH_NO_SLURM") and load_known_settings().slurm
    return is_wanted and shutil.which("squeue") is not None


def cluster_folder() -> Path:
    """What this cluster's login nodes share. Another cluster may have the same home."""
    prefix = Path(os.path.realpath(shutil.which("squeue") or "/")).parent.parent
    folders = [*_CONFIG_FOLDERS, f"{prefix}/etc"]
    for path in [os.environ.get("SLURM_CONF", ""), *(f"{each}/slurm.conf" for each in folders)]:
        with ignoring(OSError):
            if named := _CLUSTER_NAME.search(Path(path).read_text(errors="replace")):
                return home() / "slurm" / named[1].lower()
    return home() / "slurm" / "cluster"
