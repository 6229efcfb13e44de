"""Reads a tracker's SQLite database without holding up its writer, and leaves no file behind."""

import contextlib
import os
import sqlite3
import time
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tuiwatch.core.events import Event, Metric, Notice, Retraction
from tuiwatch.core.text import plural
from tuiwatch.readers.files.log_format import Problem, RunReader
from tuiwatch.readers.files.parser import UnreadableError
from tuiwatch.readers.files.stores.database_version import version_of
from tuiwatch.readers.limits import SeriesLimit

BATCH_ROWS = 2000
"""A reader holds off MLflow's writer while it fetches, so it fetches few rows at a time."""
PATIENCE_S = 5.0
"""How long a database may stay locked before that is reported."""

_TRY_S = 0.02
_LONGEST_REST_S = 30.0
_WAL_FLAG_AT, _WAL_FLAG = 18, b"\x02"


class BusyError(UnreadableError):
    """The writer was at work. A later try will do."""

    def __init__(self) -> None:
        super().__init__("is locked by the program that writes it")


class Database:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def rows(self, query: str, *values: object) -> list[Any]:
        """All of them at once, since an open cursor would hold the lock."""
        return self._connection.execute(query, values).fetchall()

    def columns(self, table: str) -> set[str]:
        return {name for (name,) in self.rows("select name from pragma_table_info(?)", table)}


@contextlib.contextmanager
def reading(path: Path, *, wait_s: float) -> Iterator[Database]:
    """Raises OSError or UnreadableError. After a BusyError, what was read must be dropped."""
    before, mode = version_of(path), _mode_for(path)
    uri = f"{path.absolute().as_uri()}?{mode}"
    try:
        with contextlib.closing(sqlite3.connect(uri, uri=True, timeout=wait_s)) as connection:
            connection.text_factory = lambda data: data.decode(errors="replace")
            yield Database(connection)
    except sqlite3.Error as error:
        is_locked = getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
        if is_locked or version_of(path) != before:
            raise BusyError from None
        raise UnreadableError(f"cannot be read as a tracker's database ({error})") from None
    if "immutable" in mode and version_of(path)[0] != before[0]:
        raise BusyError


def _mode_for(path: Path) -> str:
    """Even to read, SQLite makes `-wal` and `-shm` files for a database that logs ahead."""
    with open(path, "rb") as file:
        logs_ahead = os.pread(file.fileno(), 1, _WAL_FLAG_AT) == _WAL_FLAG
    real = os.path.realpath(path)
    if logs_ahead and not (os.path.exists(f"{real}-wal") and os.path.exists(f"{real}-shm")):
        return "mode=ro&immutable=1"
    return "mode=ro&readonly_shm=1"


class DatabaseReader(RunReader):
    """One run of a database. Its points are the rows of `metrics`, followed by their row ids."""

    def __init__(self, path: Path, key: str, run: str) -> None:
        super().__init__()
        self.path, self.key, self.run = path, key, run
        self._limit = SeriesLimit(run)
        self._last_row = self._rows_read = self._skipped = 0
        self._version: object = None
        self._caught_up = False
        self._described: list[Event] = []
        self._busy_since: float | None = None
        self._newest_point_at = self._rests_until = 0.0

    @abstractmethod
    def fetch(self, database: Database, after_row: int) -> list[Any]:
        """Up to `BATCH_ROWS` of the run's rows, in order. Each begins with its row id."""

    @abstractmethod
    def metric_of(self, row: Any) -> Metric:
        """Raises TypeError or ValueError for a damaged row."""

    @abstractmethod
    def describe(self, database: Database) -> list[Event]:
        """The run's name and config in one event, and then its status, as they are now."""

    @property
    def caught_up(self) -> bool:
        return self._caught_up

    @property
    def progress(self) -> tuple[int, int]:
        """In rows. How many are left is not known, since counting them would hold the lock."""
        read = self._rows_read + 1
        return read, read if self._caught_up else 2 * read

    def poll(self) -> list[Event]:
        if time.monotonic() < self._rests_until:
            return []
        try:
            return self._poll()
        except FileNotFoundError:
            self._caught_up = True
        except BusyError as error:
            self._busy_since = self._busy_since or time.monotonic()
            self._caught_up = time.monotonic() - self._busy_since > PATIENCE_S
            if self._caught_up:
                self.problems = {self.path: Problem.of(self.path, error)}
        except (OSError, UnreadableError) as error:
            self._caught_up, self.problems = True, {self.path: Problem.of(self.path, error)}
        return []

    def close(self) -> list[Event]:
        self._rests_until = 0.0
        return self.poll()

    def _poll(self) -> list[Event]:
        if (version := version_of(self.path)) == self._version and self._caught_up:
            return []
        with reading(self.path, wait_s=_TRY_S) as database:
            [(newest_row,)] = database.rows("select max(rowid) from metrics")
            has_shrunk = (newest_row or 0) < self._last_row
            rows = self.fetch(database, 0 if has_shrunk else self._last_row)
            is_last_batch = len(rows) < BATCH_ROWS
            is_first = self._version is None
            described = self.describe(database) if is_last_batch or is_first else self._described
        events: list[Event] = []
        if has_shrunk:  # Deleted runs were cleared out, and the rows have new ids.
            events.append(Retraction(run=self.run, time=None, source="file"))
            self._last_row = 0
        # Its name comes before its points, and its ending after them all.
        described = described if is_last_batch else described[:1]
        is_news = described != self._described
        events += described[:1] if is_news else []
        self._add_rows(rows, events)
        events += described[1:] if is_news else []
        self._described, self._version, self._caught_up = described, version, is_last_batch
        self._busy_since, self.problems = None, {}
        if is_last_batch:  # Most runs of a database that is being written are long over.
            quiet_s = time.time() - self._newest_point_at if self._newest_point_at else 0
            self._rests_until = time.monotonic() + min(quiet_s / 100, _LONGEST_REST_S)
        return events

    def _add_rows(self, rows: list[Any], events: list[Event]) -> None:
        metrics: list[Metric] = []
        skipped_before = self._skipped
        for row in rows:
            try:
                metrics.append(self.metric_of(row))
            except (TypeError, ValueError):
                self._skipped += 1
        self._limit.pass_on(_joined(metric for metric in metrics if metric.values), events)
        if rows:
            self._last_row, self._rows_read = rows[-1][0], self._rows_read + len(rows)
        if metrics:
            self._newest_point_at = metrics[-1].time or 0.0
        if self._skipped > skipped_before:
            message = f"Skipped {plural(self._skipped, 'damaged row')} of {self.path.name}."
            events.append(Notice(run=self.run, time=None, key="skipped rows", message=message))


def _joined(metrics: Iterable[Metric]) -> list[Metric]:
    """MLflow stores a row for each value of a call. As one event, they cost a viewer far less."""
    joined: list[Metric] = []
    for metric in metrics:
        last = joined[-1] if joined else None
        if (
            last
            and (last.step, last.time, last.epoch) == (metric.step, metric.time, metric.epoch)
            and last.values.keys().isdisjoint(metric.values)
        ):
            last.values.update(metric.values)
        else:
            joined.append(metric)
    return joined
