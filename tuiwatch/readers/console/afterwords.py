"""A line whose counter goes back, though no training goes on from there.

Scripts end by testing their best checkpoint, or by printing its line again, in the wording that
they used all along. Taken for a new attempt, that line would supersede the rest of the run.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from enum import Enum, auto

from tuiwatch.readers.console.findings import Findings, Topic
from tuiwatch.readers.console.kinds import MAX_KINDS
from tuiwatch.readers.console.reading import Record
from tuiwatch.readers.console.recaps import Recaps
from tuiwatch.readers.console.run_progress import RunProgress

_Place = tuple[float, int]
"""A line's epoch and count."""


class Afterword(Enum):
    QUOTE = auto()
    """It only repeats an earlier line."""
    RESULT = auto()


@dataclass(slots=True)
class _Course:
    """Of the lines of one kind, in one attempt."""

    attempt: int
    first: _Place
    last: _Place
    is_first_a_baseline: bool
    tick: int = 0
    """The run's, at its last line."""


class Afterwords:
    """Such a line is presumed to be one. If training does go on from it, it is read again."""

    def __init__(self, progress: RunProgress, findings: Findings, recaps: Recaps) -> None:
        self._progress, self._findings, self._recaps = progress, findings, recaps
        self._courses: dict[Hashable, _Course] = {}
        self._has_had_an_objective = False
        self._presumed: dict[Hashable, tuple[_Place, list[float]]] = {}
        """By kind, the place and the values of those since the last other line that counts."""
        self._attempt = 0

    def judge(self, line: Record, *, is_training: bool) -> Afterword | None:
        """Add a line with values, before it is placed."""
        trains = is_training and line.reading.has_objective
        self._has_had_an_objective |= trains
        if line.count is None and line.epoch is None:
            return None
        place, course = _place_of(line), self._course_of(line)
        if place < course.last and (afterword := self._presume(line, course, trains=trains)):
            return afterword
        course.last, course.tick = place, self._progress.tick
        if self._presumed:
            self._review(line)
        return None

    @property
    def _has_trained(self) -> bool:
        return self._has_had_an_objective or self._progress.bar is not None

    def _course_of(self, line: Record) -> _Course:
        course, attempt = self._courses.get(line.kind), self._progress.restarts
        if course is None or course.attempt != attempt:
            if len(self._courses) >= MAX_KINDS:
                self._courses.clear()
            is_baseline = course.is_first_a_baseline if course else not self._has_trained
            course = _Course(attempt, _place_of(line), _place_of(line), is_baseline)
            self._courses[line.kind] = course
        return course

    def _presume(self, line: Record, course: _Course, *, trains: bool) -> Afterword | None:
        if self._findings.get(Topic.GOES_BACK_TO_TRAIN, line.kind) or not self._is_behind(line):
            return None
        place = _place_of(line)
        its_place, its_values = self._presumed.get(line.kind, (place, None))
        if place != its_place or self._ends_a_pass(line, course):
            return None
        is_at_the_start = place <= course.first
        is_doubled = repr(its_values) == repr(line.values)  # NaN != NaN.
        if is_doubled or (not is_at_the_start and self._recaps.is_quoted_by(line)):
            afterword = Afterword.QUOTE
        elif trains or not self._has_trained or (is_at_the_start and course.is_first_a_baseline):
            return None
        else:
            afterword = Afterword.RESULT
        self._presumed[line.kind], self._attempt = (place, line.values), self._progress.restarts
        return afterword

    def _is_behind(self, line: Record) -> bool:
        """A count that starts again with each epoch goes back all the time."""
        lead = self._progress.lead
        may_wrap = line.epoch is None and lead is not None and lead.per_epoch
        return not may_wrap and self._progress.has_passed(line)

    def _ends_a_pass(self, line: Record, course: _Course) -> bool:
        """Where only the summaries below batches name the epoch, it is a new launch's summary."""
        has_named_the_epoch = line.count is None and course.last[0] == self._progress.epochs.number
        has_batches = self._progress.lead is not None and course.tick != self._progress.tick
        return has_named_the_epoch and has_batches

    def _review(self, line: Record) -> None:
        """`line` is the next one that is no afterword."""
        presumed, self._presumed = self._presumed, {}
        has_gone_back = self._attempt != self._progress.restarts or self._progress.has_passed(line)
        for kind, (place, _) in presumed.items():
            if has_gone_back and _place_of(line) >= place:
                self._findings.add(Topic.GOES_BACK_TO_TRAIN, kind)


def _place_of(line: Record) -> _Place:
    return line.epoch or 0, line.count or 0
