"""Runs that version 0.2.0 stored. The fixture is never written again."""

import shutil
from pathlib import Path

import pytest

from tests.support import status, tuiwatch


@pytest.fixture(autouse=True)
def stored(home):
    shutil.copytree(Path(__file__).parent / "version-0.2.0", home / "runs")


def printed(*arguments):
    done = tuiwatch(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def points_of(run):
    rows = (line.split(",") for line in printed("export", run).splitlines()[1:])
    return [(name, int(step), value) for _, name, step, _, value in rows]


def test_a_job_with_two_attempts_opens_whole():
    [job] = status("tag:paper")["runs"]
    expected = {
        "name": "train",
        "status": "exited",
        "exit_code": 0,
        "attempts": 2,
        "step": 5,
        "total_steps": 5,
        "command": ["python", "train.py", "--lr", "0.5", "--resume"],
        "config": {"lr": 0.5, "resume": True},
        "tags": ["paper", "baseline"],
        "note": "resumed once",
        "devices": ["GPU-005eed00-1111-2222-3333-444444444444"],
        "notices": ["Attempt 1 ended (exited with code 1)."],
    }
    assert {key: job[key] for key in expected} == expected
    assert (job["git"]["branch"], job["git"]["dirty"]) == ("main", False)
    assert [alert["kind"] for alert in job["alerts"]] == ["non_finite"]
    losses = [(1, "2.0"), (2, "1.0"), (3, "0.75"), (3, "0.5"), (4, "0.25"), (5, "nan")]
    assert points_of("train") == [("loss", *point) for point in losses]
    assert printed("output", "train").splitlines()[2:5] == [
        "step 3/5 loss 0.7500",
        "the node went away",
        "step 3/5 loss 0.5000",
    ]


def test_a_logged_run_opens_whole():
    [run] = status("logged")["runs"]
    assert (run["status"], run["exit_code"], run["headline"]) == ("exited", None, "val_acc")
    assert run["config"] == {"model": {"depth": 2}, "amp": True}
    assert run["stages"] == {"answers": {"total": 2, "done": 1, "failed": 1, "finished": True}}
    assert points_of("logged") == [
        ("loss", 1, "0.5"),
        ("loss", 2, "0.25"),
        ("loss", 3, "0.125"),
        ("val_acc", 3, "0.75"),
    ]


def test_a_sweep_opens_whole():
    runs = {run["name"]: run for run in status("search")["runs"]}
    sweep = runs.pop("search")
    assert (sweep["kind"], sweep["exit_code"], sweep["stages"]["trials"]["done"]) == ("sweep", 0, 2)
    assert {
        name: (r["parent"], r["config"], r["trial"]["objective"]) for name, r in runs.items()
    } == {
        "search/0": (sweep["id"], {"width": 8}, 4),
        "search/1": (sweep["id"], {"width": 4}, 2),
    }
    assert points_of("search/best") == [("val_loss", 1, "4.0"), ("val_loss", 2, "2.0")]


def test_the_recorded_code_can_be_read():
    lines = printed("diff", "train", "search/best").splitlines()
    assert any(line.startswith("+") and "float(sys.argv[2]) / step" in line for line in lines)
