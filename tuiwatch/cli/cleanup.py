"""Cleanup: what a run still has to do after its job ends, such as fetching a pod's results."""

import time
from typing import Protocol

from tuiwatch.state import Run


class Cleanup(Protocol):
    """How the foreground command reads a cleanup's progress without relying on the journal."""

    def warnings(self) -> dict[str, str]:
        """The run's warnings that have not been cleared, by the key of their notice."""

    def unfinished_work(self) -> str | None:
        """Sentences that tell the user what is not done yet; None once everything is done."""

    def close(self) -> None: ...


class MissedWarnings:
    """Finds the warnings that never arrived through the journal, as when the disk is full."""

    def __init__(self, cleanup: Cleanup) -> None:
        self._cleanup = cleanup
        self._first_seen: dict[str, float] = {}
        self._shown: set[str] = set()

    def take(self, run: Run | None, lag_s: float) -> list[str]:
        """Return the warnings still missing from the journal after `lag_s`, each only once."""
        now, missed = time.monotonic(), []
        if run:
            self._shown.update(notice.message for notice in run.notices.values())
        for message in self._cleanup.warnings().values():
            is_due = now - self._first_seen.setdefault(message, now) >= lag_s
            if is_due and message not in self._shown:
                self._shown.add(message)
                missed.append(message)
        return missed
