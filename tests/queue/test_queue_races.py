"""No GPU is given out twice: not in a race, not after a kill, and not across versions."""

import contextlib
import os
import random
import subprocess
import sys
from collections import Counter

import pytest

from tests.environments import source_at
from tests.queue.queueing import come_to_stand, pinned, submit
from tests.support import TUIWATCH, finished, journal, kill, supervisor_of, tuiwatch, wait_for
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.runs import RunFolder
from tuiwatch.devices.ticket_files import read_queue
from tuiwatch.jobs.reordering import move, set_priority

WHOLE = 79
"""A simulated GPU's memory in GiB, which the ledger books for a job that takes all of it."""
OLDER = {"0.1.0": "2a0593e", "before priorities": "3fe027d"}


def booking(ledger, size, work="sleep 0.3"):
    """A job that says what it holds, in the one order that appending gives."""
    book = f'echo "$CUDA_VISIBLE_DEVICES %d" >> {ledger}'
    return ["sh", "-c", f"{book % size}; {work}; {book % -size}"]


def assert_never_overbooked(ledger, aliases=None):
    booked, lines = Counter(), ledger.read_text().splitlines()
    for gpus, size in map(str.split, lines):
        for gpu in gpus.split(","):
            booked[(aliases or {}).get(gpu, gpu)] += int(size)
        assert max(booked.values()) <= WHOLE, lines
    assert lines
    assert not any(booked.values())


def test_racing_jobs_with_killed_supervisors_and_changing_priorities(nvml, tmp_path):
    nvml.idle(3)
    ledger, gate, chance = tmp_path / "ledger", tmp_path / "gate", random.Random(7)
    work = f"until [ -e {gate} ]; do sleep 0.05; done; sleep 0.3"
    needs = [(1, WHOLE), (1, 30), (1, 30), (2, WHOLE), (1, 45), (2, 20), (3, WHOLE)] * 2
    with contextlib.ExitStack() as stack:
        starting = []
        for count, size in needs:
            flags = ["--gpus", str(count), *(["--gpu-memory", f"{size}G"] * (size != WHOLE))]
            command = [*TUIWATCH, "run", "--detach", *flags, "--", *booking(ledger, size, work)]
            starting.append(stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE)))
        runs = [process.communicate()[0].decode().strip() for process in starting]
    waiters = [waiter.run for waiter in read_queue()[0]]
    victims = [*(run for run in runs if RunFolder.of(run).has_relay()), waiters[-1], waiters[4]]
    for run in victims:
        kill(supervisor_of(run))
    gate.touch()

    def has_drained():
        if (waiters := read_queue()[0]) and chance.random() < 0.2:
            run = chance.choice(waiters).run
            set_priority(RunFolder.of(run), chance.randint(-2, 2))
            with contextlib.suppress(TuiwatchError):  # It may have started meanwhile.
                move(run, run, chance.choice([-1, 1]))
        return not any(RunFolder.of(run).is_live() for run in runs)

    wait_for(has_drained, timeout_s=90)
    assert_never_overbooked(ledger)
    assert {journal(run).exit_code for run in runs if run not in victims} == {0}


GRABBER = """
    import os, sys
    from tuiwatch.core.events import Device
    from tuiwatch.devices import lease_files
    from tuiwatch.devices.sharing import Holder

    ledger, size = open(sys.argv[1], "ab", buffering=0), int(sys.argv[2])
    gpu = Device(kind="gpu", index=0, id="GPU-0", memory_total_bytes=79)
    taken = 0
    while taken < 40:
        claim = Holder(os.urandom(6).hex(), "job", None if size == 79 else size)
        if locks := lease_files.take(gpu, claim):
            taken += 1
            ledger.write(b"0 %d\\n" % size)
            os.sched_yield()
            ledger.write(b"0 %d\\n" % -size)
            for lock in locks: lock.release()
"""


def test_the_locks_alone_prevent_overbooking_when_nobody_queues(script, tmp_path):
    ledger, grabber = tmp_path / "ledger", script(GRABBER)
    sizes = WHOLE, WHOLE, 50, 40, 30, 30
    processes = [subprocess.Popen([*grabber, ledger, str(size)]) for size in sizes]
    assert [process.wait() for process in processes] == [0] * len(sizes)
    assert_never_overbooked(ledger)


def test_a_stream_of_small_jobs_does_not_starve_a_large_one(nvml):
    nvml.idle(2)
    running = [submit("small", "--gpu-memory", "60G"), submit("small", "--gpus", 1)]
    large = submit("large", "--gpus", 2, command=["true"])
    later = []
    for run in running:
        later += [submit("later", *flags) for flags in (["--gpu-memory", "1G"], ["--gpus", 1])]
        tuiwatch("stop", run)
    started_at = finished(large).started_at
    assert [pinned(run) for run in later[:2]] == [["0"], ["1"]]
    assert all((journal(run).started_at or started_at) >= started_at for run in later)


@pytest.fixture(params=OLDER)
def older(request, tmp_path):
    """Queues a job for one GPU with an older version."""
    env = os.environ | {"PYTHONPATH": str(source_at(OLDER[request.param], tmp_path / "older"))}

    def submit_with_it(command):
        words = [sys.executable, "-P", "-m", "tuiwatch", "run", "--detach", "--gpus", "1", "--"]
        return subprocess.check_output([*words, *command], env=env, text=True).strip()

    return submit_with_it


def test_versions_share_one_queue_without_a_deadlock(nvml, older, tmp_path):
    nvml.idle(1)
    ledger, gates = tmp_path / "ledger", [tmp_path / "one", tmp_path / "two"]
    waits = [f"until [ -e {gate} ]; do sleep 0.05; done" for gate in gates]
    holder = older(booking(ledger, WHOLE, waits[0]))
    sharer = submit("sharer", "--gpu-memory", "1G", command=booking(ledger, 1, waits[1]))
    assert journal(sharer).status == "queued"
    gates[0].touch()
    wait_for(lambda: journal(sharer).status == "running")
    first_old = older(booking(ledger, WHOLE))
    assert journal(first_old).status == "queued"
    # An old waiter gives way to the lowest, which must not in turn give way to it.
    lowest = submit("lowest", "--gpus", 1, "--priority", -5, command=booking(ledger, WHOLE))
    second_old = older(booking(ledger, WHOLE))
    low = submit("low", "--gpu-memory", "1G", "--priority", -1, command=booking(ledger, 1))
    urgent = submit("urgent", "--gpus", 1, "--priority", 5, command=booking(ledger, WHOLE))
    come_to_stand(urgent)
    refused = tuiwatch("edit", second_old, "--priority", 9)
    assert (refused.returncode, "older tuiwatch" in refused.stderr) == (2, True)
    gates[1].touch()
    runs = holder, sharer, first_old, lowest, second_old, low, urgent
    assert {finished(run).exit_code for run in runs} == {0}
    assert_never_overbooked(ledger, {nvml.uuid(0): "0"})
