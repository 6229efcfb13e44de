"""Two log handlers print each line twice, with other prefixes, and so as two kinds."""

from tuiwatch.readers.console.naming import LineSeries
from tuiwatch.readers.console.reading import Record


class HandlerCopies:
    def __init__(self) -> None:
        self._last: dict[bool, tuple[LineSeries, Record]] = {}
        """The last line with a step of its own, and the last without."""

    def is_a_copy(self, series: LineSeries, record: Record) -> bool:
        """Add a line. Returns whether the one before said the same in another form."""
        has_step = record.count is not None
        its_series, before = self._last.get(has_step, (series, record))
        self._last[has_step] = series, record
        if its_series is series or not (has_step or record.line == before.line + 1):
            return False
        is_same_place = (record.epoch, record.count) == (before.epoch, before.count)
        has_same_names = is_same_place and series.names == its_series.names
        is_copy = has_same_names and repr(record.values) == repr(before.values)  # NaN != NaN.
        if is_copy and not has_step:
            del self._last[has_step]  # The next line is a new point, even with the same value.
        return is_copy
