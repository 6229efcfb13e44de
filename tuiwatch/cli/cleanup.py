"""What a run still has to do after its job's end, such as fetching a pod's results."""

import time
from typing import Protocol

from tuiwatch.state import Run


class Cleanup(Protocol):
    """The foreground command's view of it, which does not depend on the run's journal."""

    def warnings(self) -> dict[str, str]:
        """The messages of the run's notices that still hold, by key."""

    def shortfall(self) -> str | None:
        """What is not done yet, as sentences; None once all is done."""

    def close(self) -> None: ...


class MissedWarnings:
    """Picks the warnings that the journal did not bring, as when its disk is full."""

    def __init__(self, cleanup: Cleanup) -> None:
        self._cleanup = cleanup
        self._first_seen: dict[str, float] = {}
        self._told: set[str] = set()

    def take(self, run: Run | None, lag_s: float) -> list[str]:
        """Those that the journal has had `lag_s` to bring. Each is given once."""
        now, missed = time.monotonic(), []
        if run:
            self._told.update(notice.message for notice in run.notices.values())
        for message in self._cleanup.warnings().values():
            is_due = now - self._first_seen.setdefault(message, now) >= lag_s
            if is_due and message not in self._told:
                self._told.add(message)
                missed.append(message)
        return missed
