"""`run --after`: a job that starts only once others have succeeded."""

import shutil

import pytest

from tests.queue.queueing import comes_to_wait, pinned, submit, waiting_for
from tests.support import detach, finished, journal, kill, status, supervisor_of, tuiwatch, wait_for
from tuiwatch.core.runs import RunFolder
from tuiwatch.jobs.relay import read_record


def test_it_waits_for_every_run_and_blocks_nobody(nvml, script, gate):
    nvml.idle(1)
    first = submit("prep-a", command=["true"])
    second = submit("prep-b", command=script(gate.wait))
    finished(first)
    train = submit("train", "--after", "prep-*", "--gpus", 1)
    assert waiting_for(train) == "needs prep-b to succeed, then 1 GPU"
    assert status()["devices"][0]["free"] is True
    other = submit("other", "--gpus", 1)
    assert pinned(other) == ["0"]
    assert tuiwatch("edit", train, "--priority", 3).returncode == 0
    comes_to_wait(train, "then 1 GPU; priority 3")
    gate.open()
    comes_to_wait(train, "needs 1 GPU; GPU 0 is held by other; priority 3")
    tuiwatch("stop", other, train)
    assert journal(second).exit_code == 0
    lines = tuiwatch("open", "--log", train).stderr
    assert "job queued (waiting for prep-b to succeed, then 1 GPU)\n" in lines
    assert "job queued (waiting for 1 GPU)\n" in lines


def test_a_failure_cancels_the_whole_chain_and_each_says_why(script, gate, tmp_path):
    submit("prep", command=script(f"{gate.wait}\nraise SystemExit(3)"))
    marks = ["touch", tmp_path / "started"]
    train = submit("train", "--after", "prep", command=marks)
    evaluate = submit("evaluate", "--after", "train", command=marks)
    gate.open()
    assert [(finished(run).status, journal(run).job.detail) for run in (train, evaluate)] == [
        ("cancelled", "prep failed with exit code 3, so this run never started"),
        ("cancelled", "train was cancelled, so this run never started"),
    ]
    assert "cancelled: prep failed with exit code 3" in tuiwatch("status").stdout
    for flags, code in ([], 143), (["--detach"], 0):
        late = tuiwatch("run", *flags, "--after", "prep", "--", *marks)
        assert (late.returncode, "prep failed with exit code 3" in late.stderr) == (code, True)
    assert not (tmp_path / "started").exists()
    again = tuiwatch("rerun", "train")
    assert (again.returncode, "unless you give --after again" in again.stderr) == (0, True)


@pytest.mark.parametrize("ending", ["stopped", "deleted", "lost"])
def test_a_run_that_does_not_end_by_itself_cancels_it(ending):
    waits = ["--after", submit("earlier")] if ending == "lost" else []
    first = submit("first", *waits)
    second = submit("second", "--after", first)
    if ending == "stopped":
        tuiwatch("stop", first)
    elif ending == "deleted":
        shutil.rmtree(RunFolder.of(first).path)
    else:
        kill(supervisor_of(first))
    assert finished(second).job.detail == f"first was {ending}, so this run never started"


@pytest.mark.parametrize("code", [0, 1])
def test_a_killed_supervisor_of_the_awaited_run_changes_nothing(script, gate, code):
    first = submit("first", command=script(f"{gate.wait}\nraise SystemExit({code})"))
    second = submit("second", "--after", first, command=["true"])
    kill(supervisor_of(first))
    revived = supervisor_of(first)  # By the waiter, since no viewer is open.
    revived.suspend()
    gate.open()
    wait_for(lambda: read_record(RunFolder.of(first)).ended)
    assert journal(second).status == "queued"
    kill(revived)
    assert finished(second).status == ("cancelled" if code else "exited")


def test_a_child_that_outlives_the_awaited_job_does_not_hold_it_up():
    first = submit("first", command=["sh", "-c", "sleep 600 & sleep 1"])
    assert finished(submit("second", "--after", first, command=["true"])).exit_code == 0


def test_it_can_be_stopped_while_it_waits():
    second = submit("second", "--after", submit("first"))
    assert tuiwatch("stop", second).returncode == 0
    assert (finished(second).status, journal(second).job.detail) == ("cancelled", None)


def test_a_further_attempt_can_wait_but_not_for_itself(script, gate):
    train = submit("train", command=["true"])
    finished(train)
    done = tuiwatch("rerun", train, "--continue", "--after", "train")
    assert (done.returncode, "cannot wait for itself" in done.stderr) == (2, True)
    submit("prep", command=script(gate.wait))
    detach("rerun", train, "--continue", "--after", "prep")
    assert waiting_for(train) == "needs prep to succeed"
    gate.open()
    assert (finished(train).exit_code, journal(train).attempts) == (0, 2)


def test_a_deleted_run_is_still_named_by_a_supervisor_that_wakes_to_notify():
    first = submit("first")
    second = submit("second", "--after", first, "--notify", "true")
    shutil.rmtree(RunFolder.of(first).path)
    assert finished(second).job.detail == "first was deleted, so this run never started"
