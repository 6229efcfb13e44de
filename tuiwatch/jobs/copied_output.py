"""Appends to the `output.log` of a job that has no relay, so that nothing is there twice."""

import os

from tuiwatch.core.faults import ignoring
from tuiwatch.core.runs import RunFolder
from tuiwatch.jobs.attempt_files import MARKS_FILE
from tuiwatch.jobs.transcript import UNDATED


def append_output(folder: RunFolder, size: int, data: bytes, time: float | None) -> int:
    """Write `data` at the offset `size`, and return the new size. Raises OSError.

    The caller saves that size, and gives it to the next call.
    """
    with (folder.path / MARKS_FILE).open("a") as marks:
        marks.write(f"{size} {time or UNDATED:.3f};\n")
    drop_unrecorded_output(folder, size)
    with folder.output.open("ab") as output:
        output.write(data)
    return size + len(data)


def drop_unrecorded_output(folder: RunFolder, size: int) -> None:
    """Cut the output back to `size`, since what follows it will be copied again."""
    with ignoring(FileNotFoundError):
        if folder.output.stat().st_size > size:
            os.truncate(folder.output, size)
