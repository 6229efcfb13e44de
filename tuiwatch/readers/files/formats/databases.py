"""The SQLite databases of MLflow and trackio. Each holds many runs, and may have any name."""

import functools
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from tuiwatch.readers.files.log_format import Log, LogFormat, RunOrigin, RunReader, TextOptions
from tuiwatch.readers.files.parser import NotItsFormatError
from tuiwatch.readers.files.stores.database_version import version_of

if TYPE_CHECKING:
    from tuiwatch.readers.files.stores.database import Database
    from tuiwatch.readers.files.stores.mlflow_database import MlflowReader
    from tuiwatch.readers.files.stores.trackio import TrackioReader

    Schema = type[MlflowReader] | type[TrackioReader]

T = TypeVar("T")

_SIGNATURE = b"SQLite format 3\0"
_COLUMN_NAMES = b"run_uuid", b"run_name"
_NOT_A_TRACKERS = "is not a database of MLflow or trackio"
_RETRY_S = 0.02


class DatabaseFormat(LogFormat):
    description = "the databases of MLflow and trackio"
    patterns = ("*.db", "*.sqlite", "*.sqlite3")
    changes_in_place = True
    holds_one_run = False
    tells_run_origins = True

    def __init__(self) -> None:
        self._schemas: dict[Path, Schema] = {}
        """What `runs_in` found, so that opening a run needs no look at a database that is busy."""

    def check_start(self, head: bytes) -> None:
        if not (head.startswith(_SIGNATURE) and any(name in head for name in _COLUMN_NAMES)):
            raise NotItsFormatError(_NOT_A_TRACKERS)

    def runs_in(self, log: Log) -> Mapping[str, str]:
        return self._runs_at(log.path, tuple(version_of(log.path)))

    def runs_since(self, log: Log, since: float) -> list[RunOrigin]:
        if all(modified_ns < since * 1e9 for _, _, modified_ns in version_of(log.path)):
            return []
        return self._ask(log.path, lambda schema, database: schema.runs_since(database, since))

    def open(self, log: Log, key: str, run: str, options: TextOptions) -> RunReader:
        """`runs_in` or `runs_since` must have given the key."""
        return self._schemas[log.path](log.path, key, run)

    @functools.lru_cache(maxsize=256)  # noqa: B019 (there is one format, and it lives for ever)
    def _runs_at(self, path: Path, version: object) -> Mapping[str, str]:
        return self._ask(path, lambda schema, database: schema.runs_in(database))

    def _ask(self, path: Path, question: Callable[["Schema", "Database"], T]) -> T:
        """Blocks while the writer is at work."""
        from tuiwatch.readers.files.stores.database import PATIENCE_S, BusyError, reading

        deadline = time.monotonic() + PATIENCE_S
        while True:
            try:
                with reading(path, wait_s=_RETRY_S) as database:
                    self._schemas[path] = schema = _schema_of(database)
                    return question(schema, database)
            except BusyError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(_RETRY_S)


def _schema_of(database: "Database") -> "Schema":
    from tuiwatch.readers.files.stores.mlflow_database import MlflowReader
    from tuiwatch.readers.files.stores.trackio import TrackioReader

    schemas: list[Schema] = [MlflowReader, TrackioReader]
    if schema := next((each for each in schemas if each.is_its_schema(database)), None):
        return schema
    raise NotItsFormatError(_NOT_A_TRACKERS)
