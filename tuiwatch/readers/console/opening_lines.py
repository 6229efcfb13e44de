"""A job that is launched again prints its opening again: the lines from before its training.

That alone proves nothing, since a loop may have a banner, and a data loader's workers may import
the script in every epoch. It only settles a counter that then fails to go forward.
"""

from collections.abc import Hashable
from dataclasses import dataclass

from tuiwatch.readers.console.findings import Findings, Topic
from tuiwatch.readers.console.kinds import MAX_KINDS
from tuiwatch.readers.console.reading import Record
from tuiwatch.readers.console.run_progress import RunProgress

_MOST_WORDINGS = 24
_FEWEST_AGAIN, _ENOUGH_AGAIN = 2, 6
_FEWEST_WITHOUT_AN_EPOCH = 3
"""Batches that start again may only begin an epoch, so that takes more evidence."""
_TURNS_FOR_A_BANNER = 4


class FirstWordings:
    """Numbers the wordings that come before any value or step is known."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def number_of(self, wording: str, *, has_begun: bool) -> int | None:
        numbers = self._numbers
        if not has_begun and len(numbers) < _MOST_WORDINGS:
            numbers.setdefault(wording, len(numbers))
        return numbers.get(wording)


@dataclass(slots=True)
class _Kind:
    """A kind of training line, as of its last."""

    place: tuple[float, int]
    """Its epoch and its count."""
    lines: int = 1
    openings: int = 1
    """How many of its lines have come after the opening."""


class Relaunches:
    def __init__(self, progress: RunProgress, findings: Findings) -> None:
        self.count = 0
        """Of the attempts that were begun here."""
        self._progress, self._findings = progress, findings
        self._opening: set[int] = set()
        self._again: set[int] = set()
        """The opening's wordings that have come since the last line of training."""
        self._attempt_before = 0
        """The attempt in which the first of those came."""
        self._turns_that_went_on = 0
        """How often in a row the opening came again, and the training just went on."""
        self._has_decided = False
        self._kinds: dict[Hashable, _Kind] = {}

    def note_wording(self, number: int) -> None:
        if not self._progress.has_trained:
            self._opening.add(number)
        elif number in self._opening:
            if not self._again:
                self._attempt_before = self._progress.restarts
            self._again.add(number)

    def follow(self, line: Record) -> bool:
        """Returns whether this line with values is a new launch's first, and begins its attempt."""
        last = self._kinds.get(line.kind) if self._again else None
        if last is None or self._progress.bar or not self._has_opened_again:
            return False
        last.openings += 1
        is_same_attempt = self._attempt_before == self._progress.restarts
        goes_on = is_same_attempt and self._place_of(line) > last.place
        self._turns_that_went_on = self._turns_that_went_on + 1 if goes_on else 0
        has_always_opened = last.openings > last.lines >= _TURNS_FOR_A_BANNER
        if has_always_opened or self._turns_that_went_on >= _TURNS_FOR_A_BANNER:
            self._findings.add(Topic.OPENING_IS_A_BANNER, is_news=self._has_decided)
            return False
        if goes_on or not is_same_attempt or not self._is_enough_for(line):
            return False
        self._has_decided = True
        if line.epoch is None and (line.count or 0) < last.place[1]:
            self._progress.has_failed = True  # The fall is then not taken for another pass.
        else:
            self.count += 1
            self._progress.relaunch(line)
        return True

    def note_training_line(self, line: Record) -> None:
        place = self._place_of(line)
        if last := self._kinds.get(line.kind):
            last.place, last.lines = place, last.lines + 1
        elif len(self._kinds) < MAX_KINDS:
            self._kinds[line.kind] = _Kind(place)
        self._again.clear()

    @property
    def _has_opened_again(self) -> bool:
        half = (len(self._opening) + 1) // 2
        is_enough = len(self._again) >= min(max(half, _FEWEST_AGAIN), _ENOUGH_AGAIN)
        return is_enough and not self._findings.get(Topic.OPENING_IS_A_BANNER)

    def _is_enough_for(self, line: Record) -> bool:
        if line.epoch is not None or self._progress.may_repeat_epoch:
            return True
        return line.count is not None and len(self._again) >= _FEWEST_WITHOUT_AN_EPOCH

    def _place_of(self, line: Record) -> tuple[float, int]:
        epoch = self._progress.epochs.number if line.epoch is None else line.epoch
        return epoch or 0, line.count or 0
