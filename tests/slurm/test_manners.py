"""How often Slurm is asked, and what a controller in trouble does. Here `squeue` is a script."""

import os
import subprocess
import time

import pytest

from tests.readers.format_writers import event_file
from tests.slurm.conftest import has_ended, once, run_of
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

    def lists(self, *others, **changes):
        rows = "".join(map(self._row, [changes, *others]))
        (self.folder / "next").write_text(rows)
        (self.folder / "next").replace(self.folder / "listing")

    def _row(self, changes):
        job = {"JobID": 7, "JobArrayID": 7, "Name": "sft", "State": "RUNNING", "NodeList": "n1"}
        job |= {"StartTime": self._started, "SubmitTime": 5, "WorkDir": self.folder}
        job |= {"TimeLimit": "2:00:00", "TimeUsed": "1:00:00", "tres-per-job": "gpu:2"} | changes
        row = "".join(f"{job.get(field, 'N/A')}{FIELD_END}" for field in SQUEUE_FIELDS)
        return f"{row}{ROW_END}\n"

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


def test_diff_can_name_a_job_just_after_it_was_submitted(controller):
    write_settings("")
    once("7", bool)
    controller.lists({"JobID": 8, "JobArrayID": 8})
    done = tuiwatch("diff", "7", "8")
    assert done.returncode == 0, done.stderr


def test_stop_takes_a_name_for_the_job_that_was_just_submitted(controller):
    write_settings("")
    once("7", bool)
    controller.lists({"JobID": 8, "JobArrayID": 8, "SubmitTime": 6})
    controller.program("scancel", 'echo "$@" > cancelled; exit 1')
    assert "scancel 8 failed" in tuiwatch("stop", "sft").stderr
    assert (controller.folder / "cancelled").read_text() == "8\n"


def test_a_job_whose_id_has_gone_to_another_is_neither_merged_with_it_nor_cancelled(controller):
    first = once("7", bool)
    controller.lists(Name="precious", SubmitTime=6)
    wait_for(lambda: len(status()["runs"]) == 2)
    wait_for(lambda: status(first["id"])["runs"][0]["status"] == "unknown")
    assert "ended already" in tuiwatch("stop", "sft").stderr


@pytest.mark.parametrize("mode", ["w", "a"])
def test_jobs_that_take_turns_in_one_file_get_only_their_own_points(controller, mode):
    log, later = (
        controller.folder / "train.log",
        {"JobID": 8, "JobArrayID": 8, "StdOut": "train.log"},
    )
    controller.lists(later | {"State": "PENDING"}, StdOut="train.log")
    log.write_text("step 1 loss 3\nstep 2 loss 2\n")
    once("7", lambda run: run["step"] == 2)
    now = int(time.time())
    controller.lists(later | {"StartTime": now}, StdOut="train.log", State="COMPLETING")
    assert once("8", lambda run: run["status"] == "running")["metrics"] == {}
    controller.lists(later | {"StartTime": now}, StdOut="train.log", State="COMPLETED", EndTime=now)
    once("7", lambda run: run["status"] == "exited")
    with log.open(mode) as file:
        file.write("".join(f"step {step} loss 9.{step}\n" for step in (1, 2, 3)))
    second, first = once("8", lambda run: run["step"] == 3), run_of("7")
    assert [(run["metrics"]["loss"]["count"], run["attempts"]) for run in (first, second)] == [
        (2, 1),
        (3, 1),
    ]


def test_jobs_that_write_one_file_at_once_get_no_points_but_a_notice(controller):
    controller.lists({"JobID": 8, "JobArrayID": 8, "StdOut": "both.log"}, StdOut="both.log")
    (controller.folder / "both.log").write_text("step 1 loss 3\nstep 1 loss 9\n")
    run = once("7", lambda run: run["notices"])
    assert (run["metrics"], run_of("8")["metrics"]) == ({}, {})
    assert "Job 8 writes to" in run["notices"][0]


def test_without_accounting_jobs_that_ran_unwatched_are_found_by_their_files(controller):
    array = {"JobID": 9, "JobArrayID": "9_[0-2]", "ArrayJobID": 9, "ArrayTaskID": "0-2"}
    controller.lists(array | {"State": "PENDING", "NodeList": ""}, State="PENDING", NodeList="")
    once("9", bool)
    controller.prints("step 1 loss 3\n")
    (controller.folder / "slurm-9_1.out").write_text("step 5 loss 2\n")
    controller.answer("true")
    assert once("7", lambda run: run["status"] == "unknown")["step"] == 1
    assert once("9_1", lambda run: run["status"] == "unknown")["step"] == 5
    assert once("9", lambda run: run["status"] == "unknown")["slurm"]["tasks"] == {"UNKNOWN": 3}


def test_a_trackers_file_waits_until_slurm_has_said_who_else_runs(controller):
    write_settings("")
    once("7", bool)
    name = f"events.out.tfevents.{int(time.time()) + 1}.n1.1.0"
    (path := event_file(controller.folder, "runs", [(1, 2.0)])).rename(path.with_name(name))
    controller.lists({"JobID": 8, "JobArrayID": 8})
    assert run_of("7")["metrics"] == {}
    once("8", bool)
    assert run_of("7")["metrics"] == {}


def test_a_heterogeneous_jobs_id_is_looked_for_as_it_is_written(controller):
    controller.lists({"JobID": 8, "JobArrayID": 8}, JobArrayID="7+0")
    for folder, loss in ("job_7+0", 2.0), ("seed_70", 9.0):
        path = event_file(controller.folder, folder, [(1, loss)])
        path.rename(path.with_name(f"events.out.tfevents.{int(time.time()) - 60}.n1.1.0"))
    metrics = once("7+0", lambda run: run["metrics"])["metrics"]
    assert [each["last"] for each in metrics.values()] == [2.0]


def test_two_patterns_that_name_one_file_give_its_output_once(controller):
    controller.lists(StdOut="%j.log", StdErr="%A.log")
    (controller.folder / "7.log").write_text("step 1 loss 3\nstep 2 loss 2\n")
    once("7", lambda run: run["step"] == 2)
    assert tuiwatch("output", "7").stdout == "step 1 loss 3\nstep 2 loss 2\n"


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


@pytest.mark.parametrize(
    "last_words",
    [
        "StepId=7.batch exceeded memory limit (115175424 > 20971520), being killed",
        "StepId=7.batch exceeded virtual memory limit (115175424 > 20971520), being killed",
        "Exceeded job memory limit",
    ],
)
def test_any_one_message_of_a_memory_kill_explains_a_failed_job(controller, last_words):
    controller.prints(f"step 1 loss 3\nslurmstepd: error: {last_words}\n")
    controller.lists(State="FAILED", exit_code=9, EndTime=int(time.time()))
    run = once("7", has_ended)
    assert (run["slurm"]["state"], set(run["metrics"])) == ("OUT_OF_MEMORY", {"loss"})
    assert [alert["kind"] for alert in run["alerts"]] == ["out_of_memory"]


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
