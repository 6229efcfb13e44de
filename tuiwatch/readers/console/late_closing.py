"""A bar that a program does not close is drawn a last time after the next has begun.

That happens with `bar = tqdm(...)` in each epoch. The frame looks like a whole pass of its own.
"""

from collections import deque
from typing import Literal

from tuiwatch.readers.console.findings import Findings, Topic
from tuiwatch.readers.console.reading import Record

_Stage = Literal["opening", "going", "full"]


class LateClosing:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._stages = deque[_Stage](["opening"] * 3, maxlen=3)
        """Of the last frames that had the training bar's total."""

    def is_of_the_last_pass(self, frame: Record) -> bool:
        """Add a frame that has the training bar's total."""
        stage = _stage(frame)
        third_last, second_last, last = self._stages
        self._stages.append(stage)
        if third_last != "opening" and (second_last, last, stage) == ("opening", "full", "going"):
            self._findings.add(Topic.CLOSES_LATE, frame.size)  # A new pass would have opened.
        follows_opening = second_last != "opening" and (last, stage) == ("opening", "full")
        return follows_opening and bool(self._findings.get(Topic.CLOSES_LATE, frame.size))


def _stage(frame: Record) -> _Stage:
    if frame.count == frame.size:
        return "full"
    return "going" if frame.count or frame.values else "opening"
