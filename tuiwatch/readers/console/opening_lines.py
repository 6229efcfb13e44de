"""A job's opening is the lines from before its training. A new launch prints it again."""

from tuiwatch.readers.console.run_progress import RunProgress

_MOST_WORDINGS = 24
_FEWEST_AGAIN, _ENOUGH_AGAIN = 2, 6


class FirstWordings:
    """Numbers the wordings that come before any value or step is known."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def number_of(self, wording: str, *, has_begun: bool) -> int | None:
        numbers = self._numbers
        if not has_begun and len(numbers) < _MOST_WORDINGS:
            numbers.setdefault(wording, len(numbers))
        return numbers.get(wording)


class Opening:
    def __init__(self, progress: RunProgress) -> None:
        self.again: set[int] = set()
        """The wordings that have come again. The next line of training empties it."""
        self.attempt = self.tick = 0
        """The run's attempt at the first of those, and its tick at the last."""
        self._progress = progress
        self._wordings: set[int] = set()

    def add(self, wording: int, *, follows_values: bool) -> bool:
        """Returns whether the opening begins once more, with no line of training since the last."""
        progress = self._progress
        if not progress.has_trained:
            self._wordings.add(wording)
        if not progress.has_trained or wording not in self._wordings:
            return False
        has_bar_moved = progress.bar is not None and progress.tick != self.tick
        begins_anew = wording in self.again and (follows_values or has_bar_moved)
        if begins_anew or not self.again:
            self.again, self.attempt = set(), progress.restarts
        self.again.add(wording)
        self.tick = progress.tick
        return begins_anew

    @property
    def has_come_again(self) -> bool:
        """Some of it may be missing, as a download is that was needed only once."""
        half = (len(self._wordings) + 1) // 2
        return len(self.again) >= min(max(half, _FEWEST_AGAIN), _ENOUGH_AGAIN)
