"""On a real NVIDIA GPU that is otherwise idle, with a CUDA build of torch."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import detach, finished, journal, status, tuiwatch, until, wait_for
from tests.why.conftest import line_of, why
from tuiwatch import TrialExecutor
from tuiwatch.core.control import Request
from tuiwatch.core.runs import RunFolder
from tuiwatch.events import ProfileCaptured

pytestmark = pytest.mark.gpu

MIB = 2**20
JOB = Path(__file__).with_name("job.py")


def nvidia_smi(query):
    command = ["nvidia-smi", f"--query-{query}", "--format=csv,noheader,nounits"]
    done = subprocess.run(command, capture_output=True, text=True)
    return [] if done.returncode else [line.split(", ") for line in done.stdout.splitlines()]


@pytest.fixture(autouse=True)
def real_gpu():
    if not (shutil.which("nvidia-smi") and nvidia_smi("gpu=uuid")):
        pytest.skip("needs an NVIDIA GPU")


def training(trouble, *launcher, step=9):
    run = detach("run", "--gpus", 1, "--", sys.executable, *launcher, JOB, trouble)
    wait_for(lambda: (journal(run).step or 0) >= step, timeout_s=120)
    return run


def sweep(tmp_path, trial, parameters):
    """Runs the grid, and gives each trial's record."""
    file = tmp_path / "search.toml"
    head = 'metric = "val_loss"\nsampler = "grid"\nworkers = 1'
    file.write_text(f"{trial}\n{head}\n[parameters]\n{parameters}")
    done = tuiwatch("sweep", file, "--log", timeout=150)
    assert done.returncode == 0, done.stderr
    return [run for run in status("search")["runs"] if run["trial"]]


def test_the_gauges_agree_with_nvidia_smi():
    ours = {device["id"]: device for device in status()["devices"]}
    for uuid, total, used, heat in nvidia_smi("gpu=uuid,memory.total,memory.used,temperature.gpu"):
        assert ours[uuid]["memory_total_bytes"] / MIB == pytest.approx(float(total), abs=2)
        assert ours[uuid]["memory_used_bytes"] / MIB == pytest.approx(float(used), abs=512)
        assert ours[uuid]["temperature_c"] == pytest.approx(float(heat), abs=5)


def test_a_queued_job_is_seen_on_its_gpu_and_the_next_waits_for_it():
    first = training("none", step=100)
    [gpu] = [device for device in status()["devices"] if device["leased"]]
    [process] = [process for process in gpu["processes"] if process["run"] == first]
    memory = dict(nvidia_smi("compute-apps=pid,used_memory"))[str(process["pid"])]
    assert process["memory_bytes"] / MIB == pytest.approx(float(memory), abs=2)
    assert min(gpu["utilization_percent"], process["utilization_percent"]) > 80

    every_gpu = len(nvidia_smi("gpu=uuid"))
    second = detach("run", "--gpus", every_gpu, "--", sys.executable, JOB, "fill", 90)
    wait_for(lambda: "is held by" in (journal(second).waiting_for or ""))
    tuiwatch("stop", first)
    assert finished(second).exit_code == 0
    assert journal(first).usage.energy_wh > 0


def test_a_job_that_runs_out_of_memory_says_so():
    run = detach("run", "--gpus", 1, "--", sys.executable, JOB, "fill", 150)
    finished(run)
    assert [alert["kind"] for alert in status(run)["runs"][0]["alerts"]] == ["out_of_memory"]


@pytest.mark.parametrize(
    "trial",
    [
        f"command = {json.dumps([sys.executable, str(JOB), 'fill', '{batch_size}'])}",
        f'function = "{JOB}:objective"',
    ],
    ids=["command", "function"],
)
def test_a_sweep_halves_the_batch_until_it_fits(tmp_path, trial):
    trials = sweep(tmp_path, trial, "batch_size = [70, 160]")
    assert sorted((t["config"]["batch_size"], t["exit_code"]) for t in trials) == [(70, 0), (80, 0)]


def test_a_trial_that_spoils_the_cuda_context_fails_alone(tmp_path):
    parameters = "index = [1, 7, 2, 8]\nbatch_size = [1]"
    trials = sweep(tmp_path, f'function = "{JOB}:objective"', parameters)
    assert {t["config"]["index"]: t["exit_code"] for t in trials} == {1: 0, 7: 1, 2: 0, 8: 1}


@pytest.mark.anyio
async def test_a_trials_profile_has_the_gpus_time():
    async with TrialExecutor(1) as pool:
        trial = pool.submit(f"{JOB}:training")
        run = await until(lambda: pool.stats.workers and pool.stats.workers[0].trial)
        await until(lambda: journal(run).step)
        RunFolder.of(run).control.send(Request(action="profile"))
        profile = await until(lambda: journal(run).latest(ProfileCaptured))
        RunFolder.of(run).control.send(Request(action="stop"))
        await trial
    assert "aten::addmm" in [operator.name for operator in profile.operators[:3]]
    assert profile.operators[0].device_time_us > 0


def test_bench_trains_on_the_gpu_and_measures_its_power(tmp_path):
    done = tuiwatch("bench", "--log", "--output", tmp_path / "report.json")
    assert done.returncode == 0, done.stderr
    report = json.loads((tmp_path / "report.json").read_text())
    assert [report["gpu_info"]["device_name"]] in nvidia_smi("gpu=name")
    assert report["aggregate_metrics"]["all_stable"]
    assert report["decision"]["measured_power_watts"] > 0


@pytest.mark.parametrize(("trouble", "verdict"), [("none", "compute"), ("data", "data")])
def test_why_tells_a_busy_gpu_from_one_that_waits_for_data(trouble, verdict):
    found = why(training(trouble))
    assert found["verdict"] == verdict, found


def test_why_blames_the_gpu_for_a_kernel_that_does_not_end():
    found = why(training("kernel"))
    assert (found["verdict"], found["where"]) == ("blocked", line_of("sync", JOB)), found
    assert "% busy, but the job makes no step" in found["summary"]


def test_why_names_the_rank_that_hangs_under_nccl():
    torchrun = "-m", "torch.distributed.run", "--nproc-per-node", 2, "--master-addr", "127.0.0.1"
    found = why(training("hang", *torchrun))
    assert (found["verdict"], found["ranks"]) == ("hung_rank", [1]), found
    assert found["where"] == line_of("hang", JOB)
