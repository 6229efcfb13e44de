"""Keeps the first lines of an output, and reads them anew when later evidence changes a verdict.

The start of a log shows most of what there is to learn. After it, a new verdict holds from then
on, and releases the lines that were in doubt.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from tuiwatch.core.events import Event, Metric, Progress, Retraction, RunDescribed
from tuiwatch.readers.console.counting import Counting
from tuiwatch.readers.console.findings import Findings
from tuiwatch.readers.console.interpreter import Interpreter
from tuiwatch.readers.console.kinds import MAX_KINDS, Kind, Line
from tuiwatch.readers.console.publisher import evaluations_described
from tuiwatch.readers.revision import corrections
from tuiwatch.state.names import Split

MAX_LINES = 12_000
_MAX_NUMBERS = 300_000
_FREE_LINES, _READINGS_OF_A_LINE = 3000, 2
_MAX_ROUNDS = 4
_MAX_IN_DOUBT = 32

Entry = Line | Callable[[Interpreter], None]
"""A line, or something else that happened in the output."""


class History:
    def __init__(self, run: str, earlier: Counting) -> None:
        self._run, self._earlier = run, earlier
        self._findings = Findings()
        self.interpreter = Interpreter(run, earlier, self._findings)
        self._entries: list[Entry] | None = []
        self._published: list[Event] = []
        self._unsent: list[Event] = []
        self._lines_read_again = self._numbers = 0
        self._has_new_verdict = self._is_replacing = False
        self._in_doubt: dict[Kind, deque[tuple[Line, int | None]]] = {}

    def keeps_lines(self) -> bool:
        return self._entries is not None

    def take_events(self) -> list[Event]:
        self._collect()
        events, self._unsent = self._unsent, []
        return events

    def add(self, entry: Entry, changed: Iterable[Kind] = ()) -> None:
        """`changed` are the kinds whose verdict this entry has changed."""
        entries = self._entries
        if entries is None:
            self._add_late(entry, changed)
            return
        entries.append(entry)
        self._numbers += len(entry.numbers) if isinstance(entry, Line) else 0
        if self._is_replacing:
            return
        self._has_new_verdict |= bool(changed)
        if not (self._has_new_verdict and self._may_read_again):
            _apply(entry, self.interpreter)
        is_full = len(entries) >= MAX_LINES or self._numbers >= _MAX_NUMBERS
        if is_full and not self.interpreter.has_begun:
            del entries[: len(entries) // 2], self._published[:-1]
            self._numbers, is_full = self._numbers // 2, False
        if is_full or self._may_read_again:
            self.settle()
        self._collect()
        if is_full:
            self._entries, self._published = None, []
            self._findings.can_correct_lines = False

    def settle(self) -> None:
        """Read the kept lines again if anything has been learnt since they were read."""
        if self._entries is not None and (self._has_new_verdict or self._findings.is_news):
            self._read_again(Findings() if self._has_new_verdict else self._findings)

    @property
    def _may_read_again(self) -> bool:
        """An output that keeps surprising has to wait, so that the cost follows its length."""
        allowed = _FREE_LINES + _READINGS_OF_A_LINE * len(self._entries or ())
        return self._lines_read_again < allowed

    def leave_out(self, is_wrong: Callable[[Line], bool], names: Iterable[str]) -> None:
        """Take back some lines. If they are no longer kept, take back the series of `names`."""
        if self._entries is None:
            self._retract(names)
        else:
            self._entries = [e for e in self._entries if not (isinstance(e, Line) and is_wrong(e))]
            self._read_again(Findings())

    @contextmanager
    def replacing_lines(self) -> Iterator[None]:
        """The lines that are added meanwhile take the place of those that are kept."""
        self._collect()
        self._entries, self._numbers, self._is_replacing = [], 0, True
        yield
        self._is_replacing = False
        self._read_again(Findings())

    def _add_late(self, entry: Entry, changed: Iterable[Kind]) -> None:
        interpreter = self.interpreter
        for kind in changed:
            if kind.reading.curves:
                for line, step in self._in_doubt.pop(kind, ()):
                    interpreter.add_missed(line, step)
        _apply(entry, interpreter)
        if (
            isinstance(entry, Line)
            and not entry.kind.reading.curves
            and entry.kind.count <= _MAX_IN_DOUBT
        ):
            if len(self._in_doubt) >= MAX_KINDS:
                del self._in_doubt[next(iter(self._in_doubt))]
            self._in_doubt.setdefault(entry.kind, deque()).append(
                (entry, interpreter.progress.step)
            )

    def _read_again(self, findings: Findings) -> None:
        """Read every kept line with today's verdicts, until that brings no new finding."""
        assert self._entries is not None
        self._findings, self._has_new_verdict = findings, False
        for _ in range(_MAX_ROUNDS):
            findings.begin_reading()
            self.interpreter = new = Interpreter(self._run, self._earlier, findings)
            for entry in self._entries:
                _apply(entry, new)
            self._lines_read_again += len(self._entries)
            if not findings.is_news:
                break
        findings.is_news = False
        self._correct(new)

    def _correct(self, new: Interpreter) -> None:
        run, right = self._run, list(new.events)
        new.events.clear()
        corrected = corrections(self._published, right, run=run, source="console")
        self._unsent += corrected
        described = _evaluation_names(self._published)
        if news := new.publisher.evaluation_names.items() - described.items():
            self._unsent.append(evaluations_described(run, None, dict(news)))
        if (batch_names := new.publisher.batch_names) != _batch_names(self._published):
            self._unsent.append(RunDescribed(run=run, time=None, batch_metrics=batch_names))
        standing = _standing(right)
        if standing != _standing([*self._published, *corrected]):
            time = right[-1].time if right else None
            step, total = standing
            self._unsent.append(
                Progress(run=run, time=time, step=step, total=total, source="console")
            )
        self._published = right

    def _retract(self, names: Iterable[str]) -> None:
        self._collect()
        self._unsent += [
            Retraction(run=self._run, time=None, name=name, source="console") for name in names
        ]

    def _collect(self) -> None:
        events = self.interpreter.events
        self._unsent += events
        if self._entries is not None:
            self._published += events
        events.clear()


def _apply(entry: Entry, interpreter: Interpreter) -> None:
    if isinstance(entry, Line):
        interpreter.add(entry)
    else:
        entry(interpreter)


def _evaluation_names(events: Iterable[Event]) -> dict[str, Split]:
    return {
        name: "validation" if name in event.validation_metrics else "test"
        for event in events
        if type(event) is RunDescribed
        for name in event.evaluation_metrics
    }


def _batch_names(events: Iterable[Event]) -> tuple[str, ...]:
    lists = [e.batch_metrics for e in events if type(e) is RunDescribed and e.batch_metrics]
    return lists[-1] if lists else ()


def _standing(events: Iterable[Event]) -> tuple[int | None, int | None]:
    """The step and the total that these events leave a run with."""
    step = total = None
    for event in events:
        if type(event) is Progress:
            step, total = event.step, event.total
        elif type(event) is Metric:
            if event.step is not None and (step is None or event.step > step):
                step = event.step
            total = event.total or total
        elif type(event) is Retraction and event.name is None:
            step = total = None
    return step, total
