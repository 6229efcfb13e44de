"""Finds a job's tmux pane, and takes copies of its text.

It only polls `capture-pane`. A pipe would replace the user's own, and a control client that fell
behind would block the job.
"""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import msgspec
import psutil

from tuiwatch.core.faults import ignoring
from tuiwatch.devices.processes import is_own

TIMEOUT_S = 5.0

_FACTS = "#{pane_tty} #{pane_pid} #{alternate_on} #{history_size} #{history_limit}"
_GEOMETRY = "#{cursor_y} #{pane_height}"
_BAR_START = "%|"
_FULL_SHARE = 0.9
"""tmux drops a tenth of a full history at once."""


class Pane(msgspec.Struct, frozen=True, kw_only=True):
    program: str
    socket: str
    id: str
    tty: str
    pid: int
    """The pane's first process, which is usually a shell."""


@dataclass(frozen=True, slots=True)
class Capture:
    lines: list[str]
    """The lines above the cursor, with wrapped ones joined."""
    unfinished: list[str]
    """The lines from the cursor's on: a half-written line, or bars that will be redrawn."""
    is_history_full: bool = False
    is_full_screen: bool = False


class PaneGoneError(Exception):
    """The pane was closed, or its server has ended."""


def find_pane(process: psutil.Process, tty: str) -> Pane | None:
    """The pane that the process's environment names, if it is the user's own and is that tty."""
    with ignoring(psutil.Error, OSError, ValueError, KeyError, subprocess.SubprocessError):
        socket, server, _ = process.environ()["TMUX"].rsplit(",", 2)
        if os.stat(socket).st_uid != os.getuid() or not (program := _program(int(server))):
            return None
        # The variables are inherited, so only the tty shows that the job prints there.
        listing = _ask(program, socket, "list-panes", "-aF", "#{pane_tty} #{pane_id} #{pane_pid}")
        for pane_tty, id, pid in map(str.split, listing.splitlines()):
            if pane_tty == tty:
                return Pane(program=program, socket=socket, id=id, tty=tty, pid=int(pid))
    return None


def start_command(pane: Pane) -> str:
    """The command that the pane was opened with. Empty for the user's shell."""
    with ignoring(OSError, subprocess.SubprocessError):
        words = "display-message", "-p", "-t", pane.id, "#{pane_start_command}"
        return _ask(pane.program, pane.socket, *words).strip().strip('"')
    return ""


def capture(pane: Pane) -> Capture | None:
    """The pane's text. None if tmux does not answer now. Raises PaneGoneError."""
    target = "-p", "-t", pane.id
    try:
        # One call, so that the server answers all three between two of the job's writes.
        answer = _ask(
            *(pane.program, pane.socket),
            *("display-message", *target, f"{_FACTS} {_GEOMETRY}", ";"),
            *("capture-pane", *target, ";"),
            *("capture-pane", *target, "-J", "-S", "-"),
        )
        facts, *rows = answer.split("\n")
        tty, *numbers = facts.split(" ")
        pid, is_full_screen, history, limit, cursor, height = map(int, numbers)
    except (OSError, subprocess.TimeoutExpired):
        return None
    except (subprocess.CalledProcessError, ValueError) as error:
        raise PaneGoneError from error
    if (tty, pid) != (pane.tty, pane.pid):  # A later server numbers its panes from zero again.
        raise PaneGoneError
    lines, unfinished = _split_at_cursor(rows[height:], rows[cursor:height])
    return Capture(lines, unfinished, history >= limit * _FULL_SHARE, bool(is_full_screen))


def _split_at_cursor(joined: list[str], rows_from_cursor: list[str]) -> tuple[list[str], list[str]]:
    """Joined lines have no row numbers, so the rows' characters are counted off from the end."""
    lines = [line.rstrip() for line in joined]
    end, left = len(lines), sum(map(_visible_length, rows_from_cursor))
    while end and (left > 0 or not lines[end - 1]):
        end -= 1
        left -= _visible_length(lines[end])
    return [*map(_last_frame, lines[:end])], [_last_frame(line) for line in lines[end:] if line]


def _last_frame(line: str) -> str:
    """A bar that is wider than its pane leaves the start of each frame behind, in one long line."""
    first, last = line.find(_BAR_START), line.rfind(_BAR_START)
    return line[last - first :]


def _visible_length(line: str) -> int:
    return len(line) - line.count(" ")


def _program(server: int) -> str | None:
    """The server's own program if possible, since another version may not be able to talk to it."""
    with ignoring(psutil.Error):
        process = psutil.Process(server)
        path = process.exe()
        if is_own(process) and Path(path).name == "tmux" and shutil.which(path):
            return path
    return shutil.which("tmux")


def _ask(program: str, socket: str, *words: str) -> str:
    done = subprocess.run(
        [program, "-u", "-S", socket, *words],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        timeout=TIMEOUT_S,
        check=True,
    )
    return done.stdout.decode(errors="replace")
