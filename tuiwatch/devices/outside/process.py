"""Identifies a running job by its process, in a way that a reused PID cannot fool."""

import functools
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import anyio
import msgspec
import psutil

from tuiwatch.core.environment import home
from tuiwatch.core.faults import ignoring
from tuiwatch.core.runs import RUN_VARIABLE
from tuiwatch.devices.processes import is_own, is_python, open_files

JOB_ID = re.compile(r"pid-([0-9]{1,10})-[0-9a-f]{4}")

_ALIVE_POLL_S = 0.1
_SHELLS = frozenset({"sh", "ash", "bash", "dash", "zsh", "fish", "ksh", "csh", "tcsh", "nu"})
_SHELL_FLAGS_WITH_A_VALUE = ("--rcfile", "--init-file", "-o", "-O")
_SERVERS = ("jupyter", "pytest", "supervisor", "raylet")
# Fields of /proc/PID/stat, counted from the one after the process's name.
_FOREGROUND_GROUP, _START_TICKS = 5, 19


class OutsideJob(msgspec.Struct, frozen=True, kw_only=True):
    """A job's root process. That is its launcher, if it has one, so that all its ranks count."""

    pid: int
    birth: str
    """Tells the process from every other that has had its PID."""
    started_at: float
    argv: tuple[str, ...]
    cwd: str

    @classmethod
    def of(cls, root: psutil.Process) -> Self:
        """Raises psutil.Error."""
        return cls(
            pid=root.pid,
            birth=_birth(root),
            started_at=root.create_time(),
            argv=tuple(root.cmdline()),
            cwd=root.cwd(),
        )

    @property
    def id(self) -> str:
        return job_id(self.pid, self.birth)

    def process(self) -> psutil.Process | None:
        """None once the job has ended."""
        with ignoring(psutil.Error):
            process = psutil.Process(self.pid)
            if _birth(process) == self.birth and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None

    def is_alive(self) -> bool:
        return self.process() is not None

    async def until_ended(self) -> None:
        """Returns soon after the end, since the shell's next command prints to the same place."""
        # Old kernels and other systems have no descriptor for a process.
        with ignoring(AttributeError, OSError), open(os.pidfd_open(self.pid), "rb", 0) as process:
            if not self.is_alive():  # The PID may be another's by now.
                return
            await anyio.wait_readable(process)
        while self.is_alive():
            await anyio.sleep(_ALIVE_POLL_S)

    def members(self) -> list[psutil.Process]:
        """The root and its descendants. Empty once the job has ended."""
        with ignoring(psutil.Error):
            if root := self.process():
                return [root, *root.children(recursive=True)]
        return []


def job_id(pid: int, birth: str) -> str:
    return f"pid-{pid}-{zlib.crc32(birth.encode()) % 0x10000:04x}"


def id_of(process: psutil.Process) -> str | None:
    with ignoring(psutil.Error):
        return job_id(process.pid, _birth(process))
    return None


def job_on_device(pid: int) -> OutsideJob | None:
    """The job that a process is part of. None if it is another user's, or already has a run."""
    with ignoring(psutil.Error):
        root = psutil.Process(pid)
        if not is_own(root) or run_logged_by(root):
            return None
        for parent in root.parents():
            if not _may_be_launcher(parent) or _has_a_log_of_its_own(root, parent):
                break
            root = parent
        return OutsideJob.of(root)
    return None


def job_with_id(id: str) -> OutsideJob | None:
    """The user's running job that has this `pid-...` id."""
    with ignoring(psutil.Error, OverflowError):
        if (named := JOB_ID.fullmatch(id)) and is_own(root := psutil.Process(int(named[1]))):
            job = OutsideJob.of(root)
            return job if job.id == id and job.is_alive() else None
    return None


def launcher_of(process: psutil.Process) -> psutil.Process:
    """The launcher of a rank or a worker, and else the process itself. Raises psutil.Error."""
    while (parent := process.parent()) and _may_be_launcher(parent):
        if not _is_rank_or_worker(process, parent):
            break
        process = parent
    return process


def run_logged_by(process: psutil.Process) -> str | None:
    """The id of the run that the process belongs to, or writes. Raises psutil.Error."""
    if RUN_VARIABLE in (environment := process.environ()):
        return Path(environment[RUN_VARIABLE]).stem or "-"
    runs = f"{home().resolve() / 'runs'}/"
    paths = (path for _, path in open_files(process.pid) if path.startswith(runs))
    return next((path.removeprefix(runs).partition("/")[0] for path in paths), None)


def is_interactive_shell(process: psutil.Process) -> bool:
    """Whether it is a shell that was given neither a script nor `-c`."""
    with ignoring(psutil.Error, ValueError):
        program, *words = process.cmdline()
        operands = (
            word
            for before, word in zip(["", *words], words, strict=False)
            if not word.startswith("-") and before not in _SHELL_FLAGS_WITH_A_VALUE
        )
        return Path(program).name.lstrip("-") in _SHELLS and not any(operands)
    return False


def wrappers_of(process: psutil.Process, top: int) -> Iterator[psutil.Process]:
    """The process and its ancestors up to the PID `top`, or to the shell that it was typed into."""
    with ignoring(psutil.Error):
        for each in [process, *process.parents()]:
            if is_interactive_shell(each):
                return
            yield each
            if each.pid == top:
                return


def foreground_group(pid: int) -> int | None:
    """The process group that has the keyboard of this process's terminal."""
    with ignoring(OSError):
        return int(_stat_fields(pid)[_FOREGROUND_GROUP])
    return None


def process_of_thread(pid: int) -> int:
    """The PID of the process, if `pid` is one of its threads, as htop lists them."""
    with ignoring(OSError):
        if found := re.search(rb"^Tgid:\s*(\d+)", Path(f"/proc/{pid}/status").read_bytes(), re.M):
            return int(found[1])
    return pid


def _may_be_launcher(process: psutil.Process) -> bool:
    """Whether this is the user's Python program, and not a server with unrelated children."""
    with ignoring(psutil.Error):
        command = " ".join(process.cmdline()[:4])
        return is_own(process) and is_python(process) and not any(s in command for s in _SERVERS)
    return False


def _is_rank_or_worker(process: psutil.Process, parent: psutil.Process) -> bool:
    """Raises psutil.Error."""
    argv = process.cmdline()
    is_worker = argv == parent.cmdline() or "--multiprocessing-fork" in argv
    return is_worker or "LOCAL_RANK" in process.environ()


def _has_a_log_of_its_own(process: psutil.Process, parent: psutil.Process) -> bool:
    """As each experiment has that a script starts. Raises psutil.Error."""
    own, parents = (Path(f"/proc/{each.pid}/fd/1") for each in (process, parent))
    with ignoring(OSError):
        is_own_file = own.is_file() and not own.samefile(parents)
        return is_own_file and not _is_rank_or_worker(process, parent)
    return False


def _birth(process: psutil.Process) -> str:
    """The boot, and its tick at which the process started. Setting the clock moves neither."""
    with ignoring(OSError):
        return f"{_boot_id()}+{int(_stat_fields(process.pid)[_START_TICKS])}"
    return str(process.create_time())


@functools.cache
def _boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def _stat_fields(pid: int) -> list[bytes]:
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
