"""Makes a finished run's folder ready for a further attempt.

The journal goes on. The files of the job itself move to `attempts/N`, since a new relay would
otherwise append to the old output and obey the old stop requests.
"""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from tuiwatch.core.ending import ENDING_FILE
from tuiwatch.core.events import AttemptStarted, Event, JobStatus
from tuiwatch.core.events.runs import FINISHED
from tuiwatch.core.journal import JournalWriter
from tuiwatch.core.journal_search import last_status
from tuiwatch.core.runs import RunFolder
from tuiwatch.jobs.attempt_files import (
    ADOPTED_FILE,
    COUNTING_FILE,
    CUT_FILE,
    EVENT_FILES_LIST,
    MARKS_FILE,
)
from tuiwatch.jobs.code.snapshot import SNAPSHOT_FILE
from tuiwatch.jobs.relay import RECORD_FILE


def begin_attempt(folder: RunFolder, command: Sequence[str], ending: JobStatus | None) -> None:
    """Set the last attempt aside, and journal its `ending` and the new one's start.

    The caller holds the owner lock. Raises OSError.
    """
    set_attempt_aside(folder)
    events: list[Event] = [AttemptStarted(run=folder.id, command=tuple(command))]
    journalled = last_status(folder)
    if ending and not (journalled and journalled.status in FINISHED):
        events.insert(0, ending)
    with contextlib.closing(JournalWriter(folder)) as journal:
        journal.write(events)


def set_attempt_aside(folder: RunFolder) -> RunFolder:
    """Move the last attempt's files to a folder of their own, and return it. Raises OSError."""
    earlier = folder.attempts / str(len(folder.earlier_attempts()) + 1)
    earlier.mkdir(parents=True)
    names = [RECORD_FILE, MARKS_FILE, COUNTING_FILE, CUT_FILE, ENDING_FILE]
    names += [EVENT_FILES_LIST, SNAPSHOT_FILE, ADOPTED_FILE]
    paths = [folder.output, folder.control.path, folder.relay_lock]
    for path in (*paths, *(folder.path / name for name in names)):
        _move_if_there(path, earlier)
    folder.control.reset()
    return RunFolder(earlier)


def with_arguments_once(command: Sequence[str], more: Sequence[str]) -> tuple[str, ...]:
    """`command` with `more` appended, unless an earlier attempt has appended that already."""
    is_there_already = tuple(command[-len(more) :]) == tuple(more)
    return (*command, *(() if is_there_already else more))


def _move_if_there(path: Path, into: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        path.rename(into / path.name)
