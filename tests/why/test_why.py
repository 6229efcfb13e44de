"""`tuiwatch why` on each kind of run, and what it says when it cannot have stacks."""

import os
import subprocess
import sys
import time

import anyio
import pytest

from tests.support import detach, finished, journal, status, tuiwatch, wait_for, write_settings
from tests.why.conftest import line_of, started, why
from tuiwatch.core.observation import Subject
from tuiwatch.jobs.observing import observe, stacks
from tuiwatch.state.diagnosis import diagnose


def is_stuck_there(found, job):
    return (found["verdict"], found["where"]) == ("blocked", line_of("stuck", job[-1]))


def test_the_answer_comes_first_and_no_variable_is_read(stuck_job):
    done = tuiwatch("why", started("sh", "-c", '"$@"; true', "sh", *stuck_job), "--seconds", "4s")
    first, *rest = done.stdout.splitlines()
    assert first == f"The job is stuck waiting at {line_of('stuck', stuck_job[-1])}."
    assert {"Evidence", "What to try"} <= set(rest)
    assert "threading.Event().wait()" in done.stdout
    assert "correcthorse" not in done.stdout


def test_the_job_is_neither_signalled_nor_paused(script, gate):
    run = started(
        *script(f"""
        import signal, sys
        for number in signal.valid_signals() - {{signal.SIGKILL, signal.SIGSTOP}}:
            signal.signal(number, lambda number, frame: sys.exit(f"signal {{number}}"))
        print("step 3 loss 1", flush=True)
        while not {gate.is_open}:
            assert "TracerPid:\\t0" in open("/proc/self/status").read()
    """)
    )
    assert why(run, "--seconds", 2)["shares"]
    gate.open()
    assert finished(run).exit_code == 0


def test_a_line_is_not_quoted_from_a_file_that_was_edited_since(stuck_job):
    run = started(*stuck_job)
    os.utime(stuck_job[-1], (time.time() + 5,) * 2)
    assert "Event()" not in "".join(why(run, "--seconds", 1)["evidence"])


def test_a_job_that_trains_in_a_thread_is_followed_there(script):
    job = script("""
        import threading, time
        def train():
            for step in range(1, 6):
                print(f"step {step} loss {1 / step}", flush=True)
            time.sleep(999)  # stuck
        (thread := threading.Thread(target=train)).start()
        thread.join()
    """)
    assert is_stuck_there(why(started(*job)), job)


def test_it_works_for_a_script_that_only_logs(script):
    job = script("""
        import ctypes, threading, tuiwatch
        ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_ulong(-1), 0, 0, 0)
        tuiwatch.log({"loss": 1.0}, step=1)
        threading.Event().wait()  # stuck
    """)
    subprocess.Popen(job)
    wait_for(lambda: any(run["step"] for run in status()["runs"]))
    assert is_stuck_there(why("job"), job)


def test_it_works_for_an_adopted_job(stuck_job, tmp_path):
    # Under Yama, a job that tuiwatch did not start has to allow it by itself.
    allow = "import ctypes; ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_ulong(-1), 0, 0, 0)"
    command = f"{allow}; import runpy; runpy.run_path({stuck_job[-1]!r})"
    with (tmp_path / "out.log").open("w") as log:
        process = subprocess.Popen([sys.executable, "-c", command], stdout=log, stderr=log)
    wait_for(lambda: "step 5" in (tmp_path / "out.log").read_text())
    assert tuiwatch("adopt", process.pid, "--name", "found").returncode == 0
    assert is_stuck_there(why("found"), stuck_job)
    process.kill()
    process.wait()


@pytest.mark.parametrize("kind", ["command", "function"])
def test_it_works_for_a_trial_and_not_for_its_sweep(stuck_job, tmp_path, kind):
    (tmp_path / "trials.py").write_text("import runpy\ndef train(x): runpy.run_path('job.py')")
    what = {"command": f"command = {[*stuck_job, '{x}']}", "function": 'function = "trials:train"'}
    (tmp_path / "search.toml").write_text(
        f'{what[kind]}\nmetric = "loss"\ntrials = 1\n[parameters]\nx = [1, 2]'
    )
    detach("sweep", "search.toml", cwd=tmp_path)
    wait_for(lambda: any(run["step"] == 5 for run in status()["runs"]))
    assert is_stuck_there(why("search/0"), stuck_job)
    assert "Ask about one of its trials" in tuiwatch("why", "search").stderr


def test_it_works_on_a_host_that_has_tuiwatch(box, stuck_job):
    sent = detach("run", *box.flags, "--", *stuck_job)
    wait_for(lambda: journal(sent).step == 5)
    assert "tuiwatch was not found on box" in tuiwatch("why", sent).stderr
    box.install()
    detach("run", "--name", "theirs", "--", *stuck_job, **box.there)
    wait_for(lambda: status("box/theirs", *box.flags)["runs"][0]["step"] == 5)
    assert is_stuck_there(why("box/theirs", *box.flags), stuck_job)
    assert is_stuck_there(why(sent), stuck_job)


def test_without_py_spy_it_gives_the_kernels_facts_and_the_command(stuck_job, monkeypatch):
    run = started(*stuck_job)
    monkeypatch.setattr(stacks, "find_py_spy", lambda: None)
    observation = anyio.run(observe, Subject(run=run, pid=journal(run).job.pid, seconds=3))
    found, [process] = diagnose(observation, journal(run), time.time()), observation.processes
    assert (found.verdict, found.where, found.shares) == ("blocked", None, {})
    assert f"(PID {process.pid}): sleeping" in found.evidence[-1]
    assert "install" in found.advice[0]
    assert found.advice[1].endswith(f"py-spy dump --nonblocking --pid {process.pid}")


def test_a_job_that_is_not_python_gets_the_kernels_facts():
    found = why(started("sh", "-c", "echo step 3 loss 1; sleep 999; true"), "--seconds", 3)
    assert found["verdict"] == "blocked"
    assert "reads only Python" in found["advice"][0]


def test_what_cannot_be_sampled_is_refused_with_the_reason(script, tmp_path):
    ended = detach("run", "--name", "short", "--", *script("raise KeyError('obs')"))
    finished(ended)
    for words, code, told in [
        (["short"], 1, "short is not running: job exited with code 1. KeyError"),
        (["nothing"], 2, "There is no run 'nothing'"),
        (["short", "--seconds", "0"], 2, "is not from 1 to 600 seconds"),
    ]:
        done = tuiwatch("why", *words)
        assert (done.returncode, done.stdout) == (code, "")
        assert told in done.stderr


def test_a_stall_is_diagnosed_unasked_and_its_finding_outlasts_the_job(script, gate, tmp_path):
    write_settings('[alerts]\nstalled_after = "2s"')
    job = script(f"""
        import sys, time
        for step in range(1, 6):
            print(f"step {{step}}/100 loss {{1 / step}}", flush=True)
        while not {gate.is_open}:
            print("the server refused; retrying", flush=True)
            time.sleep(0.5)  # stuck
        sys.exit(1)
    """)
    notify = f'[ "$TUIWATCH_ALERT" != stalled ] || echo "$TUIWATCH_MESSAGE" >> {tmp_path}/told'
    run = detach("run", "--notify", notify, "--", *job)
    [alert] = wait_for(lambda: list(journal(run).alerts.values()))
    where = line_of("stuck", job[-1])
    assert f"The job is stuck waiting at {where}." in alert.message
    assert f"stalled: stuck at {where}" in tuiwatch("status").stdout
    assert status(run)["runs"][0]["eta_s"] is None
    gate.open()
    finished(run)
    assert (tmp_path / "told").read_text() == f"{alert.message}\n"
    assert any(alert.message in notice for notice in status(run)["runs"][0]["notices"])
