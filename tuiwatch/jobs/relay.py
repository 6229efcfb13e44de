"""Reads what the relay records of a job."""

import json
import os
import re

import msgspec

from tuiwatch.core.events import Event, JobStatus, Notice
from tuiwatch.core.faults import ignoring
from tuiwatch.core.rewritten import read_rewritten
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.scrollback import Scrollback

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
        """Once the relay has gone: whether it was killed, or could not write the output's end."""
        is_cut = bool(self.lost_bytes) if self.output_is_cut is None else self.output_is_cut
        return is_cut or self.exit_code is None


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


def running_status(
    folder: RunFolder, record: JobRecord, devices: tuple[str, ...] = ()
) -> JobStatus:
    """The status of a job that its relay has started, on the leased `devices`."""
    return JobStatus(
        run=folder.id, time=record.started, status="running", pid=record.relay_pid, devices=devices
    )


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


def output_tail(folder: RunFolder, size_bytes: int) -> bytes:
    """The last bytes of the job's output. Empty if it cannot be read."""
    with ignoring(OSError), folder.output.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - size_bytes, 0))
        return file.read()
    return b""


def last_lines(folder: RunFolder) -> tuple[str, ...]:
    """The last lines of the job's output that are not blank, as a terminal would show them."""
    screen = Scrollback()
    screen.feed(output_tail(folder, 32 << 10))
    return tuple(line.rstrip()[:500] for line in screen.written() if line.strip())[-LAST_LINES:]
