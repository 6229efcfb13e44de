"""Limits how often a callback publishes progress, since frameworks call it for every batch."""

import time

import tuiwatch
from tuiwatch.core.events import EvaluationMark, Progress

INTERVAL_S = 0.25


class ProgressThrottle:
    def __init__(self) -> None:
        self._published_at = 0.0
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
        if (now := time.monotonic()) - self._published_at < INTERVAL_S:
            return False
        self._published_at = now
        return True
