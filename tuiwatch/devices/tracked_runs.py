"""Finds a job's run in stores that note no PID: MLflow's, trackio's, and folders with a config.

The run must have begun after the job, and must not contradict its command. If it fits another
process as well, it joins neither: another job's curves are worse than none.
"""

import os
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import psutil

from tuiwatch.core.faults import ignoring
from tuiwatch.devices.processes import is_own, is_python
from tuiwatch.readers.files.configs import (
    CONFIG_FILES,
    HYDRA_CONFIG,
    ULTRALYTICS_CONFIG,
    configs_in,
)
from tuiwatch.readers.files.log_format import ONLY_RUN, RunOrigin
from tuiwatch.readers.files.parser import UnreadableError
from tuiwatch.readers.files.registry import FORMATS
from tuiwatch.readers.files.search import FoundLog, search, walk
from tuiwatch.readers.files.tree import Folder, Tree
from tuiwatch.state.command_line import parse_command
from tuiwatch.state.run_settings import flatten

_STARTS_ITS_RUN_WITHIN_S = 120.0
"""A process that is older than the job by more has its own run already."""
_SAVES_CONFIG_WITHIN_S = 600.0
"""A config names no script, so one that is saved later is taken for another job's."""
_TABLES = "results.csv", "metrics.csv"
_MAX_ENTRIES = 20_000
_LONGEST_PATH = 1000


@dataclass(frozen=True, slots=True)
class Job:
    started_at: float
    argv: Sequence[str]
    cwd: Path
    environment: Mapping[str, str]
    pids: frozenset[int]
    is_alive: bool


class TrackedRun(NamedTuple):
    store: str
    """What kind of store it is in. A job has one run of each kind."""
    path: str
    """Its log, or its config file."""
    key: str

    @property
    def is_a_config(self) -> bool:
        return self.store in CONFIG_FILES


class TrackedRuns:
    def __init__(self, is_contested: Callable[[Job, RunOrigin], bool] | None = None) -> None:
        self._is_contested = is_contested or fits_another_process
        self._contested: set[TrackedRun] = set()
        """The runs that once fitted another process, which may have ended since."""

    def find(
        self,
        job: Job,
        folders: Sequence[Folder],
        held: Sequence[Path],
        known: Sequence[TrackedRun],
        can_judge: Callable[[float], bool] = lambda started_at: True,
    ) -> tuple[list[TrackedRun], list[TrackedRun]]:
        """The job's runs, `known` among them, and the others that may be the job's. Blocks."""
        found = {run.store: run for run in known}
        candidates = dict(_candidates(job, [*folders, *_folders_elsewhere(job, held)], found))
        candidates = {run: o for run, o in candidates.items() if can_judge(o.started_at)}
        open_folders = {path.parent for path in held}
        for run in candidates:
            if run.store == HYDRA_CONFIG and Path(run.path).parent.parent in open_folders:
                found.setdefault(run.store, run)
        fitting = [run for run, origin in candidates.items() if _fits(job.argv, origin)]
        for run in sorted(fitting, key=lambda run: candidates[run].started_at):
            if run.store in found or run in self._contested:
                continue
            origin = candidates[run]
            # The process that wrote a finished run may be gone, so none would contest it.
            is_alone = sum(other.store == run.store for other in fitting) == 1
            if self._is_contested(job, origin):
                self._contested.add(run)
            elif not origin.is_over or (is_alone and not job.is_alive):
                found[run.store] = run
        return list(found.values()), [run for run in fitting if run not in found.values()]


def folders_below(place: Path) -> Iterator[Folder]:
    """The folder and those in it, as far as a search goes. Empty if `place` is no folder."""
    for entries in walk(place, _MAX_ENTRIES) if os.path.isdir(place) else ():
        yield Folder(Tree(), *entries)


def places_named_by(argv: Sequence[str], cwd: Path) -> list[Path]:
    """Where a job may write: each argument taken as a path, and then its own folder."""
    named = (cwd / word.rpartition("=")[2] for word in argv[1:] if len(word) < _LONGEST_PATH)
    return [*(path for path in named if path != cwd), cwd]


def logs_of(run: TrackedRun) -> list[FoundLog]:
    """The logs to read for it, as they are now. A config may have a table beside it. Blocks."""
    path = Path(run.path)
    if not run.is_a_config:
        logs = [found for found in search(path).logs if found.log.path == path]
        for found in logs:
            found.format.runs_in(found.log)
        return logs
    tables = (path.with_name(name) for name in _TABLES)
    return [found for table in tables if table.is_file() for found in search(table).logs]


def _candidates(
    job: Job, folders: Iterable[Folder], known: Mapping[str, TrackedRun]
) -> Iterator[tuple[TrackedRun, RunOrigin]]:
    for folder in folders:
        for each in FORMATS:
            for log in each.logs_in(folder) if each.tells_run_origins else ():
                # Two trackers have databases, but a job that uses both names them apart.
                store = f"{each.description}: {'' if each.holds_one_run else log.path.name}"
                with ignoring(OSError, UnreadableError):
                    for origin in each.runs_since(log, job.started_at):
                        yield TrackedRun(store, str(log.path), origin.key), origin
        for path in configs_in(folder):
            store = str(path.relative_to(folder.path))
            with ignoring(OSError, UnreadableError):
                saved_at = path.stat().st_mtime
                if store not in known and 0 <= saved_at - job.started_at <= _SAVES_CONFIG_WITHIN_S:
                    yield TrackedRun(store, str(path), ONLY_RUN), _origin_of(path, saved_at)


def _origin_of(config: Path, saved_at: float) -> RunOrigin:
    from tuiwatch.readers.files.plain_yaml import read_mapping  # It loads a YAML parser.

    settings = read_mapping(config)
    if config.name == ULTRALYTICS_CONFIG:  # It numbers a name that is taken.
        settings.pop("name", None)
    return RunOrigin(ONLY_RUN, saved_at, settings, "")


def _folders_elsewhere(job: Job, held: Sequence[Path]) -> Iterator[Folder]:
    """Where the job's variables, or the trackers' defaults, put their stores."""
    variables, tree = job.environment, Tree()
    models = variables.get("HF_HOME") or f"{variables.get('HOME', '')}/.cache/huggingface"
    trackio = job.cwd / (variables.get("TRACKIO_DIR") or f"{models}/trackio")
    yield Folder(tree, trackio, [], tree.entries(trackio)[1])
    mlflow = _local_path(variables.get("MLFLOW_TRACKING_URI", ""))
    named = [job.cwd / mlflow] if mlflow else []
    for path in [*named, *(path for path in held if path.suffix == ".db")]:
        if not path.is_dir():
            yield Folder(tree, path.parent, [], [path.name])
    for root in filter(Path.is_dir, named):
        yield from folders_below(root)
    for folder in {path.parent for path in held if path.suffix == ".log"}:
        yield Folder(tree, folder, tree.entries(folder)[0], [])


def _local_path(uri: str) -> str:
    if uri.startswith("sqlite:///"):
        return uri.removeprefix("sqlite:///").partition("?")[0]
    if uri.startswith("file:"):
        return unquote(urlsplit(uri).path)
    return "" if "://" in uri else uri


def _fits(argv: Sequence[str], origin: RunOrigin) -> bool:
    """Whether nothing that the tracker noted contradicts this command."""
    script, flags, _ = parse_command(argv)
    noted = flatten(origin.config)
    with ignoring(ValueError):
        noted_script, noted_flags, _ = parse_command(shlex.split(origin.command))
        noted |= noted_flags
        are_scripts = script.endswith(".py") and noted_script.endswith(".py")
        if are_scripts and Path(script).name != Path(noted_script).name:
            return False
    return all(_agree(value, noted[key]) for key, value in flags.items() if key in noted)


def _agree(given: object, noted: object) -> bool:
    """Only numbers and plain words are compared, since scripts rewrite paths and lists."""
    if type(given) in (int, float):
        with ignoring(TypeError, ValueError):
            return float(str(noted)) == given
    is_a_word = isinstance(given, str) and given.isalnum() and isinstance(noted, str)
    return not (is_a_word and str(noted).isalnum()) or str(given).lower() == str(noted).lower()


def fits_another_process(job: Job, origin: RunOrigin) -> bool:
    earliest = job.started_at - _STARTS_ITS_RUN_WITHIN_S
    for process in psutil.process_iter():
        with ignoring(psutil.Error):
            if (
                process.pid in job.pids
                or not earliest <= process.create_time() <= origin.started_at
            ):
                continue
            # A process that is exiting has lost its command, and no command would fit any run.
            command = process.cmdline()
            if command and _may_train_beside(job, process, command) and _fits(command, origin):
                return True
    return False


def _may_train_beside(job: Job, process: psutil.Process, command: Sequence[str]) -> bool:
    """Whether it is a Python program of the user's in the job's folder, and not tuiwatch."""
    if not (is_own(process) and is_python(process)) or Path(process.cwd()) != job.cwd.resolve():
        return False
    is_ours = any(Path(word).name.partition(".")[0] == "tuiwatch" for word in command[:4])
    return not is_ours and job.pids.isdisjoint(child.pid for child in process.children(True))
