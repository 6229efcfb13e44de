"""Progress that a callback hears of at every batch, passed on only as often as can be seen."""

import time

import tuiwatch
from tuiwatch.core.events import EvaluationMark, Progress

EVERY_S = 0.25


class Pacer:
    def __init__(self) -> None:
        self._told_at = 0.0
        self._batches = 0

    def step(self, step: int, total: int | None, epoch: float | None = None) -> None:
        if self._is_due() or self._batches or step == total:
            tuiwatch.publish(Progress(step=step, total=total, epoch=epoch))
        self._batches = 0

    def evaluation_batch(self, total: int | None) -> None:
        before = self._batches if total is None or self._batches < total else 0
        count = self._batches = before + 1
        is_new_tenth = total and 10 * count // total > 10 * before // total
        if self._is_due() or is_new_tenth or count == 1:
            tuiwatch.publish(EvaluationMark(step=count, total=total))

    def end_evaluation(self) -> None:
        self._batches = 0

    def _is_due(self) -> bool:
        if (now := time.monotonic()) - self._told_at < EVERY_S:
            return False
        self._told_at = now
        return True
