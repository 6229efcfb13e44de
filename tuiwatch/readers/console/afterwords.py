"""A line whose counter goes back, though no training goes on from there.

Scripts end by testing their best checkpoint, or by printing its line again, in the wording that
they used all along. Taken for a new attempt, that line would supersede the rest of the run.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from tuiwatch.readers.console.findings import Findings, Topic
from tuiwatch.readers.console.kinds import MAX_KINDS
from tuiwatch.readers.console.reading import Record
from tuiwatch.readers.console.recaps import Recaps
from tuiwatch.readers.console.run_progress import RunProgress
from tuiwatch.readers.console.vocabulary import RESUME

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


class _Presumed(NamedTuple):
    place: _Place
    values: list[float]
    attempt: int
    must_be_last: bool
    """Nothing else speaks for it: it has new values, and no message says why."""


class Afterwords:
    """Such a line is presumed to be one. If training does go on from it, it is read again."""

    def __init__(self, progress: RunProgress, findings: Findings, recaps: Recaps) -> None:
        self._progress, self._findings, self._recaps = progress, findings, recaps
        self._courses: dict[Hashable, _Course] = {}
        self._has_had_an_objective = False
        self._presumed: dict[Hashable, _Presumed] = {}
        """By kind, those since the training last counted."""

    def judge(self, line: Record, *, is_training: bool, follows_opening: bool) -> Afterword | None:
        """Add a line with values, before it is placed."""
        trains = is_training and line.reading.has_objective
        self._has_had_an_objective |= trains
        if line.count is None and line.epoch is None:
            return None
        place, course = _place_of(line), self._course_of(line)
        may_be_one = place < course.last and not follows_opening and self._may_be_one(line, course)
        if may_be_one and (afterword := self._presume(line, course, trains=trains)):
            return afterword
        course.last, course.tick = place, self._progress.tick
        if self._presumed:
            self._review(line, trains=trains)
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

    def _may_be_one(self, line: Record, course: _Course) -> bool:
        progress, lead = self._progress, self._progress.lead
        if progress.passes.has_failed or self._findings.get(Topic.GOES_BACK_TO_TRAIN, line.kind):
            return False
        if line.occasion == RESUME or not (line.occasion or self._findings.can_correct_lines):
            return False
        if line.epoch is None and lead and lead.per_epoch:
            return False  # Such a count goes back with every epoch.
        has_named_the_epoch = line.count is None and course.last[0] == progress.epochs.number
        if has_named_the_epoch and lead and course.tick != progress.tick:
            return False  # It sums up the batches above it, which are a new launch's.
        return progress.has_passed(line)

    def _presume(self, line: Record, course: _Course, *, trains: bool) -> Afterword | None:
        place, before = _place_of(line), self._presumed.get(line.kind)
        if before and before.place != place:
            return None
        if before and repr(before.values) == repr(line.values):  # NaN != NaN.
            return Afterword.QUOTE
        is_at_the_start = place <= course.first
        if not is_at_the_start and self._recaps.is_quoted_by(line):
            afterword = Afterword.QUOTE
        elif trains or not self._has_trained or (is_at_the_start and course.is_first_a_baseline):
            return None
        else:
            afterword = Afterword.RESULT
        must_be_last = afterword is Afterword.RESULT and not line.occasion
        attempt = self._progress.restarts
        self._presumed[line.kind] = _Presumed(place, line.values, attempt, must_be_last)
        return afterword

    def _review(self, line: Record, *, trains: bool) -> None:
        """`line` is a later one that is no afterword."""
        progress = self._progress
        for kind, presumed in list(self._presumed.items()):
            has_gone_back = presumed.attempt != progress.restarts or progress.has_passed(line)
            if not (has_gone_back or trains or line.kind is kind):
                continue
            del self._presumed[kind]
            if _place_of(line) >= presumed.place and (has_gone_back or presumed.must_be_last):
                self._findings.add(Topic.GOES_BACK_TO_TRAIN, kind)


def _place_of(line: Record) -> _Place:
    return line.epoch or 0, line.count or 0
