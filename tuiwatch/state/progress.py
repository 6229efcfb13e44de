"""Progress and ETA, for training steps and for stages."""

import itertools
from collections import deque
from dataclasses import dataclass, field
from typing import Self

from msgspec.structs import asdict

from tuiwatch.core.events import ItemFailed
from tuiwatch.core.events.summaries import StageSummary

_WINDOW_S = 600.0
_SAMPLES = 128
_FAILURES = 5
_SKIPPING_FACTOR = 5
"""First steps that went by this many times faster than the latest were skipped, not trained."""


@dataclass(slots=True)
class Steps:
    """Training progress as reported by one source."""

    step: int | None = None
    total: int | None = None
    epoch: float | None = None
    ended: bool = False
    restarts: int = 0
    _samples: list[tuple[float, int]] = field(default_factory=list)
    _latest: tuple[float, int] | None = None

    def advance(self, step: int | None, time: float | None) -> None:
        """Move forward to `step`. An earlier or unknown step is ignored."""
        if step is not None and (self.step is None or step > self.step):
            self.step = step
            if time is not None:
                self._sample(time, step)

    def correct(self, step: int | None, time: float | None) -> None:
        """Set the step, even to an earlier one. Going back restarts the rate estimate."""
        if step is None or (self.step is not None and step < self.step):
            self.step, self._samples, self._latest, self.ended = None, [], None, False
        self.advance(step, time)

    @property
    def samples(self) -> list[tuple[float, int]]:
        """Some moments of the run, each with the step that it had reached."""
        return self._samples

    @property
    def stepped_at(self) -> float | None:
        """When the latest step with a known time was made."""
        return self._latest[0] if self._latest else None

    @property
    def steps_per_s(self) -> float | None:
        """The step rate, pauses included, over ten minutes or a long run's last quarter."""
        if self._latest is None:
            return None
        now, step = self._latest
        earlier = [sample for sample in self._samples if sample[0] < now]
        del earlier[: _skipped_samples([*earlier, self._latest])]
        if len(earlier) > 2:
            del earlier[0]  # The first step is slowed by compilation and warm-up.
        if not earlier:
            return None
        start = now - max(_WINDOW_S, (now - earlier[0][0]) / 4)
        then, before = next((sample for sample in earlier if sample[0] >= start), earlier[-1])
        return (step - before) / (now - then)

    @property
    def eta_s(self) -> float | None:
        rate = self.steps_per_s
        if not rate or self.ended or self.step is None or not self.total:
            return None
        return (self.total - self.step) / rate if self.step < self.total else None

    def _sample(self, time: float, step: int) -> None:
        self._latest = (time, step)
        if not self._samples or time - self._samples[-1][0] >= 1:
            self._samples.append(self._latest)
            if len(self._samples) > _SAMPLES:
                del self._samples[2::2]


def _skipped_samples(samples: list[tuple[float, int]]) -> int:
    """How many samples date from before a resumed job had wound forward to its checkpoint."""
    speeds = [(b - a) / (t - s) for (s, a), (t, b) in itertools.pairwise(samples) if t > s]
    if len(speeds) < 2:
        return 0
    too_fast = _SKIPPING_FACTOR * sorted(speeds[-5:])[(len(speeds[-5:]) - 1) // 2]
    # Start-up may come before the skipping, and make the first span slow.
    first = 0 if speeds[0] > too_fast else 1
    skipped = len(list(itertools.takewhile(lambda speed: speed > too_fast, speeds[first:])))
    # The next span may still hold the last of the skipped steps.
    return min(first + skipped + 1, len(speeds) - 1) if skipped else 0


@dataclass(slots=True)
class Stage:
    """Progress of work that is counted in items, not in training steps."""

    name: str
    total: int | None = None
    started_at: float | None = None
    counted_at: float | None = None
    done: int = 0
    failed: int = 0
    retries: int = 0
    finished: bool = False
    failures: deque[ItemFailed] = field(default_factory=lambda: deque(maxlen=_FAILURES))

    @classmethod
    def from_summary(cls, summary: StageSummary) -> Self:
        stage = cls(**asdict(summary))
        stage.failures = deque(summary.failures, _FAILURES)
        return stage

    @property
    def count(self) -> int:
        counted = self.done + self.failed
        return counted if self.total is None else min(counted, self.total)

    @property
    def eta_s(self) -> float | None:
        if self.finished or not (self.total and self.count and self.started_at and self.counted_at):
            return None
        return (self.counted_at - self.started_at) / self.count * (self.total - self.count)
