import contextlib
import sqlite3

import pytest

from tests.readers.answers import points
from tests.readers.format_writers import console, mlflow_database, trackio_database
from tests.readers.sources import following, read
from tests.support import until
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.readers.files import FileSource, source
from tuiwatch.readers.files.stores import database

pytestmark = pytest.mark.anyio

POINTS = [(1, 1.5), (2, 0.5)]


def change(path, statements):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.executescript(statements)


@pytest.mark.parametrize(
    ("stored", "status"),
    [("RUNNING", "unknown"), ("FINISHED", "exited"), ("FAILED", "exited"), ("KILLED", "cancelled")],
)
async def test_mlflows_status_is_kept_and_no_exit_code_is_made_up(tmp_path, stored, status):
    change(mlflow_database(tmp_path, "a", POINTS), f"update runs set status = '{stored}'")
    [run] = (await read(FileSource([tmp_path]))).runs.values()
    assert (run.status, run.exit_code, run.failed) == (status, None, stored == "FAILED")


async def test_a_deleted_run_is_not_listed(tmp_path):
    mlflow_database(tmp_path, "kept", POINTS)
    deleted = "update runs set lifecycle_stage = 'deleted' where name = 'gone'"
    change(mlflow_database(tmp_path, "gone", POINTS), deleted)
    assert [run.name for run in (await read(FileSource([tmp_path]))).runs.values()] == ["kept"]


async def test_parameters_that_are_stored_as_text_compare_as_numbers(tmp_path):
    rows = "insert into params values ('lr', '1e-05', 'a'), ('version', '1.10', 'a')"
    change(mlflow_database(tmp_path, "a", POINTS), rows)
    [run] = (await read(FileSource([tmp_path]))).runs.values()
    assert (run.config["lr"], run.settings) == ("1e-05", {"lr": 1e-5, "version": "1.10"})


async def test_a_damaged_row_is_counted_and_the_rest_is_kept(tmp_path):
    damage = """update metrics set metrics = '{"loss": ' where step = 1"""
    change(trackio_database(tmp_path, "a", POINTS), damage)
    [run] = (await read(FileSource([tmp_path]))).runs.values()
    assert points(run) == {"loss": POINTS[1:]}
    assert run.notices["skipped rows"].message == "Skipped 1 damaged row of project.db."


async def test_another_programs_database_is_passed_over_unless_it_is_named(tmp_path, source_of):
    console(tmp_path, "train", POINTS)
    change(tmp_path / "study.db", "create table trials (number)")
    state = await read(source_of(tmp_path))
    assert (len(state.runs), state.notices) == (1, {})
    with pytest.raises(TuiwatchError, match=r"study\.db is not a database of MLflow or trackio"):
        await read(source_of(tmp_path / "study.db"))


async def test_points_that_a_live_writer_has_only_logged_ahead_are_read(tmp_path):
    path = trackio_database(tmp_path, "a", POINTS[:1])
    with contextlib.closing(sqlite3.connect(path)) as writer:
        writer.execute("select * from metrics").fetchall()
        trackio_database(tmp_path, "a", POINTS[1:])
        [run] = (await read(FileSource([path]))).runs.values()
    assert (points(run), list(tmp_path.glob("project*"))) == ({"loss": POINTS}, [path])


async def test_a_locked_database_is_told_of_and_read_once_it_is_free(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "PATIENCE_S", 0.1)
    monkeypatch.setattr(source, "POLL_S", 0.02)
    path = mlflow_database(tmp_path, "a", POINTS)
    async with following(FileSource([tmp_path])) as state:
        await until(lambda: state().runs)
        [run] = state().runs.values()
        with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as writer:
            writer.execute("insert into metrics values ('loss', 0.25, 1, 'a', 3, 0)")
            writer.execute("begin exclusive")
            await until(lambda: state() and "unreadable" in run.notices)
        await until(lambda: state() and run.step == 3)


async def test_the_rows_of_one_call_keep_each_value_at_its_own_step(tmp_path):
    rows = [("loss", 1, 1), ("acc", 2, 1), ("acc", 3, 1), ("loss", 4, 2), ("lr", 5, 3)]
    inserts = "".join(
        f"insert into metrics values ('{name}', {value}, 1000, 'a', {step}, 0);"
        for name, value, step in rows
    )
    change(mlflow_database(tmp_path, "a", []), inserts)
    [run] = (await read(FileSource([tmp_path]))).runs.values()
    assert points(run) == {"loss": [(1, 1), (2, 4)], "acc": [(1, 2), (1, 3)], "lr": [(3, 5)]}
