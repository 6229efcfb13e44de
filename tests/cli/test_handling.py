import contextlib
import json
import os
import pty
import shutil
import subprocess

import pytest

from tests.support import (
    TUIWATCH,
    detach,
    finished,
    journal,
    status,
    tuiwatch,
    wait_for,
    write_settings,
)
from tuiwatch.core.events import JobStatus, RunStarted
from tuiwatch.core.journal import JournalWriter
from tuiwatch.core.runs import RunFolder, run_ids
from tuiwatch.jobs.stored import StoredRuns

DAY_S = 86_400


def store(name, *, code=0, days_ago=0, **identity):
    """Make a finished run, and give its id."""
    ended_at = RunStarted(name="").time - days_ago * DAY_S
    folder, lock = RunFolder.create(RunStarted(name=name, time=ended_at, **identity))
    with lock, contextlib.closing(JournalWriter(folder)) as writer:
        writer.write([JobStatus(run=folder.id, time=ended_at, status="exited", exit_code=code)])
    return folder.id


def at_a_terminal(*arguments, typed):
    leader, follower = pty.openpty()
    os.write(leader, typed)
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], follower)
    code = subprocess.run([*TUIWATCH, *arguments], timeout=60, **streams).returncode
    printed = os.read(leader, 1 << 16).decode()
    os.close(follower)
    os.close(leader)
    return code, printed


def test_edits_last_and_tags_find_runs(train, succeed):
    run, other = train(ours=["--tag", "a", "--tag", "b", "--note", "first"]), store("other")
    assert run in succeed("edit", "train", "--name", "base", "--untag", "a", "--metric", "acc")
    succeed("edit", "base", "other", "--tag", "paper")
    shown = {
        r["id"]: (r["name"], r["tags"], r["note"], r["headline"])
        for r in status("tag:paper")["runs"]
    }
    assert shown == {
        run: ("base", ["b", "paper"], "first", "acc"),
        other: ("other", ["paper"], None, None),
    }
    assert "The tags are: b, paper." in tuiwatch("status", "tag:a").stderr
    assert tuiwatch("edit", "base").returncode == 2


def test_rm_takes_only_what_all_its_filters_match(succeed, script, gate):
    old_failure, sweep = store("a", code=1, days_ago=31), store("s", code=1, days_ago=40)
    trial = store("s/0", parent=sweep, days_ago=40)
    kept = {
        store("b", code=1, days_ago=29),
        store("c", days_ago=31),
        detach("run", *script(gate.wait)),
    }
    flags = "rm", "--failed", "--older-than", "30d"
    assert succeed(*flags, "--dry-run").splitlines() == [
        f"Would delete {sweep}  s, with 1 trial",
        f"Would delete {old_failure}  a",
    ]
    assert set(run_ids()) == kept | {old_failure, sweep, trial}
    assert f"Deleted {old_failure}" in succeed(*flags)
    assert set(run_ids()) == kept
    assert (tuiwatch("rm").returncode, tuiwatch("rm", "b", "nothing").returncode) == (2, 2)
    done = tuiwatch("rm", "*")
    assert (len(run_ids()), "job is still running" in done.stderr) == (1, True)


@pytest.mark.parametrize("reference", ["train", "tr*"])
def test_at_a_terminal_an_ambiguous_name_or_a_glob_is_confirmed(reference):
    older, newer = store("train", days_ago=1), store("train")
    code, printed = at_a_terminal("rm", reference, typed=b"\n")
    assert (code, newer in printed, len(run_ids())) == (1, True, 2)
    assert at_a_terminal("rm", reference, typed=b"y\n")[0] == 0
    assert run_ids() == ([older] if reference == "train" else [])


def test_several_jobs_are_waited_for_and_stopped(script, gate, succeed):
    failing = detach("run", "--name", "fails", *script(f"{gate.wait}\nraise SystemExit(5)"))
    sleepers = [detach("run", "--", "sleep", seconds) for seconds in (600, 601)]
    assert tuiwatch("wait", "fails", "--timeout", "0.1s").returncode == 124
    waiting = subprocess.Popen([*TUIWATCH, "wait", store("fine"), failing])
    done = tuiwatch("stop", "sle*")
    assert all(f"{run}  sleep 60" in done.stderr for run in sleepers)
    assert [journal(run).status for run in sleepers] == ["cancelled"] * 2
    assert waiting.poll() is None
    gate.open()
    assert waiting.wait(60) == 5
    assert [tuiwatch("wait", name, "--timeout", "0").returncode for name in ("fine", "sleep")] == [
        0,
        143,
    ]


def test_several_runs_are_exported_by_their_labels(train, succeed):
    train("--lr", 1), train("--lr", 2)
    rows = succeed("export", "train*").splitlines()[1:]
    assert [row.split(",")[0] for row in rows] == ["train lr=1"] * 4 + ["train lr=2"] * 4


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("tuiwatch comp", ["compare", "completion"]),
        ("tuiwatch rm fi", ["fine", "first"]),
        ("tuiwatch run --after fi", ["fine", "first"]),
    ],
)
def test_bash_completes_commands_and_run_names(line, offered, monkeypatch):
    store("first"), store("fine"), store("other")
    monkeypatch.setenv("PATH", f"{os.path.dirname(TUIWATCH[0])}:{os.environ['PATH']}")
    complete = f"""
        eval "$(tuiwatch completion bash)"
        COMP_LINE='{line}' COMP_POINT={len(line)} _python_argcomplete tuiwatch
        echo "${{COMPREPLY[@]}}"
    """
    printed = subprocess.check_output([shutil.which("bash"), "-c", complete], text=True)
    assert sorted(printed.split()) == offered


def test_at_a_terminal_edit_and_continue_ask_first(train):
    older, newer = train(), train()
    for words in ["edit", "tr*", "--tag", "t"], ["rerun", "train", "--continue", "--detach"]:
        code, printed = at_a_terminal(*words, typed=b"\n")
        assert (code, newer in printed, "Nothing was done" in printed) == (1, True, True)
    assert [(run["tags"], run["attempts"]) for run in status()["runs"]] == [([], 1)] * 2
    assert at_a_terminal("edit", "tr*", "--tag", "t", "--yes", typed=b"")[0] == 0
    assert at_a_terminal("rerun", "train", "--continue", "--detach", typed=b"y\n")[0] == 0
    assert [finished(run).attempts for run in (older, newer)] == [1, 2]


def test_an_age_needs_a_unit():
    run = store("a", days_ago=1)
    done = tuiwatch("rm", "--older-than", "30")
    assert (done.returncode, "needs a unit" in done.stderr, run_ids()) == (2, True, [run])


def test_deleting_the_best_trial_says_which_is_best_then(sweep):
    sweep()
    assert tuiwatch("rm", "train/0").stderr == ""
    said = [tuiwatch("rm", "train/best").stderr for _ in range(2)]
    assert said == [
        "train/1 is the best trial of train. Without it, train/best is train/2.\n",
        "train/2 is the best trial of train. Without it, the sweep has no result.\n",
    ]


def test_trials_follow_their_sweeps_name_also_those_that_start_later(
    script, gate, succeed, tmp_path
):
    command = [*script(f"{gate.wait}\nprint('step 1 loss 0.5')"), "{n}"]
    (tmp_path / "old.toml").write_text(
        f'command = {json.dumps(command)}\nmetric = "loss"\nsampler = "grid"\nworkers = 1\n'
        "[parameters]\nn = [1, 2]\n"
    )
    run = detach("sweep", tmp_path / "old.toml")
    wait_for(lambda: StoredRuns().select("old/0").runs)
    succeed("edit", "old", "--name", "new")
    gate.open()
    finished(run)
    assert sorted(run["name"] for run in status()["runs"]) == ["new", "new/0", "new/1"]


def test_a_name_that_passes_over_a_live_run_says_so(script, gate, succeed):
    command = script(f"import sys\nprint('step 1 loss 1')\nif sys.argv[2] == '1':\n {gate.wait}")
    live = detach("run", "--", *command, "--lr", 1)
    finished(detach("run", "--", *command, "--lr", 2))
    wait_for(lambda: journal(live).step)
    assert "nothing was stopped. Still going: 'job lr=1'." in tuiwatch("stop", "job").stderr
    assert "means the newest. Still going: 'job lr=1'." in tuiwatch("wait", "job").stderr
    assert "To rank all, give 'job*'." in tuiwatch("compare", "job").stderr
    assert tuiwatch("compare", "job*").stderr == ""
    assert "job.py:4" in succeed("why", "job", "--seconds", 1)
    assert journal(live).status == "running"


@pytest.mark.parametrize("command", [["rm"], ["rerun"], ["edit", "--tag", "a"]], ids=" ".join)
def test_a_command_for_local_runs_does_not_deny_that_a_hosts_run_exists(command):
    write_settings('hosts = ["box"]')
    done = tuiwatch(*command, "box/train")
    assert (done.returncode, "only on this machine's runs" in done.stderr) == (2, True)
    assert "There is no run 'other/train'" in tuiwatch(*command, "other/train").stderr
