"""A job under `tuiwatch run` behaves as it would in a shell, and so does tuiwatch."""

import os
import shlex
import shutil
import signal
import subprocess

import pytest

from tests.support import (
    TUIWATCH,
    detach,
    finished,
    is_running,
    journal,
    status,
    tuiwatch,
    wait_for,
)
from tests.terminal import Terminal
from tuiwatch.core.runs import RunFolder
from tuiwatch.jobs.relay import read_record
from tuiwatch.jobs.stored import require_run

PREAMBLE = f'tuiwatch() {{ {shlex.join(TUIWATCH)} "$@"; }}; '


def bash(line, **options):
    command = ["bash", "-c", PREAMBLE + line]
    options = {"stdin": subprocess.DEVNULL, "timeout": 60} | options
    return subprocess.run(command, capture_output=True, text=True, **options)


def test_no_pager_waits_for_a_key(tmp_path):
    (tmp_path / "new").write_text("a line\n" * 200)
    waits = "sh -c 'sleep 600'"
    env = os.environ | {"PAGER": waits, "MANPAGER": waits, "TERM": "xterm"}
    job = f'git -c core.pager="{waits}" diff --no-index /dev/null new; echo "$PAGER $MANPAGER"'
    done = tuiwatch("run", "--", "sh", "-c", job, cwd=tmp_path, env=env)
    assert (done.stdout.count("a line"), done.stdout.endswith("cat cat\n")) == (200, True)


def test_process_substitution_works_both_ways_and_after_a_wait_in_the_queue(nvml, tmp_path):
    nvml.idle(1)
    first = detach("run", "--gpus", "1", "--", "sleep", "600")
    line = "tuiwatch run --detach --gpus 1 dd if=<(echo hi) of=>(cat >copy; touch closed)"
    with subprocess.Popen(["bash", "-c", PREAMBLE + line], cwd=tmp_path, stdout=-3, stderr=-3):
        pass
    assert journal(require_run("dd").id).status == "queued"
    tuiwatch("stop", first)
    wait_for((tmp_path / "closed").exists)
    assert (tmp_path / "copy").read_text() == "hi\n"


@pytest.mark.parametrize("line", ["echo data | {}", "{} <file", "(sleep 1; echo data) | {}"])
def test_stdin_is_passed_on_when_asked_for_and_otherwise_told_of(line, tmp_path):
    (tmp_path / "file").write_text("data\n")
    passed = bash(line.format("tuiwatch run -q --stdin cat"), cwd=tmp_path)
    assert (passed.stdout, passed.stderr) == ("data\n", "")
    left = bash(
        line.format("{ tuiwatch run -q -- sh -c 'cat; sleep 1'; echo rest; cat; }"), cwd=tmp_path
    )
    assert (left.stdout, left.stderr.count("--stdin")) == ("rest\ndata\n", 1)


def test_an_empty_stdin_is_nothing_to_tell_of():
    assert bash("true | tuiwatch run -q true").stderr == ""


def test_local_input_cannot_go_to_another_machine_or_come_from_a_terminal():
    for line in "--stdin cat", "cat <(echo hi)":
        done = bash(f"tuiwatch run --ssh box {line}")
        assert (done.returncode, "on another machine cannot read" in done.stderr) == (2, True)
    with Terminal("run", "--stdin", "cat") as terminal:
        assert terminal.exit_code() == 2
        terminal.shows("stdin is a terminal")


@pytest.mark.parametrize(
    ("words", "printed", "name"),
    [
        ("--epochs 1", "--epochs 1", "job"),
        (
            "--epochs 1 --name theirs -v --ssh box -h",
            "--epochs 1 --name theirs -v --ssh box -h",
            "job",
        ),
        ("--gpus 0", "--gpus 0", "job"),
        ("--metric acc --stdin", "--metric acc --stdin", "job"),
        ("--epochs 1 -- rest", "--epochs 1 -- rest", "job"),
        ("data -- --epochs 1", "data --epochs 1", "job"),
        ("data --name ours", "data", "ours"),
        ("--name=ours -- --log", "--log", "ours"),
    ],
)
def test_what_follows_the_program_is_the_jobs_unless_it_always_was_ours(
    script, words, printed, name
):
    done = tuiwatch("run", "-q", *script("import sys; print(*sys.argv[1:])"), *words.split())
    assert (done.stdout, [run["name"] for run in status()["runs"]]) == (f"{printed}\n", [name])
    if name == "ours":
        assert "took --name" in done.stderr
        assert "tuiwatch run -q -- " in done.stderr
    else:
        assert done.stderr == ""


def test_log_mode_ends_when_its_reader_does(nvml):
    assert "gpu 0" in bash("tuiwatch --log 2>&1 | head -1").stdout
    with Terminal(
        "-c", PREAMBLE + "tuiwatch --log | head -1; echo over", program=["bash"]
    ) as shell:
        assert shell.exit_code() == 0
        assert "gpu 1" not in shell.shows("gpu 0", "over")


@pytest.mark.parametrize(("ending", "code"), [("by itself", 7), ("by a signal", 143)])
def test_deleting_the_home_under_a_job_hangs_nothing(script, gate, home, tmp_path, ending, code):
    job = script(f"print('step 1 loss 2')\n{gate.wait}\nprint('last words'); raise SystemExit(7)")
    notify = f"echo $TUIWATCH_EVENT $TUIWATCH_EXIT_CODE >>{tmp_path}/told"
    command = [*TUIWATCH, "run", "--notify", notify, "--", *job]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as viewer:
        assert any("step 1" in line for line in viewer.stderr)
        with subprocess.Popen([*TUIWATCH, "open", "--log", "job"], **pipes) as second:
            assert any("step 1" in line for line in second.stderr)
            shutil.rmtree(home)
            assert "lost" not in second.stderr.read()
        assert "folder was deleted. The job goes on" in viewer.stderr.readline()
        if ending == "by itself":
            gate.open()
        else:
            viewer.send_signal(signal.SIGTERM)
        output, lines = viewer.communicate()
    assert (viewer.returncode, "lost" in lines) == (code, False)
    assert ("last words" in output) == (ending == "by itself")
    wait_for(lambda: f"end {code}" in (tmp_path / "told").read_text())


def test_output_and_exit_code_outlast_a_job_that_deletes_its_folder_at_once(tmp_path):
    job = 'mv "$TUIWATCH_RUN_DIR" gone; rm -r gone; echo began; echo ended; exit 7'
    notify = "echo $TUIWATCH_EVENT $TUIWATCH_EXIT_CODE >>told"
    done = tuiwatch("run", "--notify", notify, "--", "sh", "-c", job, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (7, "began\nended\n")
    told = tmp_path / "told"
    wait_for(lambda: told.exists() and told.read_text().count("\n") == 2)
    assert sorted(told.read_text().splitlines()) == ["alert 7", "end 7"]


def test_deleting_the_home_under_a_queued_job_ends_its_wait(nvml, home):
    nvml.idle(1)
    first = detach("run", "--gpus", "1", "--", "sleep", "600")
    job = read_record(RunFolder.of(first)).pid
    command = [*TUIWATCH, "run", "--gpus", "1", "--", "true"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as viewer:
        assert any("job queued" in line for line in viewer.stderr)
        shutil.rmtree(home)
        assert "folder was deleted" in viewer.stderr.read()
    assert (viewer.returncode, is_running(job)) == (1, True)


def test_a_notify_command_may_leave_a_child_behind():
    run = detach("run", "--notify", "sleep 600 & echo oops >&2; false", "--", "true")
    [notice] = finished(run).notices.values()
    assert notice.message == "The --notify command exited with code 1. oops"
    assert tuiwatch("rm", run).returncode == 0


def test_a_script_needs_no_interpreter_line(tmp_path):
    (tmp_path / "train").write_text('echo "$1"; exit 4')
    (tmp_path / "train").chmod(0o755)
    done = tuiwatch("run", "./train", "two words", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (4, "two words\n")
