"""Rank prefixes, and whose lines count where several ranks print the same."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tuiwatch.readers.console.layout import Layout
from tuiwatch.readers.console.vocabulary import Hint
from tuiwatch.readers.limits import MAX_SERIES
from tuiwatch.state.names import Split

PREFIX = re.compile(
    r"(?:\[(?:rank|default|trainer|gpu)[ :=]?(\d{1,9})(?:/\d+)?\]|\[\d+,(\d{1,9})\]<std(?:out|err)>"
    r"|rank[ =]?(\d{1,9})(?:/\d+)?(?=:| \|)(?: \|)?):? ?",
    re.IGNORECASE,
)
_LINES_TO_BE_ALONE = 5

Subject = tuple[tuple[str, ...], Split | None]
"""A line's names, and its split."""


@dataclass(slots=True)
class _Speaker:
    rank: int
    first_counters: list[str]
    lines: int = 0
    is_alone: bool = True
    has_taken_over: bool = False

    def is_succeeded_by(self, layout: Layout, numbers: Sequence[str]) -> bool:
        """Whether another rank's line takes its place, as after a resume on other GPUs.

        A rank that merely lags begins at the same step.
        """
        was_alone = self.is_alone and self.lines >= _LINES_TO_BE_ALONE
        return was_alone and _counters(layout, numbers) != self.first_counters


class Speakers:
    """For each subject, the lowest rank that prints it."""

    def __init__(self) -> None:
        self._by_subject: dict[Subject, _Speaker] = {}

    def counts(
        self,
        rank: int,
        layout: Layout,
        numbers: Sequence[str],
        take_back: Callable[[int, Subject], None],
    ) -> bool:
        """Whether this line counts. Calls `take_back` for a rank whose lines no longer do."""
        if len(self._by_subject) > MAX_SERIES:
            return True
        subject = subject_of(layout)
        speaker = self._by_subject.get(subject)
        if speaker is None:
            speaker = self._by_subject[subject] = _Speaker(rank, _counters(layout, numbers))
        elif rank != speaker.rank and speaker.is_succeeded_by(layout, numbers):
            speaker = _Speaker(rank, _counters(layout, numbers), has_taken_over=True)
            self._by_subject[subject] = speaker
        elif rank != speaker.rank:
            speaker.is_alone = False
            if rank < speaker.rank and not speaker.has_taken_over:
                take_back(speaker.rank, subject)
            speaker.rank = min(rank, speaker.rank)
        speaker.lines += 1
        return rank == speaker.rank

    def names_only_in(self, subject: Subject) -> list[str]:
        others = {name for other in self._by_subject if other != subject for name in other[0]}
        return [name for name in subject[0] if name not in others]


def subject_of(layout: Layout) -> Subject:
    return tuple(column.name for column in layout.columns), layout.split


def _counters(layout: Layout, numbers: Sequence[str]) -> list[str]:
    return [numbers[column.slot] for column in layout.columns if column.hint is Hint.COUNTER]
