"""The line that training really took, through a run's attempts.

An attempt that resumes at some step supersedes the earlier attempts' points from that step on.
"""

import math
import weakref
from dataclasses import dataclass

from tuiwatch.state.series import Series


@dataclass(slots=True)
class AttemptLines:
    """One series, split. Without further attempts, `taken` is the series itself."""

    taken: Series
    superseded: list[Series]


def superseded_spans(series: Series) -> list[range]:
    """The indexes of the superseded points: at most one span for each attempt, in order."""
    spans: list[range] = []
    resumed_at, starts_over, end = math.inf, False, len(series)
    for start, attempt_starts_over in reversed([(0, False), *series.later_attempts]):
        cut = start if starts_over else end
        while cut > start and series.steps[cut - 1] >= resumed_at:
            cut -= 1
        if cut < end:
            spans.insert(0, range(cut, end))
        if start < end and series.steps[start] < resumed_at:
            resumed_at = series.steps[start]
        starts_over, end = starts_over or attempt_starts_over, start
    return spans


@dataclass(slots=True)
class _Known:
    shape: object
    lines: AttemptLines
    length: int


_known: "weakref.WeakKeyDictionary[Series, _Known]" = weakref.WeakKeyDictionary()


def lines_of(series: Series) -> AttemptLines:
    """The series' lines. While it only grows, the cost is that of its new points."""
    if not series.later_attempts:
        return AttemptLines(series, [])
    shape = series.generation, len(series.later_attempts), series.has_points_in_newest_attempt
    known = _known.get(series)
    if known is None or known.shape != shape:
        known = _known[series] = _Known(shape, AttemptLines(Series(series.name), []), 0)
        for span in superseded_spans(series):
            known.lines.taken.extend_from(series, known.length, span.start)
            known.lines.superseded.append(dropped := Series(series.name))
            # From the last point that was kept, so that it is drawn as a branch.
            branches = span.start > known.length
            dropped.extend_from(series, span.start - 1 if branches else span.start, span.stop)
            known.length = span.stop
    known.lines.taken.extend_from(series, known.length, len(series))
    known.length = len(series)
    return known.lines
