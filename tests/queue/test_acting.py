"""`--stop-on` and `--retries`, with no dashboard open."""

import shlex
import signal
import subprocess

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
    wait_for,
    write_settings,
)
from tuiwatch.core.runs import RunFolder, run_ids

DIVERGES = """
    import signal, sys, time
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(print("saved")))
    for step in range(1, 81):
        print(f"step {step} loss {1.3 if step < 40 else 1.5 ** (step - 39)}", flush=True)
    time.sleep(999)
"""


@pytest.fixture
def flaky(script, tmp_path):
    """Each start prints its number, two steps and its arguments, and then runs `ending`."""

    def write(ending):
        return script(f"""
            import os, subprocess, sys, time
            with open({str(tmp_path / "starts")!r}, "a") as starts:
                start = starts.tell() + starts.write(".")
            print("start", start, sys.argv[1:], os.environ.get("CUDA_VISIBLE_DEVICES"))
            for step in range(3 * start - 2, 3 * start + 1):
                print(f"step {{step}} loss {{1 / step}}", flush=True)
            {ending}
        """)

    return write


def starts_of(run):
    return [line for line in tuiwatch("output", run).stdout.splitlines() if "start " in line]


def test_a_diverged_job_is_stopped_frees_its_gpu_and_has_not_succeeded(nvml, script):
    nvml.idle(1)
    write_settings('[alerts]\noff = ["diverged"]')
    flags = "--gpus", 1, "--stop-on", "non_finite,diverged", "--retries", 2
    run = detach("run", "--name", "bad", *flags, "--", *script(DIVERGES))
    after = detach("run", "--after", run, "--", "true")
    assert finished(detach("run", "--gpus", 1, "--", "true")).exit_code == 0
    finished(run)
    [record] = status(run)["runs"]
    assert (record["status"], record["exit_code"], record["attempts"]) == ("cancelled", 0, 1)
    assert (record["stopped_by"], record["alerts"][0]["kind"]) == ("diverged", "diverged")
    assert "stopped (diverged): loss diverged at" in tuiwatch("status").stdout
    assert tuiwatch("output", run).stdout.endswith("saved\n")
    waited = tuiwatch("wait", run)
    assert (waited.returncode, waited.stderr) == (
        143,
        "bad: job cancelled (stopped by the alert diverged)\n",
    )
    assert finished(after).job.detail.startswith("bad was stopped by the alert diverged")


def test_a_job_that_ends_before_it_is_stopped_has_not_succeeded_either(script):
    job = script("for step in range(9): print(f'step {step} loss', 1 if step < 5 else 'nan')")
    assert tuiwatch("run", "--log", "--stop-on", "non_finite", "--", *job).returncode == 143
    assert status()["runs"][0]["detail"] == "it ended with the alert non_finite"
    assert tuiwatch("rerun", "job", "--log", "--stop-on", "none").returncode == 0


def test_a_lost_gpu_is_given_up_for_a_retry_and_keeps_no_other_from_small_jobs(nvml, flaky, gate):
    nvml.idle(2)
    job = flaky(f"exec({gate.wait!r}); sys.exit(start == 1)")
    run = detach("run", "--gpus", 1, "--retries", 1, "--", *job)
    large = detach("run", "--gpus", 2, "--", "true")
    nvml.add("fail 0 * GPU_IS_LOST")
    gate.open()
    assert finished(run).exit_code == 0
    assert [line.split()[-1] for line in starts_of(run)] == ["0", nvml.uuid(1)]
    nvml.idle(2)
    assert finished(large).exit_code == 0


def test_an_alert_stops_nothing_unless_asked(script):
    run = detach("run", "--stop-on", "stalled", "--", *script(DIVERGES))
    wait_for(lambda: journal(run).alerts)
    assert (journal(run).status, RunFolder.of(run).control.so_far()) == ("running", [])


def test_a_revived_supervisor_still_stops_the_job_but_says_that_it_cannot_retry(script, gate):
    job = script(f"""
        import time
        print("step 1 loss 1", flush=True)
        {gate.wait}
        print("step 2 loss nan", flush=True)
        time.sleep(999)
    """)
    run = detach("run", "--stop-on", "non_finite", "--retries", 1, "--", *job)
    kill(supervisor_of(run))
    assert "gets no more retries" in status(run)["runs"][0]["notices"][0]
    gate.open()
    assert finished(run).job.stopped_by == "non_finite"


def test_a_job_that_lost_its_retries_is_given_a_command_that_resumes_it(flaky, gate):
    job = flaky(f"{gate.wait}\n            raise SystemExit(start == 1)")
    run = detach("run", "--retries", 1, "--retry-args", "--resume last.pt", "--", *job)
    kill(supervisor_of(run))
    gate.open()
    done = tuiwatch("wait", run)
    [notice] = journal(run).notices.values()
    assert (done.returncode, "its supervisor was killed" in notice.message) == (1, True)
    tuiwatch(*shlex.split(notice.message.rpartition("tuiwatch ")[2]))
    assert "start 2 ['--resume', 'last.pt']" in RunFolder.of(run).output.read_text()


@pytest.mark.parametrize("failures", [0, 1], ids=["it succeeded", "they were used up"])
def test_a_killed_supervisor_is_not_blamed_for_retries_that_were_not_due(flaky, gate, failures):
    job = flaky(f"if start <= {failures}: raise SystemExit(1)\n            {gate.wait}")
    run = detach("run", "--retries", 1, "--", *job)
    wait_for(lambda: (journal(run).attempts, journal(run).status) == (failures + 1, "running"))
    kill(supervisor_of(run))
    if not failures:
        gate.open()
        wait_for(lambda: not RunFolder.of(run).is_live())
    assert "no more retries" not in str(status(run)["runs"][0]["notices"])


def test_retries_get_the_words_and_make_one_run_with_one_output(flaky, tmp_path):
    job = flaky("if start < 3: raise KeyError(f'boom {start}')")
    notify = f'echo "$TUIWATCH_EVENT $TUIWATCH_ALERT" >> {tmp_path}/told'
    done = tuiwatch(
        "run", "--log", "--notify", notify, "--retries", 5, "--retry-args", "--resume", "--", *job
    )
    assert done.returncode == 0, done.stderr
    assert [
        line.rpartition(" ")[0]
        for line in done.stdout.splitlines()
        if "start " in line and "raise" not in line
    ] == [
        "start 1 []",
        "start 2 ['--resume']",
        "start 3 ['--resume']",
    ]
    [record] = status()["runs"]
    assert (record["attempts"], record["metrics"]["loss"]["count"], record["alerts"]) == (3, 9, [])
    assert "Attempt 2 ended (exited with code 1): KeyError: 'boom 2'" in record["notices"]
    told = sorted((tmp_path / "told").read_text().splitlines())
    assert told == ["alert crashed", "alert crashed", "end "]


def test_it_keeps_its_gpu_and_those_who_wait_see_only_the_last_ending(nvml, flaky):
    nvml.idle(1)
    run = detach("run", "--gpus", 1, "--retries", 2, "--", *flaky("sys.exit(start < 3)"))
    other = detach("run", "--gpus", 1, "--", "true")
    after = detach("run", "--after", run, "--", "true")
    assert tuiwatch("wait", run).returncode == 0
    assert [line.split()[-1] for line in starts_of(run)] == ["0"] * 3
    assert finished(other).started_at >= finished(run).ended_at
    assert finished(after).exit_code == 0


def test_the_last_failure_is_the_runs_and_rerun_keeps_the_flags(flaky):
    run = detach("run", "--retries", 1, "--", *flaky("sys.exit(start)"))
    assert (tuiwatch("wait", run).returncode, finished(run).attempts) == (2, 2)
    assert tuiwatch("rerun", run, "--log").returncode == 4
    assert tuiwatch("rerun", run, "--log", "--retries", 0).returncode == 5


def test_a_stall_is_stopped_and_retried_and_its_finding_is_kept(flaky):
    write_settings('[alerts]\nstalled_after = "1s"')
    job = flaky("time.sleep(999 if start == 1 else 0)")
    run = finished(detach("run", "--stop-on", "stalled", "--retries", 1, "--", *job))
    assert (run.exit_code, run.attempts, run.alerts) == (0, 2, {})
    assert "stuck waiting at job.py" in run.notices["finding stalled"].message


def test_a_hang_before_the_first_step_is_stopped_but_loading_and_sleeping_are_not(script, gate):
    write_settings('[alerts]\nstalled_after = "1s"')
    beginnings = {
        "sleeps": gate.wait,
        "reads": "while True: open('/dev/zero', 'rb').read(9999); threading.Event().wait(0.3)",
        "hangs": "threading.Thread(target=beat).start(); threading.Event().wait()",
    }
    start = (
        "import threading, time\n"
        "def beat():\n"  # A launcher's heartbeats go on while its job hangs.
        "    while True: print(file=open('/dev/null', 'w'), flush=True); time.sleep(0.5)\n"
    )
    runs = [
        detach("run", "--stop-on", "stalled", "--", *script(start + line, name))
        for name, line in beginnings.items()
    ]
    hung = finished(runs.pop())
    assert hung.job.stopped_by == "stalled"
    assert "stuck waiting at hangs:4" in hung.alerts["stalled", None].message
    assert [(journal(run).status, journal(run).alerts) for run in runs] == [("running", {})] * 2


@pytest.mark.parametrize("output", ["None", "subprocess.DEVNULL"])
def test_what_a_failed_attempt_left_running_is_ended_first(flaky, tmp_path, output):
    child = f"subprocess.Popen(['sleep', '999'], stdout={output}, stderr={output})"
    leave = f"print({child}.pid, file=open('{tmp_path}/left', 'w'))"
    run = detach("run", "--retries", 1, "--", *flaky(f"if start == 1: {leave}; sys.exit(1)"))
    assert finished(run).exit_code == 0
    assert not is_running(int((tmp_path / "left").read_text()))


def test_a_script_that_is_named_like_the_relay_is_ended_with_the_rest(flaky, script, tmp_path):
    relay = script("import time; time.sleep(999)", "data_relay.py")
    child = f"subprocess.Popen({relay}, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)"
    leave = f"print({child}.pid, file=open('{tmp_path}/left', 'w'))"
    finished(detach("run", "--retries", 1, "--", *flaky(f"if start == 1: {leave}; sys.exit(1)")))
    assert not is_running(int((tmp_path / "left").read_text()))


def test_there_is_no_retry_after_the_users_stop(flaky):
    running = detach("run", "--retries", 3, "--", *flaky("time.sleep(999)"))
    wait_for(lambda: journal(running).step)
    assert tuiwatch("stop", running).returncode == 0
    assert (finished(running).status, len(starts_of(running))) == ("cancelled", 1)


def test_nor_after_a_stop_between_two_attempts(flaky):
    run = detach("run", "--retries", 9, "--", *flaky("raise KeyError('boom')"))
    wait_for(lambda: (state := journal(run)).attempts == 3 and state.status == "queued")
    assert "retry 3 of 9 at " in (table := tuiwatch("status").stdout)
    assert "KeyError: 'boom'" in table
    assert "is stopped" in tuiwatch("stop", run).stderr
    assert (finished(run).status, finished(run).attempts) == ("cancelled", 3)


def test_nor_after_ctrl_c_in_a_later_attempt(flaky):
    job = flaky("time.sleep(999 if start > 1 else 0); sys.exit(1)")
    command = [*TUIWATCH, "run", "--log", "--retries", "3", "--", *job]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as foreground:
        while not foreground.stdout.readline().startswith(b"step 6"):
            pass
        foreground.send_signal(signal.SIGINT)
        assert foreground.wait() == 130
    assert finished(*run_ids()).attempts == 2


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        (["--stop-on", "stalled,diverge"], "there is no alert 'diverge'; did you mean diverged?"),
        (["--stop-on", ""], "choose from non_finite, diverged"),
        (["--retries", "-1"], "--retries"),
        (["--retry-args", "--resume"], "does nothing without --retries"),
        (["--retries", "1", "--retry-args", "'open"], "cannot read the words"),
        (["--retries", "1", "--stdin"], "cannot be retried"),
    ],
)
def test_flags_that_cannot_work_are_refused_at_once(flags, told):
    done = tuiwatch("run", "--detach", *flags, "--", "true")
    assert (done.returncode, run_ids()) == (2, [])
    assert told in done.stderr


def test_after_the_program_they_are_the_jobs_flags():
    words = ["--retries", "2", "--retry-args", "-x", "--priority", "3"]
    assert tuiwatch("run", "--log", "echo", *words).stdout == " ".join(words) + "\n"


def test_a_run_records_its_own_cpu_and_memory_with_shared_pages_once(script, gate):
    run = detach(
        "run",
        "--",
        *script(f"""
        import os, time
        ballast = b"x" * 200_000_000
        is_parent = os.fork() and os.fork()
        while is_parent and not {gate.is_open}: pass
        {gate.wait}
    """),
    )
    wait_for(
        lambda: (usage := journal(run).usage).cpu_s and usage.cpu_s > 1 and usage.memory_bytes > 2e8
    )
    [record] = status(run)["runs"]
    assert 0 < record["cpu_percent"] < 150
    gate.open()
    finished(run)
    [record] = status(run)["runs"]
    assert (record["cpu_percent"], record["memory_bytes"]) == (None, None)
    assert record["cpu_s"] > 1
    assert 2e8 < record["peak_memory_bytes"] < 3e8
