"""Appends to the `output.log` of a job that has no relay, so that nothing is there twice."""

import os

from tuiwatch.core.faults import ignoring
from tuiwatch.core.runs import RunFolder
from tuiwatch.jobs.attempt_files import MARKS_FILE
from tuiwatch.jobs.transcript import UNDATED


def append_output(folder: RunFolder, size: int, data: bytes, time: float | None) -> int:
    """`size` is what the caller last saved, and the result what it must save. Raises OSError."""
    with (folder.path / MARKS_FILE).open("a") as marks:
        marks.write(f"{size} {time or UNDATED:.3f};\n")
    drop_unrecorded_output(folder, size)
    with folder.output.open("ab") as output:
        output.write(data)
    return size + len(data)


def drop_unrecorded_output(folder: RunFolder, size: int) -> None:
    """What was appended after the last save will be read again."""
    with ignoring(FileNotFoundError):
        if folder.output.stat().st_size > size:
            os.truncate(folder.output, size)
