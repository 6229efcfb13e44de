"""`run --gpu-memory`: jobs that share a GPU while their sizes fit."""

import os

import pytest

from tests.queue.queueing import SLEEPS, comes_to_wait, pinned, submit, waiting_for
from tests.support import TUIWATCH, detach, journal, kill, status, supervisor_of, tuiwatch, wait_for
from tuiwatch.core.runs import run_ids
from tuiwatch.core.units import format_gpu_memory, parse_gpu_memory
from tuiwatch.jobs.stored import find_run


def share(name, size, *flags, **options):
    return submit(name, "--gpu-memory", size, *flags, **options)


def test_jobs_share_a_gpu_while_their_sizes_fit(nvml):
    nvml.idle(2, "gpu * mem_total=81920")
    whole, first = submit("whole", "--gpus", 1), share("a", "50G")
    nvml.add(f"proc 1 {os.getpid()} mem=20000; gpu 1 util=90")
    kill(supervisor_of(first))
    second, third = share("b", "20GB"), share("c", "20GiB")
    assert [pinned(run) for run in (whole, first, second)] == [["0"], ["1"], ["1"]]
    assert waiting_for(third) == (
        "needs 20G of 1 GPU; GPU 0 is held by whole; GPU 1 is shared by a, b (10G left)"
    )
    devices = [(device["free"], device["shared_bytes"]) for device in status()["devices"]]
    assert devices == [(False, None), (False, 70 * 2**30)]
    assert "a, b (70G booked)" in tuiwatch("status").stdout
    tuiwatch("stop", first)
    assert pinned(third) == ["1"]
    assert pinned(detach("rerun", third)) == ["1"]


def test_shares_are_packed_and_small_jobs_do_not_starve_a_whole_one(nvml):
    nvml.idle(2)
    whole, first = submit("whole", "--gpus", 1), share("a", "1G")
    tuiwatch("stop", whole)
    second = share("b", "1G")
    assert [pinned(first), pinned(second)] == [["1"], ["1"]]
    large, late = submit("large", "--gpus", 2), share("late", "1G")
    assert waiting_for(large) == "needs 2 GPUs; GPU 1 is shared by a, b"
    assert "GPUs 0,1 are kept for large" in waiting_for(late)
    tuiwatch("stop", first, second)
    assert pinned(large) == ["0", "1"]
    comes_to_wait(late, "GPUs 0,1 are held by large")


def test_a_share_waits_for_memory_that_is_really_in_use(nvml):
    nvml.idle(1, f"proc 0 {os.getpid()} mem=500")
    first = share("a", "1G")
    assert "GPU 0 is used by process" in waiting_for(first)
    nvml.idle(1)
    pinned(first)
    nvml.idle(1, f"proc 0 {os.getpid()} mem=80000")
    second = share("b", "10G")
    assert "more is in use than was booked" in waiting_for(second)
    nvml.idle(1)
    assert pinned(second) == ["0"]


def test_a_large_share_keeps_only_the_gpus_that_could_hold_it(nvml):
    nvml.idle(2, "gpu 0 mem_total=8192")
    assert pinned(share("a", "60G")) == ["1"]
    assert "GPU 0 is too small" in waiting_for(share("b", "60G"))
    assert pinned(submit("whole", "--gpus", 1)) == ["0"]


@pytest.mark.parametrize("outer", [("--gpus", 1), ("--gpu-memory", "70G")])
def test_inner_jobs_share_what_their_outer_job_holds(nvml, script, outer):
    nvml.idle(1)
    starts_three = script(f"""
        import subprocess, time
        for name in "inner-a", "inner-b", "inner-c":
            flags = ["--detach", "--name", name, "--gpu-memory", "30G"]
            subprocess.run([*{TUIWATCH}, "run", *flags, "--", *{SLEEPS}], check=True)
        time.sleep(600)
    """)
    submit("outer", *outer, command=starts_three)
    last = wait_for(lambda: find_run("inner-c")).id
    comes_to_wait(last, "GPU 0 is shared by inner-a, inner-b")
    stranger = journal(share("stranger", "5G"))
    assert stranger.status == ("running" if "--gpu-memory" in outer else "queued")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--gpu-memory 80G", "none can hold that: the GPUs that it can use have 8G, 79.64G"),
        ("--gpu-memory 9G --gpus 2", "needs 9G of each of 2 GPUs, but only 1 can hold that"),
        ("--gpu-memory 10", "'10' is not a size"),
        ("--gpus 1 --priority high", "'high' is not a whole number"),
        (f"--gpus 1 --priority {2**64}", "is not a whole number from"),
        ("--priority 1", "the job asks for none"),
        ("--after nothing", "There is no run 'nothing'"),
        ("--ssh box --after box/prep", "ssh box tuiwatch run --detach --after prep"),
        ("--ssh box --gpu-memory 1GB --priority 2", "run --detach --gpu-memory 1G --priority 2 --"),
    ],
)
def test_what_cannot_work_is_refused_at_once(nvml, flags, message):
    nvml.idle(2, "gpu 0 mem_total=8192")
    done = tuiwatch("run", *flags.split(), "--", "true")
    assert (done.returncode, message in done.stderr, run_ids()) == (2, True, []), done.stderr


def test_sizes_are_read_as_users_write_them():
    assert {parse_gpu_memory(text) for text in ("10G", "10gb", "10 GiB", "10240M")} == {10 * 2**30}
    for text in "512M", "1.1G", "10G", "79.64G", "100G":
        assert format_gpu_memory(parse_gpu_memory(text)) == text
    for text in "", "G", "0G", "-1G", "1K", "1e9", "nanG", "10GG", "9" * 400 + "G":
        with pytest.raises(ValueError, match="is not a size"):
            parse_gpu_memory(text)
