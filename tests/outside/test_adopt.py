"""Jobs that tuiwatch did not start, from the command line and the overview."""

import os
import subprocess

import psutil
import pytest
from msgspec.structs import replace

from tests.support import (
    detach,
    finished,
    is_running,
    journal,
    kill,
    status,
    supervisor_of,
    tuiwatch,
    wait_for,
)
from tests.terminal import Terminal
from tuiwatch.core.runs import RunFolder
from tuiwatch.devices.outside.process import OutsideJob


def adopt(*arguments):
    done = tuiwatch("adopt", *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def refusal(*arguments):
    done = tuiwatch(*arguments)
    assert done.returncode
    [line] = done.stderr.splitlines()
    return line


def test_a_job_in_tmux_is_found_and_its_id_is_accepted_back(nvml, tmux, job):
    job.write("steps(1, 3); reach('a')")
    tmux.open()
    tmux.type(job.command)
    nvml.set(f"gpus 2; proc 1 {job.reached('a')}")
    tmux.shows("step 3")
    [run] = status()["runs"]
    assert (run["name"], run["step"], run["devices"]) == ("train", 3, [nvml.uuid(1)])
    assert tuiwatch("output", run["id"]).stdout.splitlines()[0] == "step 1 loss 1.000000"
    assert len(tuiwatch("export", run["id"]).stdout.splitlines()) == 4
    assert "tuiwatch adopt" in refusal("stop", run["id"])
    with Terminal("open", run["id"], "--log", size=(120, 24)) as terminal:
        terminal.shows("job running")
        job.go("a")
        terminal.shows("job exited (exit code unknown)")
        assert terminal.exit_code() == 0
    assert "is not running" in refusal("export", run["id"])


def test_a_job_whose_output_cannot_be_read_is_listed_and_says_why(nvml, job):
    job.start("steps(1, 3); reach('a')", "")
    nvml.set(f"gpus 2; proc 1 {job.pid}")
    [run] = status()["runs"]
    [notice] = run["notices"]
    assert "goes to /dev/null" in notice
    assert "> train.log 2>&1" in notice
    assert notice in refusal("output", run["id"])


def test_a_crash_in_tmux_raises_an_alert_and_notifies_without_an_exit_code(tmux, job, home):
    job.write("steps(1, 3); reach('a'); steps(4, 5); raise KeyError('obs')")
    tmux.open()
    tmux.type("echo hunter$((1+1))")
    tmux.type(job.command)
    told = job.folder / "told"
    notify = f'echo "$TUIWATCH_ALERT|$TUIWATCH_EXIT_CODE|$TUIWATCH_MESSAGE" >> {told}'
    run = adopt(job.reached("a"), "--name", "night", "--notify", notify)
    job.go("a")
    finished(run)
    [seen] = status()["runs"]
    assert (seen["name"], seen["status"], seen["exit_code"]) == ("night", "exited", None)
    assert (seen["metrics"]["loss"]["count"], seen["last_lines"][-1]) == (5, "KeyError: 'obs'")
    assert sorted(told.read_text().splitlines()) == [
        "crashed||KeyError: 'obs'. Its output has the rest.",
        "||job crashed (exit code unknown)",
    ]
    assert "failed: KeyError" in tuiwatch("status", "--all").stdout
    assert tuiwatch("wait", "night").returncode == 1
    assert not any(b"hunter" in path.read_bytes() for path in home.rglob("*") if path.is_file())


def test_an_adopted_job_gets_no_signal_and_ends_without_a_verdict(job):
    job.start("""
        import signal
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        steps(1, 3); reach("a"); print("signals:", len(signal.sigpending()))
    """)
    found = OutsideJob.of(psutil.Process(job.pid)).id
    run = adopt(job.pid)
    assert "adopted already" in refusal("adopt", job.pid)
    assert journal(run).eta_s is None
    job.go("a")
    done = tuiwatch("wait", run)
    assert (done.returncode, done.stderr) == (0, "train: job exited (exit code unknown)\n")
    assert tuiwatch("output", found).stdout.endswith("signals: 0\n")
    assert tuiwatch("status", "--all").stdout.split()[-1] == "ended"
    again = finished(detach("rerun", run, "--continue"))
    assert (again.attempts, again.exit_code) == (2, 0)


def test_a_killed_supervisor_is_revived_and_doubles_nothing(tmux, job):
    job.write("steps(1, 3); reach('a'); steps(4, 6); reach('b'); steps(7, 8); 1 / 0")
    tmux.open()
    tmux.type(job.command)
    run = adopt(job.reached("a"))
    kill(supervisor_of(run))
    job.go("a")
    tmux.shows("step 6")
    assert len(tuiwatch("output", run).stdout.splitlines()) == 6
    [seen] = status()["runs"]
    assert (seen["status"], seen["step"]) == ("running", 6)
    kill(supervisor_of(run))
    job.finish("b")
    tmux.shows("ZeroDivisionError")
    [seen] = status()["runs"]
    assert (seen["status"], [alert["kind"] for alert in seen["alerts"]]) == ("exited", ["crashed"])
    assert list(finished(run).series["loss"].steps) == list(range(1, 9))


def test_a_rank_stands_for_its_launcher_and_stop_ends_them_all(nvml, job):
    rank = job.start("""
        import subprocess
        if "LOCAL_RANK" in os.environ: steps(1, 3); reach("a")
        subprocess.run([sys.executable, "-u", "train.py"], env=os.environ | {"LOCAL_RANK": "0"})
    """)
    launcher = psutil.Process(rank).ppid()
    nvml.set(f"gpus 2; proc 1 {rank}")
    run = adopt(rank)
    assert [(seen["id"], seen["devices"]) for seen in status()["runs"]] == [(run, [nvml.uuid(1)])]
    assert journal(run).job.pid == launcher
    assert tuiwatch("stop", run).returncode == 0
    assert not any(map(is_running, [rank, launcher]))
    assert (finished(run).status, journal(run).exit_code) == ("cancelled", None)


@pytest.mark.parametrize("is_rank", [False, True])
def test_a_scripts_child_with_its_own_log_is_a_job_unless_it_is_a_rank(nvml, job, is_rank):
    child = job.start(f"""
        import subprocess
        if sys.argv[1:]: steps(1, 3); reach("a")
        steps(1, 7)
        environment = os.environ | ({{"LOCAL_RANK": "0"}} if {is_rank} else {{}})
        command = [sys.executable, "train.py", "child"]
        log = open("child.log", "w")
        subprocess.run(command, stdout=log, stderr=log, env=environment)
    """)
    nvml.set(f"gpus 1; proc 0 {child}")
    [found] = status()["runs"]
    root = psutil.Process(child).ppid() if is_rank else child
    assert (found["id"].split("-")[1], found["step"]) == (str(root), 7 if is_rank else 3)


def test_removing_the_run_leaves_the_job_running_and_notifies_nobody(job):
    job.start("steps(1, 3); reach('a')")
    run = adopt(job.pid, "--notify", f"touch {job.folder}/told")
    supervisor = supervisor_of(run)
    assert "--force" in refusal("rm", run)
    assert tuiwatch("rm", "--force", run).returncode == 0
    wait_for(lambda: not is_running(supervisor.pid))
    assert is_running(job.pid)
    assert not (job.folder / "told").exists()
    assert adopt(job.pid) != run


def test_a_reused_pid_is_not_the_job():
    job = OutsideJob.of(psutil.Process())
    assert job.is_alive()
    assert not replace(job, birth=f"{job.birth}0").members()


def test_what_cannot_be_adopted_is_refused_in_one_line(tmux, script, gate):
    tmux.open()
    run = detach("run", "--", *script(f"import os; print(os.getpid())\n{gate.wait}"))
    ours = int(wait_for(RunFolder.of(run).output.read_text))
    assert f"tuiwatch open {run}" in refusal("adopt", ours)
    assert "is a shell" in refusal("adopt", tmux("display", "-p", "#{pane_pid}").strip())
    assert "is not a PID" in refusal("adopt", "train")
    assert "There is no process" in refusal("adopt", 9_999_999_999)
    assert "ssh box tuiwatch adopt 1" in refusal("adopt", 1, "--ssh", "box")
    assert os.listdir(RunFolder.of(run).path.parent) == [run]


@pytest.mark.skipif(os.getuid() != 0, reason="only root can start another user's process")
def test_another_users_process_is_refused():
    as_nobody = ["setpriv", "--reuid", "nobody", "cat"]
    with subprocess.Popen(as_nobody, stdin=subprocess.PIPE, cwd="/") as process:
        wait_for(lambda: psutil.Process(process.pid).name() == "cat")
        assert "belongs to nobody" in refusal("adopt", process.pid)


def test_a_key_adopts_the_job_and_it_is_listed_once(nvml, job):
    job.start("steps(1, 3); reach('a'); raise KeyError('obs')")
    nvml.set(f"gpus 2; proc 1 {job.pid}")
    with Terminal(size=(120, 30)) as terminal:
        terminal.shows("loss 0.3333")
        terminal.press("A")
        terminal.shows("Adopted train")
        wait_for(lambda: terminal.text.count(" training") == 1 and "@" not in terminal.text)
        job.go("a")
        terminal.shows("failed: KeyError")
    [run] = status()["runs"]
    assert not run["id"].startswith("pid-")
