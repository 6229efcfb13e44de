"""A `run --ssh` job, when a folder, a disk, a process or the link fails under it."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import anyio
import psutil
import pytest

from tests.support import (
    TUIWATCH,
    detach,
    finished,
    is_running,
    journal,
    kill,
    status,
    supervisor_of,
    tuiwatch,
    until,
    wait_for,
)
from tuiwatch import Bus
from tuiwatch.core.events import RunStarted
from tuiwatch.core.runs import RunFolder
from tuiwatch.jobs.command import Command
from tuiwatch.jobs.orphan import find_orphan
from tuiwatch.jobs.relay import read_record
from tuiwatch.remote import job as remote_job
from tuiwatch.remote.ssh import Ssh

SURVIVES_TERM = """
    import pathlib, signal, time
    signal.signal(signal.SIGTERM, lambda *_: pathlib.Path("saved").touch())
    print("step 1 loss 2")
    time.sleep(600)
"""


@pytest.fixture
def small_disk():
    """Mounts a file system of 1 MB. Gives the file that `fill` fills it with."""
    mounted = []

    def mount(folder):
        folder.mkdir(exist_ok=True)
        command = ["mount", "-t", "tmpfs", "-o", "size=1m", "none", folder]
        if subprocess.run(command, capture_output=True).returncode:
            pytest.skip("needs to mount a small file system")
        mounted.append(folder)
        return folder / "filler"

    yield mount
    for folder in mounted:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(filler):
    with pytest.raises(OSError, match="No space"):
        filler.write_bytes(bytes(2 << 20))


def start(box, job):
    run = detach("run", *box.flags, "--", *job)
    wait_for(lambda: journal(run).step == 1)
    return run, read_record(RunFolder.of(run))


def take_down(box, run):
    box.wire.is_down = True
    box.wire.cut()
    wait_for(lambda: journal(run).cut_off)


def told(run):
    return " ".join(notice.message for notice in journal(run).notices.values())


@pytest.mark.parametrize("ends", ["while away", "after coming back"])
def test_a_deleted_remote_folder_loses_no_output_and_no_exit_code(box, script, gate, ends):
    job = script(f"""
        import tuiwatch
        tuiwatch.log({{"acc": 1}})
        print("step 1 loss 2")
        {gate.wait}
        tuiwatch.log({{"acc": 2}})
        print("step 2 loss 1")
        raise SystemExit(7)
    """)
    run, record = start(box, job)
    if ends == "while away":
        shutil.rmtree(box.runs / "jobs" / run)
        take_down(box, run)
        gate.open()
        wait_for(lambda: not is_running(record.relay_pid))
        box.wire.is_down = False
    else:
        kill(supervisor_of(run))
        wait_for(lambda: not job_agents(box))
        shutil.rmtree(box.runs / "jobs" / run)
        assert status(run)["runs"][0]["status"] == "running"
        wait_for(lambda: "was deleted" in told(run))
        gate.open()
    ended = finished(run)
    assert (ended.exit_code, list(ended.series["loss"].values)) == (7, [2, 1])
    assert list(ended.series["acc"].values) == [1, 2]
    wait_for(lambda: not job_agents(box))


def job_agents(box):
    return [
        process
        for process in psutil.process_iter(["cmdline", "environ"])
        if "tuiwatch-job-agent" in " ".join(process.info["cmdline"] or ())
        and (process.info["environ"] or {}).get("TUIWATCH_HOME") == str(box.runs)
    ]


@pytest.mark.parametrize("fault", ["folder deleted", "relay killed", "both", "disk full"])
def test_stop_gives_a_remote_job_its_grace_and_ends_it(box, script, small_disk, fault):
    filler = small_disk(box.runs) if fault == "disk full" else None
    run, record = start(box, script(SURVIVES_TERM))
    folder = box.runs / "jobs" / run
    if fault == "both":  # Nothing on the host tells of the job when the link is back.
        kill(supervisor_of(run))
        wait_for(lambda: not job_agents(box))
    if fault in ("folder deleted", "both"):
        shutil.rmtree(folder)
    if fault in ("relay killed", "both"):
        kill(psutil.Process(record.relay_pid))
    if filler:
        os.truncate(folder / "control.jsonl", 0)  # As version 0.1.0 left it, with no room claimed.
        fill(filler)
    else:
        assert status(run)["runs"][0]["status"] == "running"
        wait_for(lambda: "goes on" in told(run) or "was deleted" in told(run))
    assert (journal(run).status, is_running(record.pid)) == ("running", True)
    assert "is stopped" in tuiwatch("stop", run, "--grace", "1s").stderr
    assert (is_running(record.pid), (box.home / "saved").exists()) == (False, True)
    has_relay = fault in ("folder deleted", "disk full")
    assert (finished(run).status, journal(run).exit_code) == (
        "cancelled",
        137 if has_relay else None,
    )


def test_a_remote_jobs_pid_is_never_taken_for_a_process_here(box, script):
    run, record = start(box, script(SURVIVES_TERM))
    kill(supervisor_of(run))
    kill(psutil.Process(record.relay_pid))
    RunFolder.of(run).remote_marker.unlink()
    assert (is_running(record.pid), find_orphan(RunFolder.of(run))) == (True, None)


def test_what_the_hosts_full_disk_refused_is_told_here(box, script, gate, small_disk):
    filler = small_disk(box.runs)
    job = script(f"""
        import tuiwatch
        print("step 1 loss 2")
        {gate.wait}
        for step in range(500):
            print("x" * 100)
            tuiwatch.log({{"acc": step}})
    """)
    run, _ = start(box, job)
    fill(filler)
    gate.open()
    assert finished(run).exit_code == 0
    assert "bytes of the job's output, which are lost" in told(run)
    assert "500 logged points could not be saved" in told(run)


def test_a_line_that_the_hosts_full_disk_cut_gives_no_point(box, script, gate, small_disk):
    filler = small_disk(box.runs)
    first, cut = "step 1 loss 2\n", "\nstep 2 loss 123"
    padding = os.sysconf("SC_PAGE_SIZE") - len(first + cut)
    job = script(f"""
        print({first!r}, end="")
        {gate.wait}
        print("x" * {padding} + {cut!r} + "45.678")
    """)
    run, _ = start(box, job)
    fill(filler)
    gate.open()
    assert list(finished(run).series["loss"].values) == [2]
    assert RunFolder.of(run).output.read_text().endswith(cut)


@pytest.mark.parametrize("supervisor", ["alive", "killed"])
def test_stop_says_that_it_is_queued_while_the_host_is_unreachable(box, script, supervisor):
    run, record = start(box, script(SURVIVES_TERM))
    take_down(box, run)
    if supervisor == "killed":
        kill(supervisor_of(run))
    done = tuiwatch("stop", run, "--grace", "1s")
    assert (done.returncode, is_running(record.pid)) == (1, True)
    assert "box cannot be reached" in done.stderr
    assert "The stop is queued, and reaches" in done.stderr
    box.wire.is_down = False
    assert (finished(run).status, is_running(record.pid)) == ("cancelled", False)


def test_stop_does_not_believe_a_dead_supervisor_about_the_link(box, script):
    run, _ = start(box, script(SURVIVES_TERM))
    take_down(box, run)
    kill(supervisor_of(run))
    box.wire.is_down = False
    assert "is stopped" in tuiwatch("stop", run, "--grace", "1s").stderr


def test_stop_explains_its_wait_on_a_silent_link(box, script):
    run, _ = start(box, script(SURVIVES_TERM))
    box.wire.is_silent = True
    command = [*TUIWATCH, "stop", run, "--grace", "1s"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as stop:
        assert stop.stderr.readline() == "The stop is queued. Waiting for box to confirm it.\n"
        box.wire.is_silent = False
        box.wire.cut()
        stop.communicate()
    assert finished(run).status == "cancelled"


def test_a_full_disk_here_loses_nothing_and_stop_still_works(box, script, gate, home, small_disk):
    filler = small_disk(home)
    job = script(f"""
        import time
        print("step 1 loss 1")
        {gate.wait}
        print(*(f"step {{step}} loss {{step}}" for step in range(2, 1001)), sep="\\n")
        time.sleep(600)
    """)
    run, record = start(box, job)
    fill(filler)
    gate.open()
    wait_for(lambda: "cannot be saved here" in tuiwatch("export", run).stderr)
    assert "is stopped" in tuiwatch("stop", run).stderr
    assert (is_running(record.pid), tuiwatch("output", run).returncode) == (False, 1)
    filler.unlink()
    assert list(finished(run).series["loss"].values) == list(range(1, 1001))
    assert tuiwatch("output", run).stdout == (box.runs / "jobs" / run / "output.log").read_text()


def test_run_log_outlasts_the_folder_here_and_a_cut(box, script, home):
    job = script("""
        import signal, sys, time
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(print("last words") or 7))
        print("step 1 loss 2")
        time.sleep(600)
    """)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*TUIWATCH, "run", *box.flags, "--", *job], **pipes) as viewer:
        assert any("step 1" in line for line in viewer.stderr)
        supervisor = supervisor_of(str(home))
        shutil.rmtree(home)
        box.wire.cut()
        assert any("folder was deleted. The job goes on" in line for line in viewer.stderr)
        viewer.send_signal(signal.SIGTERM)
        output, lines = viewer.communicate()
    assert (viewer.returncode, "last words" in output, "lost" in lines) == (7, True, False)
    wait_for(lambda: not is_running(supervisor.pid))
    assert not home.exists()


@pytest.mark.anyio
async def test_with_no_folder_here_and_no_link_the_job_is_left_alone(box, monkeypatch):
    monkeypatch.setattr(remote_job, "ABANDON_S", 0.1)
    folder, lock = RunFolder.create(RunStarted(name="job"))
    work = remote_job.RemoteCommand(
        ssh=Ssh(host="box", config=str(box.config)), command=Command(argv=("sleep", "600"))
    )
    records = []

    async def abandon():
        records.append(await until(lambda: read_record(folder)))
        folder.remove()
        box.wire.is_down = True
        box.wire.cut()

    with lock:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(abandon)
            ending = await work.run(Bus(), folder)
    assert (ending.status, is_running(records[0].pid)) == ("unknown", True)


@pytest.mark.parametrize("command", ["export", "output"])
def test_a_copy_that_may_lack_something_says_so(box, script, command):
    run, _ = start(box, script(SURVIVES_TERM))
    whole = tuiwatch(command, run)
    assert (whole.returncode, "loss" in whole.stdout, whole.stderr) == (0, True, "")
    kill(supervisor_of(run))
    box.wire.is_down = True
    for _ in "revives a supervisor", "finds one":
        done = tuiwatch(command, run)
        assert (done.returncode, done.stdout) == (1, whole.stdout)
        assert "may be cut short, since box cannot be reached" in done.stderr


def test_the_job_agent_agrees_with_a_supervisor_of_the_first_version(tmp_path):
    """That one gives no record, counts the requests, and knows only files and states."""
    courier = Path(remote_job.__file__).parent / "standalone" / "courier.py"
    relay = Path(remote_job.__file__).parent.parent / "jobs" / "standalone" / "relay.py"
    spec = {"command": ["sh", "-c", "echo hi; exec sleep 600"], "size": [24, 80]}
    orders = {"folder": str(tmp_path), "sizes": {}, "relay": relay.read_text(), "spec": spec}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    for delivered, request in enumerate([{"action": "pause"}, {"action": "stop"}]):
        with subprocess.Popen([sys.executable, "-I", courier], **pipes) as process:
            process.stdin.write(json.dumps(orders).encode() + b"\n")
            assert json.loads(process.stdout.readline())["requests"] == delivered
            process.stdin.write(json.dumps(request).encode() + b"\n")
            for message in map(json.loads, process.stdout):
                if "file" in message:
                    assert message["file"] in ("output.log", "marks.txt")
                    process.stdout.read(message["size"])
                elif message["relaying"] == (request["action"] == "pause"):
                    break
            process.stdin.close()
    assert (message["job"]["stopped"], message["job"]["exit_code"]) == (True, 143)
