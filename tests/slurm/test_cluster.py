"""Jobs on real Slurm daemons. Only their GPUs are simulated."""

import json
import os
import re
import time
from pathlib import Path

import pytest

from tests.slurm.conftest import has_ended, once, run_of, slurm, submit
from tests.support import status, tuiwatch, wait_for, write_settings
from tests.terminal import Terminal

pytestmark = pytest.mark.slurm

STEPS = "for step in 1 2 3; do echo step $step loss 0.$((9 - step - SLURM_ARRAY_TASK_ID)); done"
UNTIL_DONE = "while [ ! -e done ]; do sleep 0.1; done"


def wait_until_forgotten():
    wait_for(lambda: not slurm("squeue", "-h", "-t", "all"), timeout_s=120)


def test_running_and_pending_jobs_are_runs_and_stop_is_scancel(cluster):
    running = submit(f"{STEPS}; sleep 999", "-J", "a|b\nc", "-N2", "--gpus-per-node=4", "-t", 30)
    run = once(running, lambda run: run["step"] == 3)
    facts = run["slurm"]
    assert (run["name"], run["status"], run["cwd"]) == ("a|b\nc", "running", os.getcwd())
    assert (facts["state"], facts["nodes"], facts["gpus"]) == ("RUNNING", "node[1-2]", 8)
    assert 1500 < facts["time_left_s"] <= 1800
    pending = submit("true", "-J", "next", "--gpus=1")
    run = once(pending, lambda run: "Resources; expected to start" in (run["waiting_for"] or ""))
    assert (run["status"], run["slurm"]["reason"]) == ("queued", "Resources")
    table = tuiwatch("status").stdout
    assert re.search(r"training on node\[1-2\], (2\d|30)m left", table)
    assert "pending: Resources; expected to start at" in table
    assert tuiwatch("stop", running).returncode == 0
    assert (run_of(running)["status"], run_of(running)["slurm"]["state"]) == (
        "cancelled",
        "CANCELLED",
    )
    assert tuiwatch("wait", "next").returncode == 0


def test_endings_are_slurms_own(start_cluster, tmp_path):
    start_cluster("JobAcctGatherParams=OverMemoryKill")
    (tmp_path / "my job.sh").write_text(
        f"#!/bin/sh\n{STEPS}\npython3 -c 'raise KeyError(1)'\nexit 3"
    )
    failed = slurm("sbatch", "--parsable", "-e", "%x.err", "my job.sh", "--lr", "0.1").strip()
    killed = submit("kill -9 $$")
    greedy = submit('python3 -c \'x = b"x" * 10**8; __import__("time").sleep(99)\'', "--mem=20M")
    nowhere = submit("true", "-o", "missing/x.out")
    run = once(failed, has_ended)
    assert (run["exit_code"], run["step"], run["config"]) == (3, 3, {"lr": 0.1})
    assert "KeyError" in run["alerts"][0]["message"]
    assert once(killed, has_ended)["exit_code"] == 137
    assert once(greedy, has_ended)["alerts"][0]["kind"] == "out_of_memory"
    assert "missing/x.out, is not there" in once(nowhere, has_ended)["notices"][0]
    assert tuiwatch("wait", failed).returncode == 3


def test_the_time_limit_is_foreseen_and_then_told(cluster):
    job = submit(
        'n=0; while :; do n=$((n + 1)); echo "step $n/9000 loss 0.$n"; sleep 0.5; done', "-t", 1
    )
    run = once(job, lambda run: run["alerts"])
    assert (run["status"], run["alerts"][0]["kind"]) == ("running", "time_limit")
    assert tuiwatch("wait", job, timeout=170).stderr == "wrap: job ended as TIMEOUT\n"
    run = run_of(job)
    assert (run["exit_code"], [alert["kind"] for alert in run["alerts"]]) == (None, ["killed"])
    assert tuiwatch("status").stdout.splitlines()[-1].endswith("timeout")


def test_an_empty_file_gets_the_hint_about_buffering_until_it_has_points(cluster):
    job = submit(f"{UNTIL_DONE}; {STEPS}")
    once(job, lambda run: "PYTHONUNBUFFERED" in "".join(run["notices"]))
    Path("done").touch()
    assert once(job, has_ended)["notices"] == []


def test_an_array_is_grouped_ranked_and_completed_from_accounting(start_cluster):
    start_cluster("--accounting", "MinJobAge=2")
    array = submit(
        f"{STEPS}; {UNTIL_DONE}; [ $SLURM_ARRAY_TASK_ID != 2 ]", "-J", "scan", "-a", "0-3%1"
    )
    once(f"{array}_0", lambda run: run["step"] == 3)
    assert "1 running, 3 pending" in tuiwatch("status").stdout
    Path("done").touch()
    wait_until_forgotten()
    whole = once(array, has_ended)
    assert (whole["exit_code"], whole["slurm"]["tasks"]) == (1, {"COMPLETED": 3, "FAILED": 1})
    ranked = json.loads(tuiwatch("compare", "scan", "--format", "json").stdout)["runs"]
    assert [(run["name"], run["parent"]) for run in ranked] == [
        (f"scan/{n}", whole["id"]) for n in (3, 2, 1, 0)
    ]
    assert tuiwatch("output", f"{array}_1").stdout.endswith("step 3 loss 0.5\n")
    assert tuiwatch("compare").stdout.count("scan/") == 4


def test_stopping_an_array_cancels_the_tasks_that_wait_too(cluster):
    array = submit("sleep 999", "-a", "1-5%2")
    once(f"{array}_2", lambda run: run["status"] == "running")
    assert tuiwatch("stop", array).returncode == 0
    run = run_of(array)
    assert (run["status"], run["slurm"]["tasks"]) == ("cancelled", {"CANCELLED": 5})


@pytest.mark.parametrize("mode", ["truncate", "append"])
@pytest.mark.parametrize("is_seen_pending", [True, False])
def test_a_requeue_is_a_further_attempt_that_keeps_the_points(cluster, mode, is_seen_pending):
    steps = "for n in 1 2 3; do echo step $((n + 3 * SLURM_RESTART_COUNT)) loss 0.$n; done"
    job = submit(f"{steps}; {UNTIL_DONE}", f"--open-mode={mode}")
    once(job, lambda run: run["step"] == 3)
    slurm("scontrol", "requeue", job)
    wait_for(lambda: "PENDING" in slurm("squeue", "-h", "-o", "%T"))
    if is_seen_pending:
        assert once(job, lambda run: run["status"] == "queued")["attempts"] == 2
    time.sleep(3)  # Slurm sometimes fails a job that is restarted sooner.
    slurm("scontrol", "update", f"job={job}", "StartTime=now")
    wait_for(lambda: "step 6" in Path(f"slurm-{job}.out").read_text(), timeout_s=90)
    once(job, lambda run: run["step"] == 6)
    Path("done").touch()
    run = once(job, has_ended)
    assert (run["exit_code"], run["attempts"], run["metrics"]["loss"]["count"]) == (0, 2, 6)


def test_a_preempted_job_says_so(cluster):
    job = submit(f"{STEPS}; sleep 999", "-p", "scavenge", "--no-requeue", "-N2", "--exclusive")
    once(job, lambda run: run["step"] == 3)
    submit("true")
    run = once(job, has_ended)
    assert (run["slurm"]["state"], run["alerts"][0]["kind"]) == ("PREEMPTED", "killed")


def test_a_trackers_points_join_the_job_that_wrote_them_once(cluster, script):
    job = script(f"""
        import os, pathlib, socket, sys, time
        sys.path.insert(0, {str(Path(__file__).parents[2])!r})
        from tests.readers.format_writers import event_file
        folder = pathlib.Path("runs", "version_" + os.environ["SLURM_JOB_ID"])
        time.sleep(2)
        path = event_file(folder, "x", [(step, float(sys.argv[1])) for step in (1, 2, 3)])
        name = f"events.out.tfevents.{{int(time.time())}}.{{socket.gethostname()}}.1.0"
        path.rename(folder / name)
    """)
    jobs = {loss: submit(f"{' '.join(job)} {loss}; {UNTIL_DONE}", "-w", "node1") for loss in (4, 5)}
    for each in jobs.values():
        once(each, lambda run: run["metrics"])
    Path("done").touch()
    for loss, each in jobs.items():
        series = once(each, has_ended)["metrics"]["loss"]
        assert (series["count"], series["min"], series["max"]) == (3, loss, loss)


def test_gauges_come_through_one_step_and_only_while_someone_watches(nvml, cluster):
    nvml.idle(4, "gpu * util=83")
    job = submit("sleep 999", "-N2", "--gpus-per-node=1")
    once(job, lambda run: run["status"] == "running")

    def steps():
        return slurm("squeue", "-h", "-s", "-o", "%j").split().count("tuiwatch")

    with Terminal(size=(120, 40)) as overview, Terminal("open", job, size=(120, 40)) as named:
        overview.shows("running on node")
        named.shows("node1 gpu 0", "node2 gpu 0", "83%")
        overview.press("\r")
        overview.shows("node2 gpu 0", "83%")
        assert steps() == 1
        named.press("q")
        overview.press("\x1b")
        wait_for(lambda: steps() == 0)
    assert (run_of(job)["status"], run_of(job)["device_hours"]) == ("running", None)


def test_a_laptop_sees_and_stops_the_jobs_of_a_login_node(cluster, make_box, monkeypatch):
    box = make_box(environment={"PATH": f"{cluster}/bin:/usr/bin:/bin", "TUIWATCH_NO_SLURM": ""})
    box.install()
    job = submit(f"{STEPS}; sleep 999", "-J", "sft")
    wait_for(lambda: Path(f"slurm-{job}.out").exists())
    write_settings("slurm = false")
    assert once(job, lambda run: run["step"] == 3, *box.flags)["host"] == "box"
    assert "step 3" in tuiwatch("output", f"box/{job}", *box.flags).stdout
    assert tuiwatch("stop", "box/sft", *box.flags).returncode == 0
    assert status("box/sft", *box.flags)["runs"][0]["status"] == "cancelled"


def test_tasks_that_srun_labels_give_the_curve_of_the_first(cluster, tmp_path):
    (tmp_path / "task.sh").write_text(
        "for thing in Device Data Model Plan Log Disk Net; do echo $thing is ready; done\n"
        "echo 'step   loss'\n"
        "for step in 1 2 3 4 5 6; do echo $step 0.$((9 - step))$((SLURM_PROCID + 1)); done"
    )
    run = once(submit("echo Job starts; srun --label sh task.sh", "-N2", "-n2"), has_ended)
    loss = run["metrics"]["loss"]
    assert (run["exit_code"], run["step"], set(run["metrics"])) == (0, 6, {"loss"})
    assert (loss["count"], loss["first"], loss["last"]) == (6, 0.81, 0.31)
