"""Room that is set aside for a run's last events, so that a full disk cannot refuse them."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from tuiwatch.core import codec
from tuiwatch.core.events import Event, JobStatus
from tuiwatch.core.faults import ignoring
from tuiwatch.core.journal import JournalWriter
from tuiwatch.core.runs import RunFolder

RESERVED_BYTES = 8192


def reserve_ending(folder: RunFolder) -> None:
    with ignoring(OSError):
        _path(folder).write_bytes(b"\n" * RESERVED_BYTES)


def write_ending(folder: RunFolder, journal: JournalWriter, events: Sequence[Event]) -> None:
    """Journal the events, or else write them over the room that was set aside."""
    try:
        journal.write(events)
        _path(folder).unlink(missing_ok=True)
    except OSError:
        brief = [replace(e, last_lines=()) if isinstance(e, JobStatus) else e for e in events]
        with ignoring(OSError), _path(folder).open("r+b", buffering=0) as file:
            file.write(codec.encode(brief))


def read_ending(folder: RunFolder) -> list[Event]:
    """The last events that the journal could not take; none as a rule."""
    try:
        return codec.decode(_path(folder).read_bytes())[0]
    except OSError:
        return []


def _path(folder: RunFolder) -> Path:
    return folder.path / "ending.jsonl"
