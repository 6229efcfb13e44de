"""How a run ended is what really happened, whatever became of tuiwatch's own processes."""

import os
import subprocess
import sys

import psutil
import pytest

from tests.readers.answers import CORPUS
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
from tuiwatch.core.runs import RunFolder, run_ids
from tuiwatch.jobs.relay import read_record


@pytest.fixture
def patched(tmp_path):
    """An environment in which every Python process first runs the given source."""

    def patch(source):
        (tmp_path / "site").mkdir()
        (tmp_path / "site/sitecustomize.py").write_text(source)
        return os.environ | {"PYTHONPATH": str(tmp_path / "site")}

    return patch


@pytest.mark.parametrize(
    ("broken", "ending"),
    [
        ("jobs.transcript import Transcript; Transcript.close", ("exited", 0)),
        ("jobs.command import Command; Command.run", ("lost", None)),
    ],
)
def test_a_bug_in_the_supervisor_gives_the_job_no_exit_code(patched, broken, ending):
    tuiwatch("run", "--", "true", env=patched(f"from tuiwatch.{broken} = lambda *_: 1 / 0"))
    [run] = status()["runs"]
    assert (run["status"], run["exit_code"]) == ending
    log = RunFolder.of(run["id"]).supervisor_log
    assert str(log) in str([run["notices"], run["detail"]])
    assert "ZeroDivisionError" in log.read_text()


def test_a_trial_keeps_its_own_exit_code(tmp_path):
    (tmp_path / "s.toml").write_text(
        'command = ["sh", "-c", "{x}"]\nmetric = "loss"\nsampler = "grid"\ntimeout = "2s"\n'
        '[parameters]\nx = ["true", "exit 3", "sleep 600"]'
    )
    tuiwatch("sweep", "s.toml", cwd=tmp_path)
    trials = [status(f"s/{number}")["runs"][0] for number in range(3)]
    assert [trial["exit_code"] for trial in trials[:2]] == [0, 3]
    assert trials[2]["exit_code"] != 1
    assert (trials[1]["command"], trials[1]["cwd"]) == (["sh", "-c", "exit 3"], str(tmp_path))
    rows = tuiwatch("status", "s").stdout
    for text in "failed: it gave no metric 'loss'", "failed (3)", "timed out":
        assert text in rows


@pytest.mark.parametrize(
    ("child", "code"),
    [
        ("p = context('fork').Process(target=work); p.start(); p.join()", None),
        ("p = context('spawn').Process(target=work); p.start(); p.join()", None),
        ("p = context('fork').Process(target=work, args=[0]); p.start(); p.join()", 1),
        ("with context('fork').Pool(1) as pool: pool.apply(work)", None),
        ("os.wait() if os.fork() else os._exit(work())", None),
    ],
)
def test_a_child_process_that_logged_and_exited_is_not_lost(script, child, code):
    job = script(f"""
        import os, tuiwatch
        from multiprocessing import get_context as context
        def work(divisor=1):
            tuiwatch.log({{"loss": 1.0}})
            return 0 // divisor
        if __name__ == "__main__":
            {child}
    """)
    subprocess.run(job, check=True, capture_output=True)
    [run] = status()["runs"]
    assert (run["status"], run["exit_code"], run["metrics"]["loss"]["count"]) == ("exited", code, 1)


@pytest.mark.parametrize("supervisor", ["lives", "is killed too"])
def test_a_job_whose_relay_died_is_running_and_can_be_stopped(tmp_path, supervisor):
    job = "trap 'touch saved' TERM; setsid sleep 600 & echo $!; while :; do sleep 0.1; done"
    run = detach("run", "--", "sh", "-c", job, cwd=tmp_path)
    child = int(wait_for(RunFolder.of(run).output.read_text))
    record = read_record(RunFolder.of(run))
    if supervisor != "lives":
        kill(supervisor_of(run))
    kill(psutil.Process(record.relay_pid))
    assert tuiwatch("rm", run).returncode == 1
    [seen] = wait_for(lambda: [r for r in status(run)["runs"] if "relay was" in str(r["notices"])])
    assert seen["status"] == "running"
    assert "is stopped" in tuiwatch("stop", run, "--grace", "1s").stderr
    assert (is_running(record.pid), is_running(child)) == (False, False)
    assert (finished(run).status, (tmp_path / "saved").exists()) == ("cancelled", True)


def test_a_job_that_has_ended_is_shown_so_while_its_output_is_still_read(patched, gate):
    slow_reader = patched(
        "from tuiwatch.readers.console import ConsoleReader as R\n"
        f"def feed(*given, feed=R.feed):\n    {gate.wait}\n    return feed(*given)\nR.feed = feed"
    )
    job = ["sh", "-c", "sleep 0.5; echo step 1 loss 0.5; exit 3"]
    run = detach("run", "--", *job, env=slow_reader)
    wait_for(lambda: read_record(RunFolder.of(run)).ended)
    [seen] = status(run)["runs"]
    assert (seen["exit_code"], seen["metrics"]) == (3, {})
    assert seen["notices"] == ["The job has ended, but its output is still being read."]
    assert "has ended already" in tuiwatch("stop", run).stderr
    export = [sys.executable, "-m", "tuiwatch", "export", run]
    with subprocess.Popen(export, stdout=-1, stderr=-1, text=True) as exporting:
        assert "waiting for the rest" in exporting.stderr.readline()
        gate.open()
        assert ",loss,1," in exporting.stdout.read()
    assert status(run)["runs"][0]["notices"] == []


@pytest.mark.parametrize(
    ("job", "expected"), [("sleep 600", ("running", None)), ("exit 3", ("exited", 3))]
)
def test_a_job_has_its_status_before_its_supervisor_has_journalled_one(
    patched, gate, job, expected
):
    slow_start = patched(
        "from tuiwatch.jobs.command import Command\n"
        f"def follow(*given, follow=Command.follow):\n    {gate.wait}\n    return follow(*given)\n"
        "Command.follow = follow"
    )
    command = "run", "--", "sh", "-c", f"echo begun; {job}"
    with Terminal(*command, PYTHONPATH=slow_start["PYTHONPATH"]) as terminal:
        terminal.shows("no status yet")
        folder = RunFolder.of(*run_ids())
        record = wait_for(lambda: read_record(folder))
        wait_for(lambda: read_record(folder).ended if expected[1] else read_record(folder).pid)
        [seen] = status(folder.id)["runs"]
        assert (seen["status"], seen["exit_code"]) == expected
        assert seen["started_at"] == record.started
        gate.open()


def test_the_latest_runs_are_those_that_ended_last(script, gate):
    long = detach("run", "--name", "long", "--", *script(gate.wait))
    logs_once = script("import tuiwatch; tuiwatch.log({'loss': 1.0})", "short.py")
    for _ in range(10):
        subprocess.run(logs_once, check=True)
    gate.open()
    finished(long)
    rows = [line.split()[1] for line in tuiwatch("status").stdout.split("STATE\n")[1].splitlines()]
    assert rows == ["long"] + ["short"] * 9


def test_a_run_that_was_lost_long_ago_does_not_look_recent(script):
    subprocess.run(
        script("import os, tuiwatch; tuiwatch.log({'loss': 1.0}); os.kill(os.getpid(), 9)")
    )
    [run] = run_ids()
    for path in RunFolder.of(run).events.iterdir():
        os.utime(path, (1e9, 1e9))
    assert status()["runs"][0]["ended_at"] is None
    assert "2001-09-09T01:46:40Z WARN [job] alert lost" in tuiwatch("open", "--log", run).stderr


@pytest.mark.parametrize("has_list", [True, False], ids=["this version's", "0.1.0's"])
def test_a_revived_supervisor_keeps_the_points_of_processes_that_have_ended(
    script, gate, tmp_path, has_list
):
    [event_file] = (CORPUS / "tensorboard-scalars").rglob("*tfevents*")
    writer = script(f"""
        import os, shutil, socket, sys, time
        os.makedirs(sys.argv[1])
        name = "events.out.tfevents.%d.%s.%d.0" % (time.time(), socket.gethostname(), os.getpid())
        data = open({str(event_file)!r}, "rb").read()
        open(os.path.join(sys.argv[1], name), "wb").write(data)
        while not os.path.exists(sys.argv[1] + ".go"): time.sleep(0.02)
    """)
    both = (
        '"$@" first; "$@" second'
        if has_list
        else '"$@" first; until [ -e second.go ]; do sleep 0.05; done'
    )
    run = detach("run", "--", "sh", "-c", f"{both}; true", "sh", *writer, cwd=tmp_path)

    def counts():
        return {
            name: series.count for name, series in journal(run).series.items() if "loss" in name
        }

    expected = {"train/loss": 100}
    wait_for(lambda: counts() == expected)
    (tmp_path / "first.go").touch()
    if has_list:
        expected["second/train/loss"] = 100
        wait_for(lambda: counts() == expected)
    kill(supervisor_of(run))
    if not has_list:
        (RunFolder.of(run).path / "event-files.json").unlink()
    status(run)
    (tmp_path / "second.go").touch()
    finished(run)
    assert counts() == expected


def test_output_that_another_version_of_the_reader_read_is_read_again(patched, script, gate):
    older = patched(
        "import tuiwatch.readers.console as console; console.READER_VERSION = 1\n"
        "console.ranks.Speakers.counts = lambda speakers, rank, *_: rank == 1"
    )
    job = script(f"""
        for step in 1, 2:
            for rank in 1, 0: print(f"[rank{{rank}}] step {{step}} loss {{rank}}.{{step}}")
            {gate.wait}
    """)
    run = detach("run", "--", *job, env=older)
    assert list(wait_for(lambda: journal(run).series)["loss"].values) == [1.1]
    for _ in range(2):
        kill(supervisor_of(run))
        status(run)
    gate.open()
    assert list(finished(run).series["loss"].values) == [0.1, 0.2]
