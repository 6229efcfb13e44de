import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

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
from tuiwatch.core.runs import RunFolder


def test_arguments_arrive_exactly_and_the_exit_code_comes_back(box):
    words = ["two words", "it's", '"$HOME"', "`id`; *", "", "line\nbreak", "--ssh", "é"]
    code = "import json, os, sys; print(json.dumps([os.getcwd(), sys.argv[1:]])); sys.exit(7)"
    done = tuiwatch("run", *box.flags, "--", "python3", "-c", code, *words)
    assert (done.returncode, json.loads(done.stdout)) == (7, [str(box.home), words])
    assert "[box/python3] train: job exited with code 7" in done.stderr


def test_the_job_survives_the_link_and_the_laptop(box, script, gate):
    job = script(f"""
        for step in range(1, 51): print(f"step {{step}}/100 loss {{step}}.5")
        {gate.wait}
        for step in range(51, 101): print(f"step {{step}}/100 loss {{step}}.5")
    """)
    run = detach("run", *box.flags, "--", "python3", job[1])
    wait_for(lambda: journal(run).step == 50)
    box.wire.is_down = True
    box.wire.cut()
    wait_for(lambda: journal(run).cut_off)
    assert status(run)["runs"][0]["status"] == "running"
    kill(supervisor_of(run))
    assert tuiwatch("rm", run).returncode == 1
    gate.open()
    box.wire.is_down = False
    assert "job exited with code 0" in tuiwatch("open", run, "--log").stderr
    assert list(finished(run).series["loss"].values) == [step + 0.5 for step in range(1, 101)]
    assert (
        RunFolder.of(run).output.read_bytes()
        == (box.runs / "jobs" / run / "output.log").read_bytes()
    )


def test_stop_reaches_the_job_even_with_no_supervisor_left(box):
    run = detach("run", *box.flags, "--", "sh", "-c", "echo $$; exec sleep 600")
    pid = int(wait_for(lambda: tuiwatch("output", run).stdout))
    kill(supervisor_of(run))
    assert tuiwatch("stop", f"box/{journal(run).name}").returncode == 0
    assert (finished(run).status, is_running(pid)) == ("cancelled", False)


def test_what_a_job_logs_comes_back_by_this_machines_clock(box, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import time; true = time.time; time.time = lambda: true() + 7200"
    )
    (box.bin / "python3").unlink()
    # The job agent runs isolated, which would leave the wrong clock out.
    box.program(
        box.bin / "python3",
        f'[ "$1" = -I ] && shift; PYTHONPATH={tmp_path} exec {sys.executable} "$@"',
    )
    run = detach(
        "run", *box.flags, "--", "python3", "-c", "import tuiwatch; tuiwatch.log({'acc': 0.5})"
    )
    series = finished(run).series["acc"]
    assert (series.last, abs(series.times[0] - time.time()) < 600) == (0.5, True)


def test_a_job_that_cannot_start_says_why(box):
    done = tuiwatch("run", *box.flags, "--", "no-such-program")
    assert (done.returncode, "no-such-program: No such file" in done.stderr) == (127, True)
    box.wire.is_down = True
    done = tuiwatch("run", "--detach", *box.flags, "--", "true")
    assert (done.returncode, "Cannot reach box" in done.stderr) == (1, True)


def test_the_files_that_are_sent_away_run_on_the_oldest_python(box):
    found = [*Path.home().glob(".pyenv/versions/3.8*/bin/python3"), shutil.which("python3.8")]
    works = (
        p for p in found if p and not subprocess.run([p, "-V"], capture_output=True).returncode
    )
    if (python := next(works, None)) is None:
        pytest.skip("needs Python 3.8")
    (box.bin / "python3").unlink()
    (box.bin / "python3").symlink_to(python)
    assert tuiwatch("run", *box.flags, "--", "python3", "-V").stdout.startswith("Python 3.8")


def test_a_job_is_continued_on_its_host(box, script):
    job = script("import sys; print(f'step {len(sys.argv)} loss 0.5'); sys.exit(2 - len(sys.argv))")
    run = finished(detach("run", *box.flags, "--", "python3", job[1])).id
    assert tuiwatch("rerun", run, "--continue", "--", "--resume").returncode == 0
    continued = finished(run)
    assert (continued.host, continued.attempts, continued.exit_code) == ("box", 2, 0)
    assert list(continued.series["loss"].steps) == [1, 2]


def test_jobs_here_and_on_a_host_wait_for_each_other(box, script, gate):
    detach("run", "--name", "prep", "--", *script(gate.wait))
    flags = ["run", *box.flags, "--after", "prep"]
    there = detach(*flags, "--name", "train", "--", "true")
    here = detach("run", "--after", "box/train", "--", "true")
    stopped, killed = detach(*flags, "--", "true"), detach(*flags, "--", "true")
    assert journal(there).waiting_for == "needs prep to succeed"
    assert tuiwatch("stop", stopped).returncode == 0
    kill(supervisor_of(killed))
    gate.open()
    assert [finished(run).exit_code for run in (there, here, stopped)] == [0, 0, None]
    assert status(killed)["runs"][0]["status"] == "lost"


def test_a_job_on_a_host_is_retried_also_by_a_revived_supervisor_and_stopped_on_an_alert(
    box, script, gate
):
    job = script(f"""
        import sys, time
        with open("starts", "a") as starts:
            start = starts.tell() + starts.write(".")
        print(f"step {{start}} loss {{'nan' if start == 3 else 1}}", sys.argv[1:], flush=True)
        if start == 2:
            {gate.wait}
        time.sleep(999) if start == 3 else sys.exit(1)
    """)
    flags = "--retries", 2, "--retry-args", "again", "--stop-on", "non_finite"
    run = detach("run", *box.flags, *flags, "--", *job)
    wait_for(lambda: journal(run).step == 2)
    kill(supervisor_of(run))
    status(run)
    gate.open()
    ended = finished(run)
    assert (ended.attempts, ended.job.stopped_by, ended.series["loss"].count) == (
        3,
        "non_finite",
        3,
    )
    assert tuiwatch("output", run).stdout.count("['again']") == 2
