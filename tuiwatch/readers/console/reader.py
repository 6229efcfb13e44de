"""Joins the stages."""

import re
from collections.abc import Sequence

from tuiwatch.core.events import Event, Metric
from tuiwatch.readers.console.patterns import check_patterns
from tuiwatch.readers.decoding import Decoder

_STEP = re.compile(r"\bstep[ =:]+(\d+)(?:/(\d+))?")
_PAIR = re.compile(r"\b([a-z_/]+)[ =:]+(-?\d+\.\d+(?:e-?\d+)?|nan|inf)")


class ConsoleReader:
    def __init__(self, run: str, *, patterns: Sequence[str] = (), parse: bool = True) -> None:
        check_patterns(patterns)
        self._run, self._parse, self._decoder, self._tail = run, parse, Decoder(), ""

    def feed(self, data: bytes, time: float | None) -> list[Event]:
        *lines, self._tail = re.split("[\r\n]", self._tail + self._decoder.decode(data))
        events: list[Event] = []
        for line in lines if self._parse else ():
            step, values = _STEP.search(line), {n: float(v) for n, v in _PAIR.findall(line)}
            if step and values:
                total = int(step[2]) if step[2] else None
                events.append(
                    Metric(
                        run=self._run,
                        time=time,
                        values=values,
                        step=int(step[1]),
                        total=total,
                        source="console",
                    )
                )
        return events

    def close(self) -> list[Event]:
        return self.feed(b"\n", None)
