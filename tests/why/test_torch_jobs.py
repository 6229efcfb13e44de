"""Real torch jobs with a known cause, sampled by the real py-spy. Only the GPU is simulated."""

import sys

import psutil
import pytest

from tests.support import journal, wait_for, write_settings
from tests.why.conftest import JOBS, line_of, started, why

ONE, RANKS = JOBS / "one_process.py", JOBS / "ranks.py"


@pytest.mark.parametrize(
    ("trouble", "workers", "verdict", "marker"),
    [
        ("none", 0, "compute", None),
        ("data", 0, "data", "slow"),
        ("checkpoint", 0, "checkpoint", "saving"),
        ("compile", 0, "compile", None),
    ],
)
def test_the_bottleneck_of_one_process_is_named(trouble, workers, verdict, marker):
    found = why(started(sys.executable, ONE, trouble, workers))
    assert found["verdict"] == verdict, found
    assert max(found["shares"], key=found["shares"].get) == verdict
    assert sum(found["shares"].values()) == pytest.approx(1, abs=0.01)
    assert marker is None or found["where"] == line_of(marker, ONE)


def test_slow_logging_is_named():
    assert why(started(sys.executable, ONE, "logging", 0))["verdict"] == "logging"


def test_busy_workers_are_blamed_only_while_the_gpu_waits(nvml):
    nvml.idle(1)
    run = started(sys.executable, ONE, "data", 2)
    nvml.idle(1, f"gpu 0 util=15; proc 0 {journal(run).job.pid} mem=4096")
    found = why(run)
    assert f"the 2 loader workers are busy in `decode` ({line_of('slow', ONE)})" in found["summary"]
    assert "Utilisation: GPU 0 15%." in found["evidence"]
    nvml.add("gpu 0 util=98")
    assert why(run, "--seconds", 2)["verdict"] == "compute"


def test_a_deadlocked_worker_is_found():
    found = why(started(sys.executable, ONE, "deadlock", 2, step=19))
    assert (found["verdict"], found["where"]) == ("blocked", line_of("deadlock", ONE)), found


@pytest.mark.parametrize("launcher", ["torchrun", "spawn"])
def test_a_hung_rank_is_named(torchrun, tmp_path, launcher):
    python = torchrun if launcher == "torchrun" else [sys.executable]
    found = why(started(*python, RANKS, "hang", tmp_path / "meet", step=9))
    assert (found["verdict"], found["ranks"]) == ("hung_rank", [2]), found
    assert found["summary"] == (
        f"Rank 2 is stuck at {line_of('hang', RANKS)}; ranks 0 and 1 wait for it in backward."
    )


def test_a_slow_rank_is_named(torchrun, tmp_path):
    found = why(started(*torchrun, RANKS, "slow", tmp_path / "meet"))
    assert (found["verdict"], found["ranks"]) == ("slow_rank", [2]), found
    assert found["where"] == line_of("slow", RANKS)


def test_healthy_ranks_have_no_suspect_until_one_is_stopped(torchrun, tmp_path):
    run = started(*torchrun, RANKS, "none", tmp_path / "meet", step=50)
    found = why(run)
    assert (found["verdict"], found["ranks"]) == ("compute", []), found
    family = psutil.Process(journal(run).job.pid).children(recursive=True)
    [second] = [process for process in family if process.environ().get("RANK") == "1"]
    second.suspend()
    wait_for(lambda: second.status() == psutil.STATUS_STOPPED)
    found = why(run, "--seconds", 2)
    assert (found["verdict"], found["ranks"]) == ("hung_rank", [1]), found
    assert found["advice"] == [f"To go on: kill -CONT {second.pid}"]


def test_an_underused_gpu_is_explained_unasked(nvml):
    nvml.idle(1)
    write_settings('[alerts]\nunderused_after = "3s"')
    run = started(sys.executable, ONE, "data", 2)
    nvml.add(f"gpu 0 util=10; proc 0 {journal(run).job.pid} mem=4096")
    [alert] = wait_for(lambda: list(journal(run).alerts.values()))
    assert (alert.kind, alert.brief[:6]) == ("underused", "slow: ")
    assert line_of("slow", ONE) in alert.message
