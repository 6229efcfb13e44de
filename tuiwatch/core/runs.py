"""The run folders in the home folder."""

import enum
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

import msgspec

from tuiwatch.core import codec
from tuiwatch.core.control import Control
from tuiwatch.core.environment import home, private_folder
from tuiwatch.core.errors import TuiwatchError, describe
from tuiwatch.core.events import RunStarted
from tuiwatch.core.locks import Lock, host_name, lock_state

RUN_VARIABLE = "TUIWATCH_RUN_DIR"
"""Tells a job's processes which run folder `tuiwatch.log` writes to."""


class Liveness(enum.Enum):
    """Whether any process of a run is still there."""

    RUNNING = enum.auto()
    """Its supervisor, its relay or its own script is alive."""
    REMOTE = enum.auto()
    """No process here follows it, but it has a job on another machine."""
    UNKNOWN = enum.auto()
    """The run belongs to another host, and a shared file system does not show that host's locks."""
    ENDED = enum.auto()


def write_atomically(path: Path, data: bytes, *, durable: bool = False) -> None:
    """Replace a private file all at once. `durable` also waits for the disk."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class RunFolder:
    """The files of one run. `docs/formats.md` describes each."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.id = path.name

    @classmethod
    def create(cls, started: RunStarted) -> tuple[Self, Lock]:
        """Make a run with a new id. It is alive for as long as the lock is held."""
        lock = folder = None
        try:
            path = private_folder("runs") / os.urandom(6).hex()
            path.mkdir(mode=0o700)
            folder = cls(path)
            folder.events.mkdir()
            folder.control.reset()
            lock = Lock.acquire(folder.owner_lock)
            assert lock is not None, "a new run's lock cannot be held already"
            started = msgspec.structs.replace(
                started, run=folder.id, host=started.host or host_name()
            )
            # Written last, since readers take it as the sign that the folder is complete.
            write_atomically(path / "run.json", codec.encode([started]))
        except OSError as error:
            if lock:
                lock.release()
            if folder:
                folder.remove()
            raise TuiwatchError(
                f"Cannot create a run in {home()}: {describe(error)}.",
                hint="Make room there, or set TUIWATCH_HOME to another folder.",
            ) from error
        return folder, lock

    @classmethod
    def of(cls, run: str) -> Self:
        return cls(home() / "runs" / run)

    @property
    def events(self) -> Path:
        return self.path / "events"

    @property
    def output(self) -> Path:
        return self.path / "output.log"

    @property
    def control(self) -> Control:
        return Control(self.path / "control.jsonl")

    @property
    def owner_lock(self) -> Path:
        """Held by the run's supervisor, or by a script that logs without one."""
        return self.path / "owner.lock"

    @property
    def relay_lock(self) -> Path:
        return self.path / "relay.lock"

    @property
    def retry_lock(self) -> Path:
        """Held by the supervisor while the job's exit need not be the run's end."""
        return self.path / "retry.lock"

    @property
    def remote_marker(self) -> Path:
        """Exists while the run has a job on another machine or in Slurm, which no lock shows."""
        return self.path / "elsewhere"

    @property
    def supervisor_log(self) -> Path:
        return self.path / "supervisor.log"

    @property
    def clock(self) -> Path:
        return self.path / "clock.txt"

    @property
    def attempts(self) -> Path:
        return self.path / "attempts"

    def earlier_attempts(self) -> list["RunFolder"]:
        """The folders that keep the output and the records of earlier attempts, oldest first."""
        numbered = (path for path in self.attempts.glob("*") if path.name.isdecimal())
        return [RunFolder(path) for path in sorted(numbered, key=lambda path: int(path.name))]

    def clock_ahead_s(self) -> float:
        """How far the clock of the job's host is ahead of this machine's."""
        try:
            return float(self.clock.read_bytes())
        except (OSError, ValueError):
            return 0.0

    def is_deleted(self) -> bool:
        return not os.path.lexists(self.path / "run.json")

    def liveness(self) -> Liveness:
        locks = {lock_state(self.owner_lock), lock_state(self.relay_lock)}
        if "held" in locks:
            return Liveness.RUNNING
        if self.remote_marker.exists():
            return Liveness.REMOTE
        return Liveness.UNKNOWN if "unknown" in locks else Liveness.ENDED

    def is_live(self) -> bool:
        return self.liveness() is Liveness.RUNNING

    def has_relay(self) -> bool:
        return lock_state(self.relay_lock) == "held"

    def may_be_retried(self) -> bool:
        return lock_state(self.retry_lock) == "held"

    def started(self) -> RunStarted | None:
        """The run's identity; None while the folder is being made or removed."""
        try:
            decoded, _ = codec.decode((self.path / "run.json").read_bytes())
        except OSError:
            return None
        if decoded and isinstance(decoded[0], RunStarted):
            return decoded[0]
        # Damaged, but the journal beside it is still worth reading.
        return RunStarted(run=self.id, name=self.id, time=None)

    def remove(self) -> None:
        import shutil  # Slow to import, and training processes load this module.

        (self.path / "run.json").unlink(missing_ok=True)
        shutil.rmtree(self.path, ignore_errors=True)


def run_ids() -> list[str]:
    try:
        return os.listdir(home() / "runs")
    except FileNotFoundError:
        return []


def all_runs() -> Iterator[RunStarted]:
    for run in run_ids():
        if started := RunFolder.of(run).started():
            yield started


def update_identity(folder: RunFolder, **fields: object) -> None:
    """Change fields of the `RunStarted` in `run.json`, such as the name."""
    if started := folder.started():
        updated = msgspec.structs.replace(started, **fields)
        write_atomically(folder.path / "run.json", codec.encode([updated]))


def default_name(argv: Sequence[str]) -> str:
    """The stem of the script, else the module after `-m`, else the program."""
    words = [word for argument in argv for word in argument.split()]
    script = next((w for w in words if w.endswith((".py", ".sh")) and w[0] != "-"), None)
    module = next((after for flag, after in itertools.pairwise(argv) if flag == "-m"), None)
    return Path(script).stem if script else module or Path(argv[0] if argv else "").name or "job"
