"""The GPU queue: who waits, for what, and what a job is then given."""

import os
import signal
import subprocess
import sys

import pytest

from tests.queue.queueing import pinned, waiting_for
from tests.support import (
    TUIWATCH,
    detach,
    finished,
    journal,
    kill,
    status,
    supervisor_of,
    tuiwatch,
    wait_for,
    write_settings,
)
from tuiwatch.core.control import Request
from tuiwatch.core.runs import RunFolder
from tuiwatch.jobs.stored import find_run, require_run


def queue(count, command, name="job", **options):
    return detach("run", "--name", name, "--gpus", count, "--", *command, **options)


def holder(script, gate=None):
    waits = gate.wait if gate else "__import__('time').sleep(600)"
    shows = "print(os.environ['CUDA_VISIBLE_DEVICES'], os.environ.get('CUDA_DEVICE_ORDER'))"
    return script(f"import os; {shows}\n{waits}", f"{id(gate)}.py")


def test_jobs_wait_their_turn_and_say_what_for(nvml, script, gate):
    nvml.idle(2)
    first = queue(1, holder(script, gate), "first")
    large, small = queue(2, holder(script), "large"), queue(1, holder(script), "small")
    assert (pinned(first), "PCI_BUS_ID" in RunFolder.of(first).output.read_text()) == (["0"], True)
    assert waiting_for(large) == "needs 2 GPUs; GPU 0 is held by first"
    assert waiting_for(small) == (
        "needs 1 GPU; number 2 in the queue, behind large; GPU 0 is held by first; "
        "GPU 1 is kept for large"
    )
    # The lease and the larger job's claim show even where their runs are not listed.
    assert [device["free"] for device in status(small)["devices"]] == [False, False]
    gate.open()
    assert pinned(large) == ["0", "1"]
    wait_for(lambda: journal(small).waiting_for == "needs 1 GPU; GPUs 0,1 are held by large")
    assert tuiwatch("stop", small).returncode == 0
    assert (finished(small).status, RunFolder.of(small).output.read_text()) == ("cancelled", "")
    lines = tuiwatch("open", "--log", small).stderr
    assert (lines.count("job queued (waiting for 1 GPU)\n"), "behind large" in lines) == (1, True)
    runs = {run["name"]: run for run in status()["runs"]}
    assert runs["large"]["queued_at"] < runs["first"]["ended_at"] <= runs["large"]["started_at"]
    assert (runs["small"]["started_at"], runs["large"]["ended_at"]) == (None, None)


def test_a_lease_outlives_the_supervisor_and_never_the_job(nvml, script, gate):
    nvml.idle(1)
    first = queue(1, holder(script, gate))
    kill(supervisor_of(first))
    dead, second = queue(1, holder(script)), queue(1, holder(script))
    assert journal(second).status == "queued"
    kill(supervisor_of(dead))
    gate.open()
    assert pinned(second) == ["0"]
    [lost] = status(dead)["runs"]
    assert (lost["status"], "never started" in lost["alerts"][0]["message"]) == ("lost", True)


def test_other_peoples_work_and_an_inherited_choice_are_respected(nvml, script):
    with subprocess.Popen(["sleep", "600"]) as other:
        nvml.idle(4, f"proc 3 {other.pid}; proc 1 {os.getpid()} type=G")
        narrowed = {"env": os.environ | {"CUDA_VISIBLE_DEVICES": "3,1"}}
        assert pinned(queue(1, holder(script), **narrowed)) == ["1"]
        waiting = queue(1, holder(script), **narrowed)
        assert f"GPU 3 is used by process {other.pid} (" in waiting_for(waiting)
        other.kill()
    assert pinned(waiting) == ["3"]
    done = tuiwatch("run", "--gpus", "3", "--", "true", **narrowed)
    assert (done.returncode, "needs 3 GPUs, but this machine has 2" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("scenario", "free"),
    [
        ("proc 0 {pid} type=CG mem=504; proc 0 1 type=G mem=900 foreign=1; gpu 0 util=25", True),
        ("proc 0 {pid} type=C mem=29", True),
        ("gpu 0 mem_used=700", True),
        ("proc 0 {pid} type=C mem=300", False),
        ("proc 0 {pid} type=C mem=na", False),
        ("proc 0 {pid} type=CG mem=9000", False),
        ("proc 0 {pid} type=G mem=9000", False),
        ("proc 0 {pid} type=G mem=200; gpu 0 mem_used=9000", False),
        ("gpu 0 mem_used=2000", False),
        ("gpu 0 mem_used=600 util=30", False),
        ("gpu 0 util=90", False),
    ],
)
def test_the_queue_and_the_screen_agree_on_what_is_free(nvml, scenario, free):
    nvml.idle(1, scenario.format(pid=os.getpid()))
    assert status()["devices"][0]["free"] is free
    assert ("W  free" in tuiwatch("status").stdout) is free
    run = journal(queue(1, ["sleep", "600"]))
    assert run.status == ("running" if free else "queued")
    assert free or "GPU 0 is " in run.waiting_for


@pytest.mark.parametrize("reason", ["a forbidden GPU", "a partitioned GPU", "the setting"])
def test_uuids_are_used_where_an_index_cannot_be_right(nvml, script, reason):
    others = {"a forbidden GPU": "fail 0 * NO_PERMISSION", "a partitioned GPU": "mig 0"}
    nvml.idle(2, others.get(reason, ""))
    if reason == "the setting":
        write_settings('pin_by = "uuid"')
    only_the_second = os.environ | {"CUDA_VISIBLE_DEVICES": nvml.uuid(1)}
    assert pinned(queue(1, holder(script), env=only_the_second)) == [nvml.uuid(1)]


def test_a_job_queues_further_jobs_within_its_own_gpus(nvml, script, gate):
    nvml.idle(3)
    queue(1, holder(script), "other")
    inner = [*TUIWATCH, "run", "--detach", "--gpus", "1"]
    starts_three = script(f"""
        import os, subprocess, time
        while not os.path.exists(__file__ + ".go"): time.sleep(0.02)
        for name, job in zip("abc", {[holder(script, gate), holder(script), holder(script)]}):
            subprocess.run([*{inner}, "--name", name, "--", *job], check=True)
        time.sleep(600)
    """)
    outer = queue(2, starts_three, "outer")
    nvml.add(f"proc 1 {os.getpid()}")  # As when the outer job has a CUDA context.
    stranger = queue(1, holder(script), "stranger")
    open(starts_three[1] + ".go", "w").close()
    last = wait_for(lambda: find_run("c*")).id
    assert [pinned(require_run(name).id) for name in "ab"] == [["1"], ["2"]]
    wait_for(lambda: "GPU 1 is held by a; GPU 2 is held by b" in (journal(last).waiting_for or ""))
    gate.open()
    assert pinned(last) == ["1"]
    assert [journal(run).status for run in (outer, stranger)] == ["running", "queued"]


def test_a_gpu_stays_taken_by_an_inner_job_that_outlives_the_outer_one(nvml, script, gate):
    nvml.idle(1)
    inner = [*TUIWATCH, "run", "--detach", "--name", "inner", "--gpus", "1", "--"]
    finished(queue(1, [*inner, *holder(script, gate)], "outer"))
    waiting = queue(1, holder(script))
    assert waiting_for(waiting) == "needs 1 GPU; GPU 0 is held by inner"
    gate.open()
    assert pinned(waiting) == ["0"]


def test_a_job_runs_a_sweep_within_its_own_gpus(nvml, tmp_path):
    nvml.idle(2)
    (tmp_path / "search.toml").write_text(
        'command = ["sh", "-c", "echo step 1 loss $CUDA_VISIBLE_DEVICES.{x}"]\n'
        'metric = "loss"\nsampler = "grid"\n[parameters]\nx = [5]'
    )
    second = os.environ | {"CUDA_VISIBLE_DEVICES": "1"}
    outer = queue(1, [*TUIWATCH, "sweep", "search.toml"], cwd=tmp_path, env=second)
    assert finished(outer).exit_code == 0
    assert "loss 1.5" in RunFolder.of(outer).output.read_text()


def test_a_queued_job_survives_term_to_its_supervisor(nvml, script, gate):
    nvml.idle(1)
    queue(1, holder(script, gate))
    waiting = queue(1, holder(script))
    supervisor_of(waiting).terminate()
    gate.open()
    assert pinned(waiting) == ["0"]


def test_a_signal_sent_while_a_job_waits_is_not_saved_up(nvml, script, gate):
    nvml.idle(1)
    queue(1, holder(script, gate))
    slow_to_end = [sys.executable, "-c", "import time; time.sleep(1)"]
    command = [*TUIWATCH, "run", "--name", "late", "--gpus", "1", "--", *slow_to_end]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as viewer:
        assert any("job queued" in line for line in viewer.stderr)
        viewer.send_signal(signal.SIGUSR1)
        assert any("SIGUSR1 was not passed on" in line for line in viewer.stderr)
        # As version 0.1.0 sends it.
        require_run("late").control.send(Request(action="signal", signal="SIGUSR2"))
        gate.open()
        viewer.communicate()
    assert viewer.returncode == 0


def test_a_supervisor_passes_over_settings_that_it_does_not_know(nvml, script, gate):
    nvml.idle(1)
    queue(1, holder(script, gate))
    waiting = queue(1, holder(script))
    write_settings('pin_by = "uuid"\nfrom_the_future = 1\n[alerts]\noff = ["novel"]')
    gate.open()
    assert pinned(waiting) == [nvml.uuid(0)]


def test_a_job_that_no_longer_fits_says_so_and_a_short_one_keeps_its_gpus(nvml):
    nvml.idle(2, "gpu 1 mem_used=9000")
    waiting = queue(2, ["true"])
    nvml.add("fail 1 * GPU_IS_LOST")
    wait_for(lambda: "only 1 can be used now" in journal(waiting).waiting_for)
    nvml.idle(2)
    finished(waiting)
    assert status(waiting)["runs"][0]["devices"] == [nvml.uuid(0), nvml.uuid(1)]
