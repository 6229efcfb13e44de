"""How often Slurm is asked, and what a controller in trouble does. Here `squeue` is a script."""

import os
import subprocess
import time

import pytest

from tests.slurm.conftest import once, run_of
from tests.support import TUIWATCH, status, tuiwatch, wait_for, write_settings
from tuiwatch.slurm.listing import FIELD_END, ROW_END, SQUEUE_FIELDS


class Controller:
    def __init__(self, folder):
        self.folder, self.output = folder, folder / "slurm-7.out"
        self.answer("cat listing")
        self.program("sacct", "echo 'Slurm accounting storage is disabled' >&2; exit 1")
        self.program("srun", "touch started")
        self._started = int(time.time()) - 3600
        self.lists()

    def program(self, name, script):
        (draft := self.folder / "draft").write_text(f"#!/bin/sh\ncd {self.folder}\n{script}\n")
        draft.chmod(0o755)
        draft.replace(self.folder / name)

    def answer(self, script):
        version = '[ "$1" = --version ] && exec echo slurm 20.11.4'
        self.program("squeue", f'{version}\necho "$SQUEUE_STATES" >> queries\n{script}')

    def lists(self, **changes):
        job = {"JobID": 7, "JobArrayID": 7, "Name": "sft", "State": "RUNNING", "NodeList": "n1"}
        job |= {"StartTime": self._started, "SubmitTime": 5, "WorkDir": self.folder}
        job |= {"TimeLimit": "2:00:00", "TimeUsed": "1:00:00", "tres-per-job": "gpu:2"} | changes
        row = "".join(f"{job.get(field, 'N/A')}{FIELD_END}" for field in SQUEUE_FIELDS)
        (self.folder / "next").write_text(f"{row}{ROW_END}\n")
        (self.folder / "next").replace(self.folder / "listing")

    def prints(self, text):
        with self.output.open("a") as output:
            output.write(text)

    @property
    def queries(self):
        return (self.folder / "queries").read_text().splitlines()


@pytest.fixture
def controller(tmp_path, monkeypatch):
    monkeypatch.delenv("TUIWATCH_NO_SLURM")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    write_settings('slurm_interval = "0.5s"')
    return Controller(tmp_path)


def test_all_viewers_share_one_query_and_one_copy_of_the_points(controller, monkeypatch):
    write_settings("")
    monkeypatch.setenv("SQUEUE_STATES", "PD")
    controller.prints("step 1 loss 3\n")
    viewers = [subprocess.Popen([*TUIWATCH, "--log"], stderr=subprocess.DEVNULL) for _ in range(2)]
    for step in 2, 3:
        controller.prints(f"step {step} loss {1 / step}\n")
        assert (
            once("7", lambda run, step=step: run["step"] == step)["metrics"]["loss"]["count"]
            == step
        )
        (viewer := viewers.pop()).kill()
        viewer.wait()
    controller.prints("step 4 loss 0.1\n")
    assert run_of("7")["metrics"]["loss"]["count"] == 4
    assert tuiwatch("output", "7").stdout == controller.output.read_text()
    assert controller.queries == [""]


def test_a_job_can_be_named_just_after_it_was_submitted(controller):
    write_settings("")
    once("7", bool)
    controller.lists(JobID=8, JobArrayID=8)
    assert status("8")["runs"][0]["slurm"]["job_id"] == "8"
    assert status("sft")["runs"][0]["slurm"]["job_id"] == "8"
    assert len(controller.queries) == 2


def test_the_setting_turns_it_off(controller):
    write_settings("slurm = false")
    assert status()["runs"] == []
    assert not (controller.folder / "queries").exists()


@pytest.mark.parametrize(
    ("trouble", "told"),
    [
        ("echo 'Unable to contact slurm controller' >&2; exit 1", "Unable to contact slurm"),
        ("while [ ! -e back ]; do sleep 0.1; done; cat listing", "has not answered yet"),
        ("echo Welcome to the cluster", "no list of jobs"),
    ],
)
def test_a_controller_in_trouble_loses_no_job_and_stops_no_curve(controller, trouble, told):
    once("7", bool)
    controller.answer(trouble)
    wait_for(lambda: told in "".join(status()["notices"]))
    controller.prints("step 1 loss 3\n")
    assert (run_of("7")["status"], run_of("7")["step"]) == ("running", 1)
    (controller.folder / "back").touch()
    controller.answer("cat listing")
    wait_for(lambda: status()["notices"] == [])


def test_a_client_that_belongs_to_no_cluster_is_passed_over_in_silence(controller):
    controller.answer("echo 'squeue: fatal: Could not establish a configuration source'; exit 1")
    wait_for(lambda: status() and (controller.folder / "queries").exists())
    assert (status()["runs"], status()["notices"]) == ([], [])


@pytest.mark.parametrize(
    ("last_words", "state", "alerts"),
    [
        ("", "UNKNOWN", []),
        (
            "9%|#slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 10:42 DUE TO TIME LIMIT ***",
            "TIMEOUT",
            ["killed"],
        ),
        (
            "slurmstepd: error: Detected 1 oom_kill event in StepId=7.batch",
            "OUT_OF_MEMORY",
            ["out_of_memory"],
        ),
    ],
)
def test_without_accounting_only_the_output_can_tell_how_it_ended(
    controller, last_words, state, alerts
):
    once("7", bool)
    controller.prints(f"step 1 loss 3\n{last_words}\n")
    controller.answer("true")
    run = once("7", lambda run: run["status"] != "running")
    assert (run["slurm"]["state"], run["exit_code"], run["step"]) == (state, None, 1)
    assert [alert["kind"] for alert in run["alerts"]] == alerts
    assert tuiwatch("wait", "7").returncode == 1


def test_an_old_slurm_gets_no_overlapping_step(controller):
    once("7", bool)
    with subprocess.Popen([*TUIWATCH, "open", "7", "--log"], stderr=subprocess.PIPE) as viewer:
        assert any(b"before Slurm 22.05" in line for line in viewer.stderr)
        viewer.terminate()
    assert not (controller.folder / "started").exists()


def test_a_file_that_a_later_job_has_taken_over_is_not_read(controller):
    controller.prints("step 1 loss 3\n")
    once("7", lambda run: run["step"] == 1)
    controller.lists(State="COMPLETED", EndTime=int(time.time()) - 1000)
    controller.output.write_text("step 1 loss 9\nstep 2 loss 8\n")
    run = once("7", lambda run: run["status"] == "exited")
    assert (run["metrics"]["loss"]["count"], run["metrics"]["loss"]["last"]) == (1, 3)
    assert "was written again later" in "".join(run["notices"])


def test_a_removed_job_stays_removed_and_its_number_can_be_another_jobs(controller):
    controller.lists(State="COMPLETED", EndTime=int(time.time()))
    first = once("7", lambda run: run["exit_code"] == 0)
    assert "is a Slurm job" in tuiwatch("rerun", "7").stderr
    assert tuiwatch("rm", "7").returncode == 0
    for answer in "cat listing", "true":
        controller.answer(answer)
        asked = len(controller.queries)
        wait_for(lambda asked=asked: status()["runs"] == [] and len(controller.queries) > asked + 1)
    controller.lists(SubmitTime=6)
    controller.answer("cat listing")
    assert once("7", bool)["id"] != first["id"]


def test_silence_is_a_stall_only_by_the_files_own_time(controller):
    controller.prints("".join(f"step {step} loss {1 / step}\n" for step in range(1, 9)))
    os.utime(controller.output, (time.time() - 1800,) * 2)
    assert once("7", lambda run: run["alerts"])["alerts"][0]["kind"] == "stalled"
    controller.prints("step 9 loss 0.1\nsome more words\n")
    assert run_of("7")["alerts"] == []
