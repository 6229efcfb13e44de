"""A job's life: what it is given, what it survives, and how it ends."""

import json
import os
import signal
import subprocess
import sys

import psutil
import pytest

from tests.remote.fixtures import free_port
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
)
from tests.terminal import Terminal
from tuiwatch.core.runs import RunFolder
from tuiwatch.jobs.relay import read_record
from tuiwatch.jobs.stored import require_run


@pytest.fixture
def halves(script, gate):
    """Prints steps 1 to 5, waits at the gate, and prints far more than a pty holds."""
    return script(f"""
        for step in range(1, 6): print(f"step {{step}}/2000 loss {{step}}.5")
        {gate.wait}
        for step in range(6, 2001): print(f"step {{step}}/2000 loss {{step}}.5")
    """)


def assert_whole(run):
    def is_read(seen):
        return seen["status"] != "running" and "still being read" not in str(seen["notices"])

    [seen] = wait_for(lambda: list(filter(is_read, status(run)["runs"])))
    assert (seen["status"], seen["exit_code"], seen["step"]) == ("exited", 0, 2000)
    assert list(finished(seen["id"]).series["loss"].values) == [
        step + 0.5 for step in range(1, 2001)
    ]


def output_of(run):
    return wait_for(lambda: RunFolder.of(run).output.read_text())


def test_a_job_has_a_sized_pty_its_own_session_and_the_callers_world(script, tmp_path):
    job = script("""
        import json, os, signal, sys
        try: os.close(os.open("/dev/tty", os.O_RDONLY)); controlled = True
        except OSError: controlled = False
        print(json.dumps({
            "tty": os.isatty(1), "size": list(os.get_terminal_size(1)), "controlled": controlled,
            "leader": os.getsid(0) == os.getpid(), "stdin": sys.stdin.read(), "cwd": os.getcwd(),
            "hup": signal.getsignal(signal.SIGHUP) == signal.SIG_DFL, "argv": sys.argv[1:],
            "env": [os.environ.get("MINE"), os.environ.get("OPENBLAS_NUM_THREADS")],
        }))
    """)
    env = {k: v for k, v in os.environ.items() if k != "OPENBLAS_NUM_THREADS"} | {"MINE": "secret!"}
    command = ["nohup", *TUIWATCH, "run", "--", *job, "--log", "--", "a b"]
    done = subprocess.run(command, capture_output=True, cwd=tmp_path, env=env, input=b"typed")
    assert json.loads(done.stdout) == {
        "tty": True,
        "size": [160, 40],
        "controlled": False,
        "leader": True,
        "stdin": "",
        "cwd": str(tmp_path),
        "hup": True,
        "argv": ["--log", "--", "a b"],
        "env": ["secret!", None],
    }
    folder = require_run("job").path
    recorded = [path for path in folder.rglob("*") if path.is_file() and path.name != "output.log"]
    assert not any(b"secret!" in path.read_bytes() for path in recorded)
    assert folder.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("leave", ["q", "ctrl-c", "TERM", "HUP", "closed", "KILL"])
def test_the_job_survives_the_dashboard(halves, gate, leave):
    with Terminal("run", "--", *halves) as terminal:
        terminal.shows("5/2000")
        if leave == "closed":
            terminal.hang_up()
        elif leave.isupper():
            terminal.process.send_signal(signal.Signals[f"SIG{leave}"])
        else:
            terminal.press({"q": "q", "ctrl-c": "\x03"}[leave])
        assert terminal.exit_code() == (-9 if leave == "KILL" else 0)
        if leave not in ("closed", "KILL"):
            assert terminal.is_restored
            assert b"To come back: tuiwatch open job" in terminal.raw
    gate.open()
    assert_whole("job")


def test_a_dashboard_that_hears_no_hang_up_leaves_at_the_end_of_its_input(halves):
    with Terminal("run", "--", *halves, program=["setsid", "-w", *TUIWATCH]) as terminal:
        terminal.shows("5/2000")
        children = psutil.Process(terminal.process.pid).children()
        terminal.hang_up()
        wait_for(lambda: children and not any(is_running(child.pid) for child in children))
    assert journal(require_run("job").id).status == "running"


def test_the_job_survives_its_supervisor_and_nothing_is_read_twice(halves, gate):
    run = detach("run", "--", *halves)
    wait_for(lambda: journal(run).step == 5)
    kill(supervisor_of(run))
    gate.open()
    wait_for(lambda: not RunFolder.of(run).is_live())
    assert_whole(run)


def test_the_job_survives_an_exception_in_a_reader(halves, gate, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "from tuiwatch.readers.console import ConsoleReader\nConsoleReader.feed = lambda *_: 1 / 0"
    )
    gate.open()
    done = tuiwatch("run", "--", *halves, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert (done.returncode, done.stdout.count("\n")) == (0, 2000)
    assert "could not be read for metrics (ZeroDivisionError" in done.stderr


def test_the_job_survives_a_full_disk_and_the_gap_is_told(script, home):
    home.mkdir()
    mount = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        'mount -t tmpfs -o size=200k x "$0" && "$@"',
        home,
    ]
    if subprocess.run([*mount, "true"], capture_output=True).returncode:
        pytest.skip("needs to mount a small file system")
    job = script("""
        import tuiwatch
        for step in range(20_000):
            print(f"step {step} loss 0.5")
            tuiwatch.log({"acc": 0.5})
        raise SystemExit(5)
    """)
    done = subprocess.run([*mount, *TUIWATCH, "run", "--", *job], capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (5, False)
    assert "bytes of the job's output, which are lost" in done.stderr


def test_a_job_that_vanished_is_lost(halves):
    run = detach("run", "--", *halves)
    record = read_record(RunFolder.of(run))
    for process in supervisor_of(run), psutil.Process(record.relay_pid), psutil.Process(record.pid):
        kill(process)
    [seen] = status(run)["runs"]
    assert (seen["status"], seen["exit_code"], seen["alerts"][0]["kind"]) == ("lost", None, "lost")


def test_a_background_child_outlives_its_launcher_and_is_still_copied(gate):
    child = f'{sys.executable} -c "{gate.wait}"; echo late'
    run = detach("run", "--", "sh", "-c", f"({child}) & exit 3")
    assert wait_for(lambda: journal(run).exit_code) == 3
    gate.open()
    assert tuiwatch("output", "-f", run).stdout == "late\n"


def test_stop_asks_first_and_then_kills_every_descendant(script):
    job = script("""
        import os, signal, subprocess, time
        signal.signal(signal.SIGTERM, lambda *_: print("asked"))
        orphan = subprocess.check_output("setsid sleep 600 >/dev/null 2>&1 & echo $!", shell=True)
        print(os.getpid(), int(orphan))
        while True: time.sleep(1)
    """)
    run = detach("run", "--", *job)
    pids = output_of(run).split()
    assert tuiwatch("rm", run).returncode == 1
    assert tuiwatch("stop", run, "--grace", "0.5s").returncode == 0
    assert not any(is_running(int(pid)) for pid in pids)
    assert (journal(run).status, journal(run).alerts, "asked" in output_of(run)) == (
        "cancelled",
        {},
        True,
    )
    assert (tuiwatch("rm", run).returncode, status()["runs"]) == (0, [])


def test_stop_reaches_torchruns_ranks(script):
    job = script("""
        import os, signal, time
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.write(1, b"rank %d\\n" % os.getpid())
        time.sleep(600)
    """)
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    run = detach("run", "--", sys.executable, *torchrun, f"--master-port={free_port()}", job[1])
    wait_for(lambda: output_of(run).count("rank ") == 2)
    pids = [
        int(line.split()[1]) for line in output_of(run).splitlines() if line.startswith("rank ")
    ]
    tuiwatch("stop", run, "--grace", "0.5s")
    assert not any(map(is_running, pids))


@pytest.mark.parametrize(
    ("name", "code"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGUSR1", 138), ("SIGHUP", 0)]
)
def test_log_mode_forwards_signals_and_a_hang_up_only_detaches(name, code):
    command = [*TUIWATCH, "run", "--", "sh", "-c", "echo up; exec sleep 600"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as viewer:
        assert viewer.stdout.readline() == b"up\n"
        viewer.send_signal(signal.Signals[name])
    assert viewer.returncode == code
    status_now = wait_for(lambda: journal(require_run("sh").id).job).status
    assert status_now == ("running" if name == "SIGHUP" else "exited")


def test_inside_a_slurm_job_the_dashboard_asks_and_forwards_term(halves):
    with Terminal("run", "--", *halves, SLURM_JOB_ID="7") as terminal:
        terminal.shows("5/2000")
        terminal.press("q")
        terminal.shows("Leaving may end the Slurm job")
        terminal.press("n")
        terminal.shows("q quit")
        terminal.process.terminate()
        assert terminal.exit_code() == 143


def test_a_failed_job_shows_its_last_lines_and_why_it_could_not_read(script):
    done = tuiwatch("run", "--no-output", "--", *script("print('loading'); input('Sure? ')"))
    assert (done.returncode, done.stdout) == (1, "")
    for text in "> loading", "> EOFError", "stdin is /dev/null", "alert crashed":
        assert text in done.stderr


def test_a_command_that_does_not_exist_gets_one_line():
    done = tuiwatch("run", "--", "no-such-program", "x")
    assert (done.returncode, done.stderr) == (127, "tuiwatch: no-such-program: command not found\n")
    assert status()["runs"] == []


def test_notify_runs_with_no_dashboard_and_takes_details_as_data(script, tmp_path):
    notify = (
        'echo "$TUIWATCH_EVENT|$TUIWATCH_ALERT|$TUIWATCH_RUN|$TUIWATCH_EXIT_CODE" '
        f">>{tmp_path}/told"
    )
    name = "$(touch pwned)"
    run = detach(
        "run",
        "--notify",
        notify,
        "--name",
        name,
        "--",
        *script("print('step 3 loss nan')"),
        cwd=tmp_path,
    )
    finished(run)
    tuiwatch("open", run, "--log", "--notify", notify)
    told = sorted(line.rsplit("|", 1)[0] for line in (tmp_path / "told").read_text().splitlines())
    assert told == [f"alert|non_finite|{name}", f"end||{name}"]
    assert not (tmp_path / "pwned").exists()


def test_notify_gives_the_name_that_the_run_has_by_then(script, gate, tmp_path):
    notify = f"echo $TUIWATCH_RUN > {tmp_path}/told"
    run = detach("run", "--name", "draft", "--notify", notify, "--", *script(gate.wait))
    tuiwatch("edit", run, "--name", "final")
    gate.open()
    finished(run)
    assert (tmp_path / "told").read_text() == "final\n"


@pytest.mark.parametrize("code", [0, 1])
def test_log_advises_on_printing_metrics_only_if_the_job_did_not_fail(code):
    done = tuiwatch("run", "--log", "--", "sh", "-c", f"echo hello; exit {code}")
    assert f"job exited with code {code}" in done.stderr
    assert done.stderr.count("No metrics were recognised") == (0 if code else 1)
