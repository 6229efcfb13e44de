"""The interface of a log format. `registry.py` lists the implementations."""

import fnmatch
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from tuiwatch.core.events import Event
from tuiwatch.readers.files.parser import UnreadableError
from tuiwatch.readers.files.tree import Folder

ONLY_RUN = ""
"""The key of the run in a log that holds just one."""


@dataclass(frozen=True, slots=True)
class TextOptions:
    """`--pattern` and `--no-parse`, and what else the reader of a log must know of its user."""

    patterns: Sequence[str] = ()
    parse: bool = True
    keeps_logs_without_metrics: bool = False
    """Whether a folder that is read once also gives those as runs. Data sets never are."""
    takes_blocks: bool = False
    """Whether the events only go into a state, so that points may come as `MetricBlock`s."""
    uses_cache: bool = False
    """Whether to keep what is read for the next viewer. It needs `takes_blocks`."""


class Log(NamedTuple):
    """Files that are read together. They hold one run, or several."""

    path: Path
    """The file or folder that names the log. It stays the same while `files` change."""
    files: tuple[Path, ...]


class RunOrigin(NamedTuple):
    """What a tracker noted of a run's start. It keeps no PID, so this must tell whose run it is."""

    key: str
    started_at: float
    config: Mapping[str, Any]
    command: str
    """The command line, or only the script. Empty if unknown."""
    is_over: bool = False


class Problem(NamedTuple):
    """Why a file cannot be read."""

    path: Path
    reason: str
    is_io_error: bool
    """True if reading failed, so that points may be missing. False if the content is at fault."""

    @classmethod
    def of(cls, path: Path, error: OSError | UnreadableError) -> "Problem":
        if isinstance(error, OSError):
            return cls(path, error.strerror or str(error), is_io_error=True)
        return cls(path, str(error), is_io_error=False)

    @property
    def message(self) -> str:
        if self.is_io_error:
            return f"Cannot read {self.path}: {self.reason}."
        return f"{self.path} {self.reason}."


class RunReader(ABC):
    """Reads one run of a log. It never writes to the files, and never raises for bad ones."""

    def __init__(self) -> None:
        self.problems: dict[Path, Problem] = {}
        """The files that cannot be read at present."""
        self.side_problems: dict[Path, Problem] = {}
        """The same for files that the run can do without, such as its config."""

    @abstractmethod
    def poll(self) -> list[Event]:
        """The events since the last poll. It runs in the event loop, so it reads only a batch."""

    @property
    @abstractmethod
    def caught_up(self) -> bool:
        """Whether the last poll reached the end of what could be read."""

    @property
    @abstractmethod
    def progress(self) -> tuple[int, int]:
        """About how many bytes have been read, and how many there are."""

    def set_files(self, paths: Iterable[Path]) -> None:  # noqa: B027 (most logs are one file)
        """Take note of the log's files, as a later search found them."""

    def close(self) -> list[Event]:
        """The events that were held back in case the log went on."""
        return []


class LogFormat(ABC):
    description: ClassVar[str]
    """What the files are called in a message, such as `event files`."""
    patterns: ClassVar[tuple[str, ...]]
    """Globs that match, in any case, each file that it reads. A host lists only these.

    One with a slash matches a path, and the others a name.
    """
    is_text: ClassVar[bool] = False
    """Whether the log's first file can be shown as the run's output."""
    may_be_data: ClassVar[bool] = False
    """Whether data sets have such names too. If so, a search gives up on a file with no metric."""
    changes_in_place: ClassVar[bool] = False
    """True for a database. A copy from a host then takes the whole file, and not its new end."""
    keeps_deleted_files: ClassVar[bool] = False
    """Whether a run keeps the points of a file that is no longer among its files."""
    holds_one_run: ClassVar[bool] = True
    owns_its_folder: ClassVar[bool] = False
    """Whether all other logs in or below the log's folder are copies or artifacts of its run."""
    joins_job: ClassVar[bool] = False
    """Whether such a file, when a job writes it, is read as part of that job's run."""

    tells_run_origins: ClassVar[bool] = False
    """Whether a job's run is found in it by `runs_since`."""

    def owns(self, file_name: str) -> bool:
        """Whether a file of this name is in this format."""
        return any(fnmatch.fnmatchcase(file_name.lower(), glob.lower()) for glob in self.patterns)

    def owns_folder(self, folder_name: str) -> bool:
        """Whether `logs_in` covers a subfolder of this name, so that a search stays out of it."""
        return False

    def logs_in(self, folder: Folder) -> Iterator[Log]:
        """Group a folder's files into logs. It opens no file: the folder may be on a host."""
        for path in (folder.path / name for name in folder.files if self.owns(name)):
            if folder.tree.is_file(path):
                yield Log(path, (path,))

    def runs_in(self, log: Log) -> Mapping[str, str]:
        """The name of each run, by a stable key. Raises OSError or UnreadableError.

        Each search calls this again, in a thread, so new runs are found while they are written.
        """
        return {ONLY_RUN: ""}

    def runs_since(self, log: Log, since: float) -> list[RunOrigin]:
        """The runs that began then or later, for a format whose files do not name their writer.

        Blocks. Raises OSError or UnreadableError.
        """
        return []

    def check_start(self, head: bytes) -> None:  # noqa: B027 (most names say enough)
        """Raise UnreadableError if a file that begins so is not worth copying from a host."""

    def console_output(self, log: Log) -> Iterator[bytes] | None:
        """What the job printed, if the format keeps that among other records. It blocks."""
        return None

    @abstractmethod
    def open(self, log: Log, key: str, run: str, options: TextOptions) -> RunReader:
        """A reader for the run with this `key`. Its events carry the id `run`."""
