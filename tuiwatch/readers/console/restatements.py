"""A value that another kind of line has just given.

Two log handlers print each line twice, with other prefixes. And a line with an evaluation's results
often repeats the training loss.
"""

from collections import deque

from tuiwatch.readers.console.findings import Findings, Topic
from tuiwatch.readers.console.naming import LineSeries
from tuiwatch.readers.console.reading import Record

_LINES_AT_A_STEP = 8

_Values = dict[str, float]


class Restatements:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._tick = 0
        self._lines: deque[tuple[Record, _Values]] = deque(maxlen=_LINES_AT_A_STEP)
        """The last ones since the step changed, each with the values that it added."""

    def news_in(self, line: Record, series: LineSeries, tick: int) -> _Values:
        """Add a line that has its step. Returns its values by name, without the restated ones."""
        values = dict(zip(series.names, line.values, strict=True))
        if tick != self._tick:
            self._tick = tick
            self._lines.clear()
        for before, given in self._lines:
            if before.kind is not line.kind and self._restates(line, values, before, given):
                values = {name: value for name, value in values.items() if name not in given}
        self._lines.append((line, values))
        return values

    def _restates(self, line: Record, values: _Values, before: Record, given: _Values) -> bool:
        if line.reading.bar or before.reading.bar:
            return False  # Its frames repeat their values anyway, and are sifted as such.
        is_at_its_place = (line.epoch, line.count) == (before.epoch, before.count)
        shared = values.keys() & given.keys()
        if not (shared and is_at_its_place and line.step == before.step):
            return False
        agrees = all(repr(values[name]) == repr(given[name]) for name in shared)  # NaN != NaN.
        if values.keys() == given.keys():
            return agrees and (_has_an_exact_place(line) or line.line == before.line + 1)
        return _has_an_exact_place(line) and self._has_always_agreed(line, before, agrees=agrees)

    def _has_always_agreed(self, line: Record, before: Record, *, agrees: bool) -> bool:
        """Two episodes may have the same reward by chance, and two splits an accuracy of 100."""
        kinds = line.kind, before.kind
        verdict = self._findings.get(Topic.RESTATES, kinds)
        if verdict is False:
            return False
        self._findings.add(Topic.RESTATES, kinds, agrees, is_news=bool(verdict))
        return agrees


def _has_an_exact_place(line: Record) -> bool:
    is_rounded = line.reading.step is not None and line.reading.step.scale > 1
    has_counter = line.count is not None or (line.epoch is not None and line.step is not None)
    return has_counter and not is_rounded
