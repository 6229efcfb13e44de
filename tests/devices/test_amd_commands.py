"""The real commands and real jobs, with a made-up tree of AMD GPUs as their /sys."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.sim.amd.tree import GIB
from tests.support import PATIENCE_S, TUIWATCH, finished, journal, status, wait_for, write_settings
from tuiwatch.core.events import JobStatus

SHOW = [sys.executable, "-c", "import os, json; print(json.dumps(dict(os.environ)))"]
GPU = "0, GPU-aa, 97, 1024, 24564, 60, 300, 450, 40, 1980, [N/A], 0x0, NVIDIA GeForce RTX 4090"


@pytest.fixture
def run(amd_machine):
    """Runs tuiwatch on that machine, and gives all that it printed."""

    def run(*arguments, code=0):
        command = amd_machine.inside(*TUIWATCH, *arguments)
        options = {"stdin": subprocess.DEVNULL, "text": True, "timeout": 2 * PATIENCE_S}
        done = subprocess.run(command, capture_output=True, **options)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stderr if code else done.stdout.strip()

    return run


@pytest.fixture
def waiting_job(script, gate):
    return script(f"print('step 1 loss 0.5', flush=True)\n{gate.wait}")


def variables_of(run, id):
    assert finished(id).exit_code == 0
    [line] = [line for line in run("output", id).splitlines() if line.startswith("{")]
    return {k: v for k, v in json.loads(line).items() if k.endswith(("_DEVICES", "_ORDINAL"))}


def pid_of(id):
    return wait_for(lambda: (job := journal(id).latest(JobStatus)) and job.pid)


def test_a_job_gets_the_runtimes_index_and_no_other_layer(amd, run, monkeypatch):
    _, busy, _ = (amd.add("mi210", bus) for bus in (0x63, 0x43, 0x03))
    busy.add_process(os.getpid())
    monkeypatch.setenv("ROCR_VISIBLE_DEVICES", "1,2")
    for name in "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL":
        monkeypatch.setenv(name, "0,1")
    id = run("run", "--detach", "--gpus", 1, "--", *SHOW)
    assert variables_of(run, id) == {"ROCR_VISIBLE_DEVICES": "2"}
    assert "has 2 that it can use within ROCR_" in run("run", "--gpus", 3, "--", "true", code=2)


def test_a_job_shares_out_the_gpus_that_it_holds(amd, run):
    amd.add("mi210", 0x63).add_process(os.getpid())
    amd.add("mi210", 0x43)
    amd.add("mi210", 0x03)
    inner = [*TUIWATCH, "run", "--log", "--name", "inner", "--gpus", 1, "--", *SHOW]
    assert finished(run("run", "--detach", "--gpus", 2, "--", *inner)).exit_code == 0
    [id] = [each["id"] for each in status()["runs"] if each["name"] == "inner"]
    assert variables_of(run, id) == {"ROCR_VISIBLE_DEVICES": "1"}


def test_jobs_share_a_sleeping_gpu_while_their_sizes_fit(amd, run, waiting_job, gate):
    amd.add("radeon", 3).sleep()
    ids = []
    for expected in "running", "running", "queued":
        ids.append(run("run", "--detach", "--gpu-memory", "10G", "--", *waiting_job))
        wait_for(lambda expected=expected: journal(ids[-1]).status == expected)
    assert json.loads(run("status", "--json"))["devices"][0]["shared_bytes"] == 20 * GIB
    gate.open()
    assert [finished(id).exit_code for id in ids] == [0] * 3


def test_a_job_keeps_off_a_board_with_unexplained_memory(amd, run):
    busy, _ = (amd.add("mi300", bus, partitions=8) for bus in (5, 6))
    busy.set(gpu_busy_percent=95, mem_info_vram_used=150 * GIB)
    busy.add_process(os.getpid(), 20 * GIB)
    id = run("run", "--detach", "--gpus", 2, "--", *SHOW)
    assert variables_of(run, id) == {"ROCR_VISIBLE_DEVICES": "8,9"}


def test_status_has_the_dashboards_marks(amd, run):
    amd.add("mi300", 3, partitions=8)
    amd.add("radeon", 4).sleep()
    amd.add("apu", 5)
    rows = [line for line in run("status").splitlines() if line.startswith("  gpu ")]
    assert [re.split(" {2,}", row)[-2:] for row in rows] == [
        [mark, "free"] for mark in ("CPX x8", "asleep", "shared")
    ]


def test_a_share_too_large_for_a_partition_is_refused_as_such(amd, run):
    card = amd.add("mi300", 3, partitions=8)
    command = "run", "--gpu-memory", "100G", "--", "true"
    assert "are partitions, which have 24G" in run(*command, code=2)
    for node in card.nodes:
        shutil.rmtree(node / "mem_banks")
    assert "are partitions, which report no size of their own" in run(*command, code=2)


def test_a_job_waits_out_a_reset(amd, run):
    end_reset = amd.add("mi210", 3).reset()
    id = run("run", "--detach", "--gpus", 1, "--", *SHOW)
    wait_for(lambda: "GPU 0 is not answering" in run("status", "--json"))
    end_reset()
    assert variables_of(run, id) == {"ROCR_VISIBLE_DEVICES": "0"}


def test_a_run_is_joined_to_its_gpu_and_its_usage_and_alerts_are_kept(amd, run, waiting_job, gate):
    write_settings('[alerts]\nthrottled_after = "1s"')
    amd.add("mi210", 0x63)
    card = amd.add("mi300", 0x03)
    id = run("run", "--detach", "--", *waiting_job)
    card.add_process(pid_of(id))
    card.set_sensors(temp2_input=111_000)
    wait_for(lambda: ("throttled", card.uuid) in journal(id).alerts)
    idle, used = json.loads(run("status", "--json"))["devices"]
    assert (idle["vendor"], idle["free"], used["free"]) == ("amd", True, False)
    assert [process["run"] for process in used["processes"]] == [id]
    card.unplug()
    wait_for(lambda: ("device_lost", card.uuid) in journal(id).alerts)
    gate.open()
    usage = finished(id).usage
    assert (list(usage.devices), usage.energy_wh > 0) == ([card.uuid], True)


def test_a_job_from_outside_is_found_and_adopted(amd, run, waiting_job, gate, tmp_path):
    card = amd.add("mi210", 3)
    # Through a shell that exits, so that the test's own process is not taken for its launcher.
    start = f"setsid {shlex.join(waiting_job)} >train.log 2>&1 </dev/null & echo $!"
    pid = int(subprocess.check_output(start, shell=True, cwd=tmp_path))
    card.add_process(pid)

    def runs_on_gpu():
        return [p["run"] for p in json.loads(run("status", "--json"))["devices"][0]["processes"]]

    wait_for(lambda: str(runs_on_gpu()[0]).startswith(f"pid-{pid}"))
    run("adopt", pid, "--name", "mine")
    [id] = [each["id"] for each in status()["runs"] if each["name"] == "mine"]
    wait_for(lambda: runs_on_gpu() == [id] and card.uuid in journal(id).usage.devices)
    gate.open()


@pytest.mark.parametrize(("gpus", "expected"), [(1, ["1", "2"]), (0, ["", ""])])
def test_a_sweeps_trials_are_pinned(amd, run, script, tmp_path, monkeypatch, gpus, expected):
    pytest.importorskip("optuna")
    amd.add("apu", 0xC4)
    amd.add("mi210", 0x63)
    amd.add("mi210", 0x03)
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "0,1,2")
    seen = tmp_path / "seen"
    seen.mkdir()
    command = script(f"""
        import os, pathlib, time
        seen = pathlib.Path({str(seen)!r})
        assert not os.environ.get("HIP_VISIBLE_DEVICES")
        (seen / str(os.getpid())).write_text(os.environ["ROCR_VISIBLE_DEVICES"])
        while len(os.listdir(seen)) < 2:
            time.sleep(0.02)
        print("step 1 loss 0.5")
    """)
    (tmp_path / "sweep.toml").write_text(
        f"command = {json.dumps([*command, '{n}'])}\nmetric = 'loss'\nsampler = 'grid'\n"
        f"workers = 2\ngpus_per_trial = {gpus}\n[parameters]\nn = [1, 2]"
    )
    run("sweep", "--log", tmp_path / "sweep.toml")
    assert sorted(path.read_text() for path in seen.iterdir()) == expected


def test_an_apu_beside_an_nvidia_card_is_shown_but_never_handed_out(amd, run, nvml, monkeypatch):
    nvml.idle(1)
    amd.add("apu", 0xC4)
    devices = json.loads(run("status", "--json"))["devices"]
    assert [(each["vendor"], each["index"]) for each in devices] == [("nvidia", 0), ("amd", 1)]
    assert "gpu 1  AMD APU" in run("status")
    assert "not handed out by --gpus" in run("doctor")
    id = run("run", "--detach", "--gpus", 1, "--", *SHOW)
    assert variables_of(run, id) == {"CUDA_VISIBLE_DEVICES": "0"}
    assert "has 1" in run("run", "--gpus", 2, "--", "true", code=2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "has 0" in run("run", "--gpus", 1, "--", "true", code=2)


@pytest.fixture
def amd_box(amd_machine, make_box):
    login = shlex.join(amd_machine.inside("sh", "-c"))
    return make_box(settings=f'ForceCommand cd && {login} "$SSH_ORIGINAL_COMMAND"')


def test_a_host_with_only_a_shell_shows_both_vendors(amd, amd_box):
    amd.add("apu", 0xC4).add_process(os.getpid())

    def seen():
        document = status(*amd_box.flags)
        [mode] = [host["mode"] for host in document["hosts"] if host["name"] == "box"]
        return mode, [(d["vendor"], d["index"]) for d in document["devices"] if d["host"] == "box"]

    assert seen() == ("sysfs and /proc", [("amd", 0)])
    amd_box.program(amd_box.bin / "nvidia-smi", f'case $1 in --query-gpu*) echo "{GPU}";; esac')
    assert seen() == ("nvidia-smi, sysfs and /proc", [("nvidia", 0), ("amd", 1)])


def test_a_job_on_such_a_host_has_its_usage_recorded(amd, amd_box, run, gate, tmp_path):
    amd.add("mi210", 0x63)
    card, pid_file = amd.add("mi210", 0x03), tmp_path / "pid"
    job = (
        f"import os\nprint(os.getpid(), file=open({str(pid_file)!r}, 'w'), flush=True)\n{gate.wait}"
    )
    id = run("run", "--detach", *amd_box.flags, "--", "python3", "-c", job)
    card.add_process(int(wait_for(lambda: pid_file.exists() and pid_file.read_text())))
    assert list(wait_for(lambda: journal(id).usage.devices)) == [card.uuid]
    gate.open()
    assert finished(id).usage.energy_wh > 0
