"""Limits on what the readers accept, so that no input takes unbounded time or memory."""

from collections.abc import Iterable

from msgspec.structs import replace

from tuiwatch.core.events import Event, Metric, Notice

MAX_LINE_LENGTH = 64 << 10
"""Characters in a line of console output."""
MAX_RECORD_BYTES = 16 << 20
"""Bytes in a line of a table or of JSON Lines."""
MAX_DOCUMENT_BYTES = 256 << 20
"""Bytes in a JSON file that has to be read whole."""
MAX_SERIES = 10_000
MAX_NAME_LENGTH = 256


class SeriesLimit:
    """Admits the first `MAX_SERIES` names of a run, and gives one notice if there are more."""

    def __init__(self, run: str) -> None:
        self._run = run
        self._names: set[str] = set()
        self._reported = False

    @property
    def is_reached(self) -> bool:
        """Whether a series has been left out."""
        return self._reported

    def pass_on(self, new: Iterable[Event], events: list[Event]) -> None:
        """Append the `new` events, without the series that are past the limit."""
        for event in new:
            if type(event) is not Metric or self._names.issuperset(event.values):
                events.append(event)
            elif values := self.admit(event.values, events):
                events.append(replace(event, values=values))

    def admit(self, values: dict[str, float], events: list[Event]) -> dict[str, float]:
        if self._names.issuperset(values):
            return values
        for name in values:
            if len(self._names) < MAX_SERIES and len(name) <= MAX_NAME_LENGTH:
                self._names.add(name)
        admitted = {name: value for name, value in values.items() if name in self._names}
        if len(admitted) < len(values) and not self._reported:
            self._reported = True
            message = (
                f"Some series are left out: a run can have {MAX_SERIES:,}, "
                f"with names of up to {MAX_NAME_LENGTH} characters."
            )
            events.append(Notice(run=self._run, time=None, key="series-limit", message=message))
        return admitted
