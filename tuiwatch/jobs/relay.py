"""Starts the relay, and reads what it records."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import anyio
import msgspec

from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import Event, JobStatus, Notice
from tuiwatch.core.faults import ignoring
from tuiwatch.core.package_files import read_package_file
from tuiwatch.core.rewritten import read_rewritten
from tuiwatch.core.runs import RUN_VARIABLE, RunFolder
from tuiwatch.core.scrollback import Scrollback
from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.jobs.tracing import prepare_hook

RELAY_FILE = Path(__file__).parent / "standalone" / "relay.py"
_RUN_FIRST_LINE = "import json, sys; exec(compile(json.loads(input()), sys.argv[1], 'exec'))"
"""The source goes by stdin, since the file may have been upgraded while the job was queued."""
PTY_SIZE = (40, 160)
"""Wide, because a progress bar cuts off the metrics that do not fit."""

RECORD_FILE = "job.json"
LAST_LINES = 15
_READ_STDIN = re.compile(r"EOFError: EOF when reading|BdbQuit|getpass|stdin is not a t|no-tty")
_NO_STDIN = (
    "it tried to read the keyboard, but a job's stdin is /dev/null. "
    "Give the answer as a flag, or pipe it in: echo y | tuiwatch run --stdin -- COMMAND"
)


class JobRecord(msgspec.Struct, frozen=True, kw_only=True):
    """`job.json`: the relay's record of the job's process and its exit."""

    relay_pid: int
    started: float
    pid: int | None = None
    exit_code: int | None = None
    signal: str | None = None
    stopped: bool = False
    awaits_room: bool = False
    """A remote job's processes have all ended, and the disk here is too full for its files."""
    ended: float | None = None
    error: str | None = None
    lost_bytes: int = 0
    output_is_cut: bool | None = None
    """Whether `output.log` lacks the newest output. A relay of version 0.1.0 does not say."""
    children_stopped: bool = False
    """Whether children were still there when their time after the job's exit ran out."""

    @property
    def may_lack_last_output(self) -> bool:
        """Once the relay has gone: whether it was killed, or the disk refused the output's end."""
        is_cut = bool(self.lost_bytes) if self.output_is_cut is None else self.output_is_cut
        return is_cut or self.exit_code is None


def relay_source() -> str:
    return read_package_file(RELAY_FILE).decode()


def is_relay_command(argv: Sequence[str]) -> bool:
    """Whether a process is a relay: one of ours, or one that was sent here over SSH."""
    return _RUN_FIRST_LINE in argv or any(word.endswith("relay.py") for word in argv[1:4])


async def start_relay(
    folder: RunFolder,
    argv: Sequence[str],
    *,
    cwd: str | None = None,
    env: Mapping[str, str | None] | None = None,
    size: tuple[int, int] = PTY_SIZE,
    stdin: int | None = None,
    pass_fds: Sequence[int] = (),
    hold: Sequence[int] = (),
    owner_pipe: int | None = None,
    grace_s: float = 0.0,
    linger_s: float = 0.0,
) -> None:
    """Return once the job has started. `standalone/relay.py` explains the arguments.

    `owner_pipe` is its `lifeline`: the read end of a pipe whose closing stops the job.
    """
    spec: dict[str, object] = {
        "folder": str(folder.path),
        "command": list(argv),
        "cwd": cwd,
        "env": {**(env or {}), RUN_VARIABLE: str(folder.path)},
        "size": size,
        "stdin": stdin,
        "pass_fds": list(pass_fds),
        "hold": list(hold),
    }
    if tracing := prepare_hook(folder):
        spec["tracing"] = tracing
    if owner_pipe is not None:
        spec |= {"lifeline": owner_pipe, "grace_s": grace_s, "linger_s": linger_s}

    def launch() -> subprocess.CompletedProcess[bytes]:
        # Not through the event loop: uvloop, which Ray's actors may run on, leaves copies of the
        # pipes open in the child. The relay would hold them, and we would wait for the job's end.
        return subprocess.run(
            [sys.executable, "-I", "-S", "-c", _RUN_FIRST_LINE, str(RELAY_FILE)],
            input=f"{json.dumps(relay_source())}\n{json.dumps(spec)}".encode(),
            capture_output=True,
            pass_fds=[fd for fd in (stdin, *pass_fds, *hold, owner_pipe) if fd is not None],
            start_new_session=True,
            check=False,
        )

    with anyio.CancelScope(shield=True):  # If cancelled, we could not tell whether it started.
        done = await in_daemon_thread(launch)
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip()
        raise TuiwatchError(f"Cannot start the job: {reason}")


def close_owner_pipe(owner_pipe: int, grace_s: float | None = None) -> None:
    """Close the write end of a relay's owner pipe, which stops its job."""
    if grace_s is not None:
        with ignoring(OSError):  # The relay has gone already.
            os.write(owner_pipe, b"%f" % grace_s)
    os.close(owner_pipe)


def read_record(folder: RunFolder) -> JobRecord | None:
    """The folder's `job.json`; None if no relay has started."""
    return read_rewritten(lambda: parse_record((folder.path / RECORD_FILE).read_bytes()))


def parse_record(data: bytes) -> JobRecord:
    """Raises ValueError."""
    return msgspec.convert(json.loads(data), JobRecord)


def last_sign_of_life(folder: RunFolder) -> float | None:
    """When the run ended, or else was last written to. It reads no journal, so it is quick."""
    if (record := read_record(folder)) and record.ended:
        return record.ended
    times = []
    with ignoring(OSError):
        times += [entry.stat().st_mtime for entry in os.scandir(folder.events)]
        times.append(folder.output.stat().st_mtime)
    return max(times, default=None)


def final_status(folder: RunFolder, record: JobRecord | None) -> JobStatus:
    """How a job ended, once it has an exit code or its relay is gone."""
    if record is None or record.exit_code is None:
        return JobStatus(run=folder.id, status="lost")
    failed = record.exit_code != 0 and not record.stopped
    lines = last_lines(folder) if failed else ()
    stdin_hint = _NO_STDIN if any(_READ_STDIN.search(line) for line in lines) else None
    alert = folder.control.stopping_alert() if record.stopped else None
    return JobStatus(
        run=folder.id,
        time=record.ended,
        status="cancelled" if record.stopped else "exited",
        exit_code=record.exit_code,
        signal=record.signal,
        detail=f"stopped by the alert {alert}" if alert else record.error or stdin_hint,
        stopped_by=alert,
        last_lines=lines,
    )


def gap_notices(folder: RunFolder, record: JobRecord | None) -> list[Event]:
    """A notice of how much output could not be written, if any was lost."""
    return [gap_notice(folder, record.lost_bytes)] if record and record.lost_bytes else []


def gap_notice(folder: RunFolder, lost_bytes: int) -> Notice:
    message = f"The disk refused {lost_bytes:,} bytes of the job's output, which are lost."
    return Notice(run=folder.id, key="output-gap", message=message)


def last_lines(folder: RunFolder) -> tuple[str, ...]:
    screen = Scrollback()
    try:
        with folder.output.open("rb") as file:
            file.seek(max(file.seek(0, 2) - 32_768, 0))
            screen.feed(file.read())
    except OSError:
        return ()
    return tuple(line.rstrip()[:500] for line in screen.written() if line.strip())[-LAST_LINES:]
