"""Finds where a job's stdout and stderr end up: in files, in a tmux pane, or out of reach."""

import os
import stat
from dataclasses import dataclass

import msgspec
import psutil

from tuiwatch.core.faults import ignoring
from tuiwatch.core.text import encodable
from tuiwatch.devices.outside.log_file import LogFile
from tuiwatch.devices.outside.pane_reader import PaneReader
from tuiwatch.devices.outside.process import OutsideJob
from tuiwatch.devices.outside.tmux import find_pane
from tuiwatch.devices.processes import is_own, is_python, open_files

_LONGEST_PIPELINE = 5
_MOST_MEMBERS = 64
_ADVICE = "Next time, start it with `tuiwatch run`, in tmux, or with `> train.log 2>&1`."
_BUFFERED = (
    "The job has printed nothing yet, or Python is holding its output back, as it does for a file "
    "or a pipe. `python -u` prints at once."
)


class Places(msgspec.Struct, kw_only=True):
    """Where the output is, and how far each place has been read."""

    files: list[LogFile] = []
    pane: PaneReader | None = None
    pane_repeats_file: bool = False
    """Whether `tee` shows in the pane what it also writes to a file."""
    problem: str | None = None
    """Why some or all of the output cannot be read, and what would help."""
    buffering_hint: str | None = None

    @property
    def is_readable(self) -> bool:
        return bool(self.files or self.pane)


@dataclass(frozen=True, slots=True)
class _End:
    """Where one stream ends."""

    file: LogFile | None = None
    target: str = ""
    """If there is no file: what the last descriptor links to, such as `/dev/pts/3`."""
    is_tee: bool = False


def find_places(job: OutsideJob) -> Places:
    members = job.members()[:_MOST_MEMBERS]
    if not members:
        return Places()
    ends = [_end_of(job.pid, 1), _end_of(job.pid, 2)]
    if not any(end.file for end in ends):  # A launcher may send its ranks' output to files.
        of_ranks = (_file_at(rank.pid, 1) for rank in members[1:] if is_python(rank))
        ends += [_End(file) for file in of_ranks if file][:1]
    files = list({end.file.inode: end.file for end in ends if end.file}.values())
    panes = {end.target: find_pane(members[0], end.target) for end in ends if _is_tty(end.target)}
    pane = next(filter(None, panes.values()), None)
    places = Places(
        files=files,
        pane=PaneReader(pane=pane) if pane else None,
        pane_repeats_file=any(end.is_tee for end in ends),
    )
    lost = [end for end in ends[:2] if not (end.file or panes.get(end.target))]
    if lost:
        stream = "stdout" if lost[0] is ends[0] else "stderr, which has its bars and tracebacks,"
        stream = stream if places.is_readable else "output"
        where = _describe(lost[0].target, members[0])
        places.problem = f"The job's {stream} cannot be read, since it goes to {where}. {_ADVICE}"
    if ends[0].file and _is_held_back(members[0], ends[0].file):
        places.buffering_hint = _BUFFERED
    return places


def _end_of(pid: int, descriptor: int) -> _End:
    """Follows a pipeline such as `COMMAND | grep loss | tee FILE`."""
    for _ in range(_LONGEST_PIPELINE):
        if file := _file_at(pid, descriptor):
            return _End(file)
        target = dict(open_files(pid)).get(descriptor, "")
        if not target.startswith("pipe:"):
            return _End(target=target)
        if (found := _reader_of(target)) is None:
            break
        (pid, reader), descriptor = found, 1
        copies = (_file_at(pid, number) for number in range(3, 8))
        if reader.endswith("tee") and (copy := next(filter(None, copies), None)):
            return _End(copy, is_tee=True)
    return _End(target="pipe:")


def _file_at(pid: int, descriptor: int) -> LogFile | None:
    link = f"/proc/{pid}/fd/{descriptor}"
    with ignoring(OSError):
        if stat.S_ISREG((info := os.stat(link)).st_mode):
            return LogFile(path=os.readlink(link), descriptor=link, inode=info.st_ino)
    return None


def _reader_of(pipe: str) -> tuple[int, str] | None:
    """The PID and the name of the user's process that has this pipe as its stdin."""
    for pid in psutil.pids():
        with ignoring(OSError, psutil.Error):
            if os.readlink(f"/proc/{pid}/fd/0") == pipe and is_own(process := psutil.Process(pid)):
                return pid, process.name()
    return None


def _is_tty(target: str) -> bool:
    return target.startswith(("/dev/pts/", "/dev/tty"))


def _describe(target: str, root: psutil.Process) -> str:
    if not _is_tty(target):
        kinds = {"pipe": "a pipe that another program reads", "socket": "a socket"}
        return kinds.get(target.partition(":")[0], encodable(target) or "an unknown place")
    with ignoring(psutil.Error):
        if "STY" in root.environ():
            return "GNU screen, which keeps no exact copy"
    return "a terminal that is not a tmux pane of yours"


def _is_held_back(root: psutil.Process, stdout: LogFile) -> bool:
    with ignoring(psutil.Error, OSError):
        is_unbuffered = "-u" in root.cmdline()[1:3] or root.environ().get("PYTHONUNBUFFERED")
        return is_python(root) and not is_unbuffered and not os.stat(stdout.descriptor).st_size
    return False
