"""MLflow's file store: each `mlruns/EXPERIMENT/RUN/` is a run."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from tuiwatch.readers.files.log_format import (
    ONLY_RUN,
    Log,
    LogFormat,
    RunOrigin,
    RunReader,
    TextOptions,
)
from tuiwatch.readers.files.stores.mlflow import META_FILE, METRICS, PARAMETERS
from tuiwatch.readers.files.tree import Folder, Tree

_MAX_DEPTH = 8


class MlflowFolderFormat(LogFormat):
    description = "MLflow's folders"
    patterns = (META_FILE, f"*/{METRICS}/*", f"*/{PARAMETERS}/*")
    owns_its_folder = True
    tells_run_origins = True

    def logs_in(self, folder: Folder) -> Iterator[Log]:
        if META_FILE in folder.files and METRICS in folder.subfolders:
            below = (_files_below(folder.tree, folder.path / n) for n in (METRICS, PARAMETERS))
            yield Log(folder.path, (folder.path / META_FILE, *(p for each in below for p in each)))

    def runs_in(self, log: Log) -> Mapping[str, str]:
        from tuiwatch.readers.files.stores.mlflow_folder import is_deleted

        return {} if is_deleted(log.path) else {ONLY_RUN: ""}

    def runs_since(self, log: Log, since: float) -> list[RunOrigin]:
        if (log.path / META_FILE).stat().st_mtime < since:
            return []
        from tuiwatch.readers.files.stores.mlflow_folder import origin_of  # It loads a YAML parser.

        return [origin for origin in [origin_of(log, ONLY_RUN)] if origin.started_at >= since]

    def open(self, log: Log, key: str, run: str, options: TextOptions) -> RunReader:
        from tuiwatch.readers.files.stores.mlflow_folder import MlflowFolderReader

        return MlflowFolderReader(run, log)

    def owns(self, file_name: str) -> bool:
        """None: a run is its folder."""
        return False


def _files_below(tree: Tree, folder: Path, depth: int = 0) -> Iterator[Path]:
    """A slash in a metric's name makes a folder."""
    subfolders, files = tree.entries(folder)
    yield from filter(tree.is_file, (folder / name for name in sorted(files)))
    for name in sorted(subfolders) if depth < _MAX_DEPTH else ():
        yield from _files_below(tree, folder / name, depth + 1)
