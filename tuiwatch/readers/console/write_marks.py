"""The steps at which a job printed lines that its pipe still holds back.

A bar makes room for each line and is then drawn again. If nothing stands between the two, the
line went to a buffered stream, and comes later.
"""

import math
from collections import deque
from collections.abc import Hashable, Sequence
from itertools import chain

EPOCH_ROUNDING = 0.005
"""Trainers print two decimals, so many steps of a long epoch have the same."""
_RELATIVE_ROUNDING = 0.0005
"""Others print four digits."""
_MOST_MARKS = 2000


class WriteMarks:
    def __init__(self) -> None:
        self._steps: deque[int] = deque(maxlen=_MOST_MARKS)
        self._last: tuple[int, Hashable] | None = None
        """The step and the kind of the last line that was matched."""
        self._epochs_per_step = 0.0, math.inf
        self._step = self._erasures = 0
        self._has_inner_bar = self._follows_inner_frame = False

    @property
    def are_pending(self) -> bool:
        return bool(self._steps)

    def may_date(self, epoch: float) -> bool:
        """Whether a mark may be of a line with this epoch. A bar over the epochs needs none."""
        if not self._steps or isinstance(epoch, float):
            return self.are_pending
        return 0 < 2 * epoch <= self._steps[0] or epoch == self._steps[0] == 0

    def note_erasure(self) -> None:
        self._erasures += 1

    def note_text(self) -> None:
        self._erasures, self._has_inner_bar = 0, False

    def note_inner_frame(self) -> None:
        self._has_inner_bar = self._follows_inner_frame = True

    def note_training_frame(self, step: int) -> None:
        if step < self._step:
            self.forget()
        # An inner bar is erased along with the training's for each line, and alone when it closes.
        lines = self._erasures - self._has_inner_bar
        if lines > 0 and not (self._steps and self._steps[-1] == step):
            self._steps.append(step)
        self._has_inner_bar &= lines > 0 or (self._follows_inner_frame and not self._erasures)
        self._step, self._erasures, self._follows_inner_frame = step, 0, False

    def forget(self) -> None:
        self._steps.clear()
        self._last, self._epochs_per_step = None, (0.0, math.inf)

    def match(
        self, lines: Sequence[tuple[float, Hashable]], now: int, *, may_be_on_time: bool
    ) -> list[int] | None:
        """A step for each line, from its epoch and its kind. None unless one epoch length fits all.

        The lines take the marks in their order. `now` is the step at which they came.
        """
        marks = [*self._steps, now]
        (least, most), last, at = self._epochs_per_step, self._last, 0
        steps = []
        for epoch, kind in lines:
            # An evaluation has the step of the training line before it.
            again = [(last[0], at)] if last else []
            onward = ((marks[n], n + 1) for n in range(at, len(marks)))
            choices = chain(onward, again) if last and last[1] is kind else chain(again, onward)
            for step, after in chain([(now, len(marks))] if may_be_on_time else [], choices):
                low, high = _epochs_per_step(epoch, step)
                if max(least, low) <= min(most, high):
                    least, most, last = max(least, low), min(most, high), (step, kind)
                    steps.append(step)
                    at = after
                    break
            else:
                self.forget()
                return None
        # Whole epochs fit any even marks, so those are in doubt if some are left over.
        if at < len(self._steps) and all(isinstance(epoch, int) for epoch, _ in lines):
            self.forget()
            return None
        self._steps = deque(marks[at:-1], maxlen=_MOST_MARKS)
        self._epochs_per_step, self._last = (least, most), last
        return steps


def _epochs_per_step(epoch: float, step: int) -> tuple[float, float]:
    """The least and the most, which no length fits if the first is the greater."""
    rounding = max(EPOCH_ROUNDING, epoch * _RELATIVE_ROUNDING)
    if step == 0:
        return (0.0, math.inf) if epoch == 0 else (math.inf, 0.0)
    return (epoch - rounding) / step, (epoch + rounding) / step
