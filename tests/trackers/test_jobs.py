"""Which tracked run is a job's. The test's own process stands for the job."""

import contextlib
import os
import sqlite3
import subprocess
import sys
import time

import psutil
import pytest

from tests.readers.answers import fold, points
from tests.readers.format_writers import append, mlflow_database, table, wandb_file
from tests.support import wait_for
from tuiwatch import Bus
from tuiwatch.devices.event_files import EventFiles
from tuiwatch.devices.job_logs import JobLogs

pytestmark = pytest.mark.anyio

A, B = [(1, 1.5), (2, 0.5)], [(1, 2.5), (2, 2.0)]


async def joined(folder, *arguments, since, pids=None, **options):
    pids, argv = pids or [os.getpid()], ["python", "train.py", *arguments]
    logs = JobLogs(pids, since=since, cwd=str(folder), argv=argv)
    files, bus = EventFiles("run", logs, since=since, **options), Bus()
    with bus.subscribe() as batches:
        await files.finish(bus)
        return fold(batches.take())


def tracked(folder, run, written, *, started_at, lr="0.1", script="train.py", status="RUNNING"):
    path = mlflow_database(folder, run, written)
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        update = "update runs set start_time = ?, status = ? where run_uuid = ?"
        connection.execute(update, (started_at * 1000, status, run))
        connection.execute("insert into params values ('lr', ?, ?)", (lr, run))
        connection.execute("insert into tags values ('mlflow.source.name', ?, ?)", (script, run))


@pytest.mark.parametrize(
    "others", [{"started_s": -5}, {"started_s": 1, "lr": "0.2"}, {"started_s": 1, "script": "b.py"}]
)
async def test_an_earlier_run_or_one_that_contradicts_the_command_is_not_the_jobs(tmp_path, others):
    since, others = time.time() - 10, dict(others)
    tracked(tmp_path, "other", B, started_at=since + others.pop("started_s"), **others)
    tracked(tmp_path, "own", A, started_at=since + 2)
    run = await joined(tmp_path, "--lr", "1e-1", since=since)
    assert (points(run), run.name, run.job) == ({"loss": A}, "run", None)


async def test_a_run_that_fits_another_process_too_joins_neither(tmp_path):
    (tmp_path / "train.py").write_text("input()")
    with subprocess.Popen(
        [sys.executable, "train.py"], cwd=tmp_path, stdin=subprocess.PIPE
    ) as twin:
        wait_for(psutil.Process(twin.pid).cmdline)
        tracked(tmp_path, "whose", A, started_at=time.time() + 2)
        assert not (await joined(tmp_path, since=time.time() - 10)).series
        twin.communicate(b"\n")
    assert (await joined(tmp_path, since=time.time() - 10)).series


async def test_a_process_that_is_exiting_contests_no_run(tmp_path, monkeypatch):
    with subprocess.Popen(
        [sys.executable, "-c", "input()"], cwd=tmp_path, stdin=subprocess.PIPE
    ) as other:
        tracked(tmp_path, "own", A, started_at=time.time() + 2)
        monkeypatch.setattr(psutil.Process, "cmdline", lambda _: [])  # It lasts only a moment.
        assert points(await joined(tmp_path, since=time.time() - 10)) == {"loss": A}
        other.communicate(b"\n")


async def test_of_two_finished_runs_that_fit_neither_joins_and_that_is_said(tmp_path):
    since = time.time() - 10
    tracked(tmp_path, "first", A, started_at=since + 1, status="FINISHED")
    assert points(await joined(tmp_path, since=since)) == {"loss": A}
    tracked(tmp_path, "second", B, started_at=since + 2, status="FINISHED")
    run = await joined(tmp_path, since=since)
    assert (run.series, "2 tracked runs" in run.notices["tracked"].message) == ({}, True)


async def test_an_attempt_that_resumes_a_tracked_run_gets_only_its_own_points(tmp_path):
    since, first_list = time.time() - 10, tmp_path / "first.json"
    tracked(tmp_path, "resumed", A, started_at=since + 1)
    await joined(tmp_path, since=since, list_file=first_list)
    resumed_at = time.time()
    wait_for(lambda: time.time() > resumed_at + 0.002)
    mlflow_database(tmp_path, "resumed", [(3, 0.25)])
    run = await joined(tmp_path, since=resumed_at, earlier_lists=[first_list])
    assert points(run) == {"loss": [(3, 0.25)]}


async def test_a_wandb_file_joins_the_job_whose_pid_its_log_has(tmp_path):
    for name, pid, written in ("own", 4321, A), ("other", 43210, B):
        folder = wandb_file(tmp_path, name, written).parent
        append(
            folder / "logs/debug.log",
            b"2027-01-01 10:00:00,1 INFO    MainThread:%d [wandb_init.py:5]\n" % pid,
        )
    assert points(await joined(tmp_path, since=time.time() - 10, pids=[4321])) == {"loss": A}


async def test_a_new_folder_with_a_config_brings_its_table(tmp_path):
    folder = tmp_path / "runs/detect/train2"
    table(folder, "results", A).rename(folder / "results.csv")
    (folder / "args.yaml").write_text("epochs: 5\nname: train2")
    run = await joined(tmp_path, "name=train", "epochs=5", since=time.time() - 10)
    assert (points(run), run.total_steps, run.config["epochs"]) == ({"loss": A}, 5, 5)
    assert not (await joined(tmp_path, "epochs=6", since=time.time() - 10)).series
    assert not (await joined(tmp_path, since=time.time() - 3600)).series
