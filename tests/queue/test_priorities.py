"""The order of the GPU queue, and the ways to change it."""

import pytest

from tests.queue.queueing import come_to_stand, comes_to_wait, pinned, submit
from tests.support import detach, finished, journal, kill, status, supervisor_of, tuiwatch
from tuiwatch.core.priority import Standing, write_standing
from tuiwatch.core.runs import RunFolder
from tuiwatch.devices.ticket_files import read_queue
from tuiwatch.jobs.reordering import move
from tuiwatch.jobs.tickets import ticket


def test_higher_goes_first_and_edit_changes_the_order(nvml):
    nvml.idle(1)
    running = submit("running", "--gpus", 1)
    low = submit("low", "--gpus", 1, "--priority", -1)
    plain, high = submit("plain", "--gpus", 1), submit("high", "--gpus", 1, "--priority", 5)
    come_to_stand(high, plain, low)
    runs = [(run["name"], run["queue_place"], run["priority"]) for run in status()["runs"]]
    assert runs == [("running", None, None), ("high", 1, 5), ("plain", 2, 0), ("low", 3, -1)]
    assert journal(low).waiting_for == (
        "needs 1 GPU; number 3 in the queue, behind plain; GPU 0 is held by running; priority -1"
    )
    refused = tuiwatch("edit", running, "--priority", 1, "--name", "other")
    assert (refused.returncode, "is not queued" in refused.stderr) == (2, True)
    assert tuiwatch("edit", "low", "--priority", 9).returncode == 0
    tuiwatch("stop", running)
    assert pinned(low) == ["0"]
    come_to_stand(high, plain)
    again, reset = detach("rerun", low), detach("rerun", low, "--priority", 0)
    come_to_stand(again, high, plain, reset)
    assert tuiwatch("edit", "*", "--priority", 2).stdout.count("Edited") == 4
    come_to_stand(plain, high, again, reset)


def test_those_behind_a_killed_waiter_move_up_and_its_gpus_are_not_kept(nvml):
    nvml.idle(2)
    submit("running", "--gpus", 1)
    large, middle, last = (submit(name, "--gpus", n) for name, n in [("a", 2), ("b", 2), ("c", 1)])
    kill(supervisor_of(middle))
    come_to_stand(large, last)
    kill(supervisor_of(large))
    assert pinned(last) == ["1"]


def test_only_the_first_in_line_watches_the_gpus_and_tells_the_others(nvml):
    nvml.idle(2, "gpu * mem_used=9000")
    submit("first", "--gpus", 2)
    second = submit("second", "--gpus", 1)
    nvml.add("gpu 1 mem_used=procs")
    comes_to_wait(second, "GPU 1 is kept for first")


def test_a_gpu_that_is_kept_is_not_called_free(nvml):
    nvml.idle(2)
    submit("running", "--gpus", 1)
    large = submit("large", "--gpus", 2)
    tuiwatch("edit", large, "--name", "sft")
    devices = [(device["free"], device["held_for"]) for device in status()["devices"]]
    assert devices == [(False, None), (False, "sft")]
    text = tuiwatch("status").stdout
    assert ("held for sft" in text, "place 1" in text, "W  free" in text) == (True, True, False)
    tuiwatch("stop", large)
    assert status()["devices"][1]["free"] is True


def test_a_sweep_queues_with_a_priority_and_never_joins_a_shared_gpu(nvml, tmp_path):
    nvml.idle(1)
    (tmp_path / "search.toml").write_text(
        'command = ["echo", "step 1 loss {x}"]\n'
        'metric = "loss"\nsampler = "grid"\n[parameters]\nx = [5]'
    )
    sharer, plain = submit("sharer", "--gpu-memory", "1G"), submit("plain", "--gpus", 1)
    sweep = detach("sweep", "search.toml", "--priority", -1, cwd=tmp_path)
    come_to_stand(plain, sweep)
    tuiwatch("edit", sweep, "--priority", 1)
    come_to_stand(sweep, plain)
    comes_to_wait(sweep, "GPU 0 is shared by sharer")
    tuiwatch("stop", sharer)
    assert (finished(sweep).exit_code, pinned(plain)) == (0, ["0"])


@pytest.mark.parametrize(
    ("moves", "order", "priorities"),
    [
        ("d-", "abdc", [5, 0, 0, 0]),
        ("d- d- c- c-", "acdb", [5, 0, 0, 0]),
        ("b- c- c-", "cbad", [5, 5, 5, 0]),
        ("b- c- d- d-", "bdca", [5, 5, 5, 5]),
        ("a+ a+", "bcad", [0, 0, 0, 0]),
        ("a- d+", "abcd", [5, 0, 0, 0]),
    ],
)
def test_a_move_passes_exactly_one_job(moves, order, priorities):
    for name in "abcd":
        RunFolder.of(name).path.mkdir(parents=True)
    write_standing(RunFolder.of("a"), Standing(priority=5))

    def held(name):
        return ticket(name, ["GPU-0"], within="", run=name)

    with held("a"), held("b"), held("c"), held("d"):
        for name, sign in moves.split():
            move(name, name, int(f"{sign}1"))
        waiters = read_queue()[0]
    assert "".join(waiter.name for waiter in waiters) == order
    assert [waiter.priority for waiter in waiters] == priorities
