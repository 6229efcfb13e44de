import os
import subprocess

from tests.support import detach, finished, journal, kill, supervisor_of, tuiwatch, wait_for
from tuiwatch.core.runs import RunFolder


def queue(count, gate_script, **options):
    return detach("run", "--gpus", count, "--", *gate_script, **options)


def pinned(run):
    output = RunFolder.of(run).output
    return wait_for(lambda: output.exists() and output.read_text()).strip().split(",")


def holder(script, gate=None):
    waits = gate.wait if gate else "__import__('time').sleep(600)"
    return script(
        f"import os; print(os.environ['CUDA_VISIBLE_DEVICES'])\n{waits}", f"{id(gate)}.py"
    )


def test_jobs_wait_their_turn_and_are_pinned_by_uuid(nvml, script, gate):
    nvml.set("gpus 2")
    first = queue(1, holder(script, gate))
    large, small = queue(2, holder(script)), queue(1, holder(script))
    assert pinned(first) == [nvml.uuid(0)]
    # A GPU is free, but the job that came earlier is waiting for it.
    assert [journal(run).job.detail for run in (large, small)] == [
        "waiting for 2 GPUs",
        "waiting for 1 GPU",
    ]
    gate.open()
    assert pinned(large) == [nvml.uuid(0), nvml.uuid(1)]
    assert tuiwatch("stop", small).returncode == 0
    assert (finished(small).status, RunFolder.of(small).output.exists()) == ("cancelled", False)


def test_a_lease_outlives_the_supervisor_and_never_the_job(nvml, script, gate):
    nvml.set("gpus 1")
    first = queue(1, holder(script, gate))
    kill(supervisor_of(first))
    dead, second = queue(1, holder(script)), queue(1, holder(script))
    assert journal(second).status == "queued"
    kill(supervisor_of(dead))
    gate.open()
    assert pinned(second) == [nvml.uuid(0)]


def test_other_peoples_work_and_an_inherited_choice_are_respected(nvml, script):
    with subprocess.Popen(["sleep", "600"]) as other:
        nvml.set(f"gpus 4; proc 3 {other.pid}; proc 1 {os.getpid()} type=G")
        narrowed = {"env": os.environ | {"CUDA_VISIBLE_DEVICES": "3,1"}}
        assert pinned(queue(1, holder(script), **narrowed)) == [nvml.uuid(1)]
        waiting = queue(1, holder(script), **narrowed)
        assert journal(waiting).status == "queued"
        other.kill()
    assert pinned(waiting) == [nvml.uuid(3)]
    done = tuiwatch("run", "--gpus", "3", "--", "true", **narrowed)
    assert (done.returncode, "needs 3 GPUs, but this machine has 2" in done.stderr) == (2, True)
