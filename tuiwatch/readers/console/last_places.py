"""Where each sort of line stood last, which tells one that starts over from one that is late."""

from collections.abc import Hashable

from tuiwatch.readers.console.findings import Findings, Topic


class LastPlaces:
    """A place is a step or an epoch. Each is kept with the run's tick at that time."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._last: dict[Hashable, tuple[int, int]] = {}
        self._late_lines: dict[Hashable, tuple[int, int]] = {}
        """For subjects whose first line was behind the run: that line, and the tick."""

    def get(self, subject: Hashable) -> tuple[int, int] | tuple[None, None]:
        return self._last.get(subject, (None, None))

    def note(self, subject: Hashable, place: int, tick: int) -> None:
        self._last[subject] = place, tick

    def forget_places(self) -> None:
        self._last.clear()

    def goes_back(
        self, subject: Hashable, place: int, tick: int, *, line: int, may_lead: bool
    ) -> bool:
        """Add a line that is behind the run. Returns whether its subject has started over."""
        last, last_tick = self.get(subject)
        self.note(subject, place, tick)
        if last is None:
            self._late_lines[subject] = line, tick
            return False
        goes_on = may_lead and place > last and last_tick == tick
        first_line, its_tick = self._late_lines.pop(subject, (None, None))
        if goes_on and its_tick == tick:
            self._findings.add(Topic.BEGINS_ATTEMPT, first_line)
        return goes_on or place < last
