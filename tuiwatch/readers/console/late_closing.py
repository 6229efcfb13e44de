"""A bar that a program does not close is drawn a last time after the next has begun.

That happens with `bar = tqdm(...)` in each epoch. The frame looks like a whole pass of its own.
"""

from collections import deque

from tuiwatch.readers.console.findings import Findings, Topic


class LateClosing:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._counts = deque([0, 0, 0], maxlen=3)
        """Of the last frames that had the training bar's total."""

    def is_of_the_last_pass(self, count: int, size: int) -> bool:
        """Add a frame that has the training bar's total."""
        third_last, second_last, last = self._counts
        self._counts.append(count)
        if third_last and (second_last, last) == (0, size) and 0 < count < size:
            self._findings.add(Topic.CLOSES_LATE, size)  # A new pass would have begun at 0.
        follows_opening = second_last > 0 and (last, count) == (0, size)
        return follows_opening and bool(self._findings.get(Topic.CLOSES_LATE, size))
