"""Lines that come again without making a curve: an attempt's settings, or several results."""

from collections import Counter
from collections.abc import Hashable

from tuiwatch.readers.console.findings import Findings, Topic
from tuiwatch.readers.console.kinds import MAX_KINDS
from tuiwatch.readers.console.run_progress import RunProgress

_LINES_FOR_A_VERDICT = 3


class OneOffs:
    def __init__(self, progress: RunProgress, findings: Findings) -> None:
        self._progress, self._findings = progress, findings
        self._results = Counter[Hashable]()
        self._seen: dict[Hashable, tuple[int, int]] = {}
        """For each kind, its lines so far and the attempt of its first."""

    def place_in_list(self, kind: Hashable) -> int:
        self._results[kind] += 1
        return self._results[kind] - 1

    def describes_attempts(self, kind: Hashable) -> bool:
        """Add a line. Returns whether its kind comes about as often as the run starts anew."""
        verdict: bool | None = self._findings.get(Topic.ONCE_AN_ATTEMPT, kind)
        if verdict is False or (kind not in self._seen and len(self._seen) >= MAX_KINDS):
            return False
        lines, first_attempt = self._seen.get(kind, (0, self._progress.restarts))
        self._seen[kind] = lines + 1, first_attempt
        if lines + 1 >= _LINES_FOR_A_VERDICT:
            # An attempt shows only at its first step, and some end before that.
            is_once = 2 * (self._progress.restarts - first_attempt) >= lines
            self._findings.add(
                Topic.ONCE_AN_ATTEMPT, kind, is_once, is_news=is_once or bool(verdict)
            )
            return is_once
        return bool(verdict)
