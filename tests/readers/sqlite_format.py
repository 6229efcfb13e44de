"""A format that is a database and holds many runs, to show that `LogFormat` allows both."""

import contextlib
import sqlite3

from tuiwatch.core.events import Metric
from tuiwatch.readers.files.log_format import LogFormat, Problem, RunReader
from tuiwatch.readers.files.parser import UnreadableError

BATCH_ROWS = 100


def query(path, sql, *values):
    path.stat()  # For an OSError, where SQLite would say only that it cannot open the file.
    try:
        with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
            return database.execute(sql, values).fetchall()
    except sqlite3.Error as error:
        raise UnreadableError(f"is not a database of points: {error}") from None


class SqliteFormat(LogFormat):
    description = "databases of points"
    patterns = ("*.points.db",)
    changes_in_place = True

    def runs_in(self, log):
        return {run: run for (run,) in query(log.path, "select distinct run from points")}

    def open(self, log, key, run, options):
        return SqliteReader(log.path, key, run)


class SqliteReader(RunReader):
    caught_up = False
    progress = (0, 0)

    def __init__(self, path, key, run):
        super().__init__()
        self._path, self._key, self._run, self._last_row = path, key, run, 0

    def poll(self):
        sql = "select rowid, step, loss from points where run = ? and rowid > ? limit ?"
        try:
            rows = query(self._path, sql, self._key, self._last_row, BATCH_ROWS)
            self.progress, self.problems = (self._path.stat().st_size,) * 2, {}
        except (OSError, UnreadableError) as error:
            rows, self.problems = [], {self._path: Problem.of(self._path, error)}
        self.caught_up = len(rows) < BATCH_ROWS
        self._last_row = rows[-1][0] if rows else self._last_row
        return [
            Metric(run=self._run, time=None, step=step, values={"loss": loss}, source="file")
            for _, step, loss in rows
        ]
