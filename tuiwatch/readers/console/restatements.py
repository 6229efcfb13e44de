"""A value that another kind of line has just given.

Two log handlers print each line twice, with other prefixes. And a line with an evaluation's results
often repeats the training loss.
"""

from collections import deque

from tuiwatch.readers.console.naming import LineSeries
from tuiwatch.readers.console.reading import Record

_LINES_AT_A_STEP = 8

_Line = tuple[LineSeries, Record, dict[str, float]]


class Restatements:
    def __init__(self) -> None:
        self._tick = 0
        self._lines: deque[_Line] = deque(maxlen=_LINES_AT_A_STEP)
        """The last ones since the step changed."""

    def news_in(self, line: Record, series: LineSeries, tick: int) -> dict[str, float]:
        """Add a line that has its step. Returns its values by name, without the restated ones."""
        values = dict(zip(series.names, line.values, strict=True))
        if tick != self._tick:
            self._tick = tick
            self._lines.clear()
        for its_series, before, given in self._lines:
            if before.kind is not line.kind and _may_restate(line, series, before, its_series):
                values = {n: v for n, v in values.items() if repr(v) != repr(given.get(n))}
        self._lines.append((series, line, values))
        return values


def _may_restate(line: Record, series: LineSeries, before: Record, its_series: LineSeries) -> bool:
    """Without an exact counter, only a whole copy right below a line is the same point."""
    if line.reading.bar or before.reading.bar:
        return False  # Its frames repeat their values anyway, and are sifted as such.
    if (line.epoch, line.count, line.step) != (before.epoch, before.count, before.step):
        return False
    is_rounded = line.reading.step is not None and line.reading.step.scale > 1
    has_counter = line.count is not None or (line.epoch is not None and line.step is not None)
    if has_counter and not is_rounded:
        return True
    is_a_copy = series.names == its_series.names and repr(line.values) == repr(before.values)
    return is_a_copy and line.line == before.line + 1
