"""Jobs whose turn is far off wait in small processes, and lose nothing by it."""

import os
import shutil
import signal

import pytest

from tests.queue.queueing import come_to_stand, comes_to_wait, pinned, submit
from tests.support import detach, finished, journal, kill, supervisor_of, tuiwatch, wait_for
from tuiwatch.core.control import Request
from tuiwatch.core.runs import RunFolder

HEAVY = ("_asyncio", "libnvidia-ml", "_psutil", "numpy")


def dozes(run):
    libraries = " ".join(each.path for each in supervisor_of(run).memory_maps())
    return not any(name in libraries for name in HEAVY)


@pytest.fixture
def line(nvml):
    """A running job, and the two behind it that are near their turn."""
    nvml.idle(1)
    return [submit(name, "--gpus", 1) for name in ("running", "first", "second")]


def test_a_job_dozes_with_its_environment_until_its_turn_is_near(line, home):
    running, first, second = line
    command = ["sh", "-c", 'echo "$CUDA_VISIBLE_DEVICES ${#SECRET}"']
    secret = os.urandom(8).hex()
    far = submit("far", "--gpus", 1, command=command, env=os.environ | {"SECRET": secret})
    assert [dozes(run) for run in (first, second, far)] == [False, False, True]
    assert journal(far).waiting_for == (
        "needs 1 GPU; number 3 in the queue, behind second; GPU 0 is held by running"
    )
    assert not any(
        secret.encode() in path.read_bytes() for path in home.rglob("*") if path.is_file()
    )
    supervisor_of(far).terminate()
    later = submit("later", "--gpus", 1)
    kill(supervisor_of(second))
    come_to_stand(first, far, later)
    assert [dozes(run) for run in (far, later)] == [False, True]
    tuiwatch("stop", first, running)
    assert (finished(far).exit_code, RunFolder.of(far).output.read_text()) == (0, "0 16\n")
    assert pinned(later) == ["0"]


def test_a_dozing_job_goes_first_when_its_priority_rises(line):
    running, first, second = line
    far = submit("far", "--gpu-memory", "1G")
    assert tuiwatch("edit", far, "--priority", 1).returncode == 0
    tuiwatch("stop", running)
    assert pinned(far) == ["0"]
    come_to_stand(first, second)


def test_a_dozing_job_leaves_the_queue_when_it_is_stopped_or_deleted(line, tmp_path):
    notify = f"echo $TUIWATCH_STATUS >> {tmp_path / 'told'}"
    stopped, deleted = submit("stopped", "--gpus", 1), submit("deleted", "--gpus", 1)
    notifying, last = (
        submit("notifying", "--gpus", 1, "--notify", notify),
        submit("last", "--gpus", 1),
    )
    assert tuiwatch("stop", stopped, notifying).returncode == 0
    shutil.rmtree(RunFolder.of(deleted).path)
    come_to_stand(*line[1:], last)
    assert [finished(run).status for run in (stopped, notifying)] == ["cancelled"] * 2
    assert (tmp_path / "told").read_text() == "cancelled\n"


def test_a_job_dozes_through_its_wait_for_a_run_which_may_then_be_deleted(line, script, gate):
    prep = submit("prep", command=script(gate.wait))
    train = submit("train", "--after", prep, "--gpus", 1)
    assert dozes(train)
    gate.open()
    comes_to_wait(train, "number 3 in the queue")
    assert dozes(train)
    wait_for(lambda: tuiwatch("rm", prep).returncode == 0)
    tuiwatch("stop", *line)
    assert pinned(train) == ["0"]


def test_a_job_that_has_a_gpu_to_itself_never_dozes_behind_others(nvml):
    nvml.idle(2)
    first_gpu = os.environ | {"CUDA_VISIBLE_DEVICES": "0"}
    for name in "abcd":
        submit(name, "--gpus", 1, env=first_gpu)
    assert pinned(submit("any", "--gpus", 1)) == ["1"]


@pytest.mark.parametrize("place", [1, 3], ids=["awake", "dozing"])
def test_an_interrupt_to_its_supervisor_stops_a_waiting_job(line, place):
    run = [*line, submit("far", "--gpus", 1)][place]
    supervisor_of(run).send_signal(signal.SIGINT)
    wait_for(lambda: not RunFolder.of(run).is_live())
    assert (journal(run).status, RunFolder.of(run).supervisor_log.read_text()) == ("cancelled", "")


def test_a_job_that_was_stopped_as_it_dozed_does_not_start_on_waking(line):
    far = submit("far", "--gpus", 1, "--notify", "true")
    (supervisor := supervisor_of(far)).suspend()
    tuiwatch("stop", *line)
    RunFolder.of(far).control.send(Request(action="stop"))
    supervisor.resume()
    assert (finished(far).status, journal(far).started_at) == ("cancelled", None)


def test_reasons_name_runs_by_their_labels_and_follow_a_new_name(nvml, script, gate):
    nvml.idle(1)
    running, first, second, far = (
        submit("train", "--gpus", 1, command=[*script(gate.wait), f"--lr={rate}"])
        for rate in (1, 2, 3, 4)
    )
    report = submit("report", "--after", first)
    comes_to_wait(first, "GPU 0 is held by train lr=1")
    comes_to_wait(far, "behind train lr=3; GPU 0 is held by train lr=1")
    comes_to_wait(report, "needs train lr=2 to succeed")
    for run, name in (running, "base"), (first, "fast"), (second, "faster"):
        assert tuiwatch("edit", run, "--name", name).returncode == 0
    comes_to_wait(first, "GPU 0 is held by base")
    comes_to_wait(far, "behind faster; GPU 0 is held by base")
    comes_to_wait(report, "needs fast to succeed")
    assert (dozes(far), dozes(report)) == (True, True)


def test_a_reason_follows_the_name_that_a_script_gives_itself(nvml, script, gate):
    nvml.idle(1)
    names_itself = f"{gate.wait}\nimport time, tuiwatch; tuiwatch.init('sft'); time.sleep(600)"
    detach("run", "--gpus", 1, "--", *script(names_itself))
    waiting = submit("next", "--gpu-memory", "1G")
    gate.open()
    comes_to_wait(waiting, "GPU 0 is held by sft")
