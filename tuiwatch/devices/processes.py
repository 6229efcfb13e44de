"""Identifies the processes that a driver lists, whose PIDs may be from another namespace."""

import os
import signal
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil
from msgspec.structs import replace

from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import DeviceProcess
from tuiwatch.core.faults import ignoring
from tuiwatch.core.masking import mask_command
from tuiwatch.core.runs import RUN_VARIABLE
from tuiwatch.core.text import encodable

FOREIGN_HINT = (
    "In a container, the driver gives the host's PIDs: start it with --pid=host to see whose "
    "they are."
)
REFRESH_S = 30.0
"""How often to look a PID up again, since a process can change its name or its parent."""

_DEVICE_NODES = ("/dev/nvidia", "/dev/dxg", "/dev/kfd", "/dev/nvgpu", "/dev/accel", "/dev/vfio/")
_DRIVER_NODES = ("dev/nvidiactl", "dev/dxg", "dev/kfd")
_HOST_NAMESPACE = "pid:[4026531836]"  # The kernel's PROC_PID_INIT_INO.
_LONGEST_COMMAND = 1000


@dataclass(frozen=True, slots=True)
class Identity:
    """A process of this machine."""

    lineage: tuple[psutil.Process, ...]
    """The process, its parent, and so on up."""
    user: str | None
    command: str | None
    holds_device: bool
    """Whether it had a device open, which confirms that the driver meant this process."""
    remote_run: str | None = None
    """The id of its run, if that was started from another machine."""


class ProcessTable:
    """A cache of the identities of the PIDs that devices currently list."""

    def __init__(self, root: Path = Path("/")) -> None:
        self._known: dict[int, tuple[float, Identity | None]] = {}
        self._in_container = False
        with ignoring(OSError):
            self._in_container = os.readlink(root / "proc/self/ns/pid") != _HOST_NAMESPACE
        # In a container, a listed PID may match an unrelated process, so trust only one that has
        # a device open. That check is possible only where the driver's device nodes exist.
        self._requires_open_device = self._in_container and any(
            (root / n).exists() for n in _DRIVER_NODES
        )
        self.foreign_pids: frozenset[int] = frozenset()
        """The listed PIDs that match no process in this PID namespace."""

    def learn(self, pid: int) -> None:
        """Look `pid` up, unless that was done recently. Blocks if it is stuck in a driver."""
        known = self._known.get(pid)
        if known is None or time.monotonic() - known[0] > REFRESH_S:
            self._known[pid] = time.monotonic(), self._identify(pid)

    def keep(self, pids: Collection[int]) -> None:
        """Forget all but `pids`, which are the ones listed now."""
        self._known = {pid: known for pid, known in self._known.copy().items() if pid in pids}
        self.foreign_pids = frozenset(pid for pid in pids if self.identity(pid) is None)

    def identity(self, pid: int) -> Identity | None:
        known = self._known.get(pid)
        return known[1] if known else None

    def describe(self, process: DeviceProcess) -> DeviceProcess:
        """The process with its user, command and, if its PID is trusted, its start time."""
        if (identity := self.identity(process.pid)) is None:
            return process
        # All of a driver's PIDs are from one namespace, so one foreign PID makes all doubtful.
        certain = not self.foreign_pids or (identity.holds_device and not self._in_container)
        started = identity.lineage[0].create_time() if certain else None
        return replace(process, user=identity.user, command=identity.command, started=started)

    def send_signal(self, process: DeviceProcess, name: str) -> None:
        """Signal a process from `describe`. Raises TuiwatchError if its PID may be another's."""
        pid = process.pid
        if name not in signal.Signals.__members__:
            raise TuiwatchError(f"There is no signal {name!r} on this host.")
        identity = self.identity(pid)
        started = self.describe(DeviceProcess(pid=pid)).started
        if process.started is None or (identity and started is None):
            raise TuiwatchError(
                f"PID {pid} may be of another namespace, so it was not signalled.",
                hint=FOREIGN_HINT,
            )
        try:
            # A start time moves a little when the clock is set.
            if identity is None or started is None or abs(started - process.started) > 2:
                raise psutil.NoSuchProcess(pid)
            identity.lineage[0].send_signal(signal.Signals[name])  # Checks for a reused PID.
        except psutil.NoSuchProcess as error:
            raise TuiwatchError(f"Process {pid} is no longer on a device.") from error
        except psutil.AccessDenied as error:
            owner = process.user or "another user"
            raise TuiwatchError(f"Process {pid} is {owner}'s, so you may not signal it.") from error

    def _identify(self, pid: int) -> Identity | None:
        try:
            process = psutil.Process(pid)
            process.create_time()
        except (psutil.Error, OverflowError):
            return None
        holds_device = holds_a_device(pid)
        if not holds_device and (self._requires_open_device or pid == 1):
            return None
        user = command = remote_run = None
        with ignoring(psutil.Error):
            user = encodable(process.username())
            words = process.cmdline() or [process.name()]
            command = encodable(" ".join(mask_command(words)).strip()[:_LONGEST_COMMAND])
            folder = Path(process.environ().get(RUN_VARIABLE, ""))
            remote_run = folder.stem if folder.parent.name == "jobs" else None
        return Identity(tuple(_lineage(process)), user, command, holds_device, remote_run)


def is_own(process: psutil.Process) -> bool:
    return bool(process.uids().real == os.getuid())


def is_python(process: psutil.Process) -> bool:
    with ignoring(psutil.Error):
        return Path(process.exe()).name.startswith("python")
    return False


def holds_a_device(pid: int) -> bool:
    return any(path.startswith(_DEVICE_NODES) for _, path in open_files(pid))


def open_files(pid: int, root: Path = Path("/")) -> Iterator[tuple[int, str]]:
    """A process's descriptors and their paths. Empty if it is another user's, or has gone."""
    folder = f"{root / 'proc'}/{pid}/fd"
    with ignoring(OSError):
        for name in os.listdir(folder):
            with ignoring(OSError):
                yield int(name), os.readlink(f"{folder}/{name}")


def _lineage(process: psutil.Process) -> Iterator[psutil.Process]:
    with ignoring(psutil.Error):
        while True:
            process.create_time()  # psutil caches this, so later calls cannot fail.
            yield process
            if (parent := process.ppid()) in (0, process.pid):
                return
            process = psutil.Process(parent)


def family(root: int) -> list[int]:
    """The PIDs of a process and its descendants. Empty if the process has gone."""
    try:
        return [root, *(child.pid for child in psutil.Process(root).children(recursive=True))]
    except psutil.Error:
        return []
