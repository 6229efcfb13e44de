import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support import status, wait_for, write_settings

CLUSTER = Path(__file__).parents[1] / "sim/slurm/cluster"


def run_of(job, *flags):
    """The job's record in `status --json`, if it has one yet."""
    runs = status(*flags)["runs"]
    return next((run for run in runs if (run["slurm"] or {}).get("job_id") == job), None)


def once(job, condition, *flags, timeout_s=60):
    """Wait until the job's record meets the condition, and give it."""
    seen = []

    def met():
        seen[:] = [run := run_of(job, *flags)]
        return run if run and condition(run) else None

    try:
        return wait_for(met, timeout_s)
    except AssertionError:
        raise AssertionError(f"job {job} stayed as {seen}") from None


def has_ended(run):
    return run["status"] not in ("queued", "running")


def slurm(*command):
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, check=True
    ).stdout


def submit(script, *flags):
    return slurm("sbatch", "--parsable", *flags, "--wrap", script).strip()


@pytest.fixture
def start_cluster(tmp_path, monkeypatch):
    """Starts real Slurm daemons, in namespaces of their own."""
    if os.geteuid() or not shutil.which("slurmctld", path=f"{os.environ['PATH']}:/usr/sbin"):
        pytest.skip("needs root and Slurm's daemons: see tests/sim/slurm/README.md")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:

        def start(*settings):
            subprocess.run(
                [CLUSTER, "start", folder, *settings], check=True, stdout=subprocess.PIPE
            )
            monkeypatch.setenv("PATH", f"{folder}/bin", prepend=os.pathsep)
            return Path(folder)

        monkeypatch.delenv("TUIWATCH_NO_SLURM")
        monkeypatch.chdir(tmp_path)
        write_settings('slurm_interval = "1s"')
        yield start
        subprocess.run([CLUSTER, "stop", folder], check=True)


@pytest.fixture
def cluster(start_cluster):
    return start_cluster()
