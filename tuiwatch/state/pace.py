"""When a run last got further, and how long it usually takes to. Mere output does not count."""

import math
from collections import deque
from collections.abc import Sequence

from tuiwatch.core.events import Metric, OtherWorkSeen
from tuiwatch.core.events.metrics import Origin
from tuiwatch.state.names import is_evaluation, is_measure

STEPS_FOR_A_PACE = 3
_RECENT_GAPS = 8
_METRICS_EXAMINED = 32


class Pace:
    """Progress is a new step, a new value of a measure, or the next item of other counted work."""

    def __init__(self) -> None:
        self.progressed_at: float | None = None
        self.longest_gap_s = 0.0
        self.has_announced_pause = False
        """Whether the output has spoken of saving or evaluating since the last step."""
        self._recent_gaps: deque[float] = deque(maxlen=_RECENT_GAPS)
        self._steps: dict[Origin, int] = {}
        self._prompt_steps = 0
        self._is_undated = False
        self._values: dict[str, float] = {}

    @property
    def is_known(self) -> bool:
        """A file's steps do not make it known: they may reach the disk long after they are made."""
        return self._prompt_steps >= STEPS_FOR_A_PACE

    @property
    def usual_gap_s(self) -> float:
        """The longest of the latest gaps."""
        return max(self._recent_gaps, default=0.0)

    def add_metrics(self, metrics: Sequence[Metric], longest_gap_s: float) -> None:
        """`longest_gap_s` is the longest time between two of them."""
        if len(metrics) > _METRICS_EXAMINED:
            metrics = self._pass_over_history(metrics, longest_gap_s)
        for metric in metrics:
            is_new_step = self.add_step(metric.source, metric.step, metric.time)
            if not is_new_step and self._has_new_measure(metric):
                self.add_progress(metric.time)
            self._values |= metric.values

    def add_step(self, source: Origin, step: int | None, time: float | None) -> bool:
        """False if the step is not a new one."""
        if step is None or step == self._steps.get(source):
            return False
        self._steps[source] = step
        if source != "file":
            self._prompt_steps += 1
            self.has_announced_pause = False
        self.add_progress(time)
        return True

    def add_other_work(self, event: OtherWorkSeen) -> None:
        self.has_announced_pause |= event.is_announced
        if event.has_advanced:
            self.add_progress(event.time)

    def add_progress(self, time: float | None) -> None:
        self._is_undated = time is None
        if time is None:
            return
        if self.progressed_at is not None and (gap := time - self.progressed_at) > 0:
            self._recent_gaps.append(gap)
            self.longest_gap_s = max(self.longest_gap_s, gap)
        self.progressed_at = max(time, self.progressed_at or time)

    def add_output(self, time: float | None) -> None:
        """Progress that was made unwatched may be as late as the output that follows it."""
        if self._is_undated:
            self.add_progress(time)

    def _pass_over_history(self, metrics: Sequence[Metric], gap_s: float) -> Sequence[Metric]:
        """Count all before the last step as progress, and return the few that are left to judge."""
        first, last_step = metrics[0], metrics[-1].step
        rest = metrics[-_METRICS_EXAMINED:]
        if last_step is not None and rest[0].step == last_step:
            rest = [next(metric for metric in metrics if metric.step == last_step), *rest]
        if rest[0] is not first:
            self.add_step(first.source, first.step, first.time)
            self.longest_gap_s = max(self.longest_gap_s, gap_s)
            self.progressed_at = max(self.progressed_at or 0.0, rest[0].time or 0.0) or None
        return rest

    def _has_new_measure(self, metric: Metric) -> bool:
        """A stuck job may go on printing its last loss, or a count of its retries."""
        return any(
            math.isfinite(value) and value != self._values.get(name)
            for name, value in metric.values.items()
            if is_measure(name) or is_evaluation(name)
        )
