"""What a job gets from the shell that started it, besides its folder and its environment."""

import fcntl
import os
import re
import stat
import struct
import termios
from collections.abc import Sequence

from tuiwatch.core.errors import UsageError
from tuiwatch.core.faults import ignoring

UNREAD_STDIN = (
    "tuiwatch: the data on stdin is not passed to the job. "
    "Give --stdin to pass it on, or add </dev/null if it is not meant for the job."
)
_DESCRIPTOR_PATH = re.compile(r"/(?:dev|proc/self)/fd/(\d{1,6})\b")


def named_descriptors(argv: Sequence[str]) -> tuple[int, ...]:
    """The open descriptors that the arguments name, as a shell's `<(...)` does."""
    named = {int(number) for word in argv for number in _DESCRIPTOR_PATH.findall(word)}
    return tuple(sorted(fd for fd in named if fd > 2 and _is_inherited(fd)))


def duplicate_stdin() -> int:
    """A descriptor for `--stdin` to hand to the job."""
    if os.isatty(0):
        raise UsageError(
            "--stdin passes on a pipe or a file, but stdin is a terminal.",
            hint="Pipe the input in, or redirect it with <FILE.",
        )
    return os.dup(0)


def stdin_has_data() -> bool:
    """Whether a pipe or a file on stdin holds bytes now. Reads none of them."""
    with ignoring(OSError):
        info = os.fstat(0)
        if stat.S_ISREG(info.st_mode):
            return os.lseek(0, 0, os.SEEK_CUR) < info.st_size
        if stat.S_ISFIFO(info.st_mode) or stat.S_ISSOCK(info.st_mode):
            return bool(struct.unpack("i", fcntl.ioctl(0, termios.FIONREAD, bytes(4)))[0])
    return False


def _is_inherited(fd: int) -> bool:
    with ignoring(OSError):
        return os.get_inheritable(fd)  # Python opens its own files so that they are not.
    return False
