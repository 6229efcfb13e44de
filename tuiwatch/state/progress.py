"""How far work has come, and how long the rest will take."""

from collections import deque
from dataclasses import dataclass, field

from tuiwatch.core.events import ItemFailed

_WINDOW_S = 600.0
_SAMPLES = 128


@dataclass(slots=True)
class Steps:
    """Training's progress, as one source tells it."""

    step: int | None = None
    total: int | None = None
    epoch: float | None = None
    ended: bool = False
    _samples: list[tuple[float, int]] = field(default_factory=list)
    _latest: tuple[float, int] | None = None

    def rise(self, step: int | None, time: float | None) -> None:
        if step is not None and (self.step is None or step > self.step):
            self.step = step
            if time is not None:
                self._sample(time, step)

    def correct(self, step: int | None, time: float | None) -> None:
        """Stand at exactly `step`."""
        if step is None or (self.step is not None and step < self.step):
            self.step, self._samples, self._latest, self.ended = None, [], None, False
        self.rise(step, time)

    @property
    def steps_per_s(self) -> float | None:
        """Over the last ten minutes, or the last quarter of a long run; pauses included."""
        if self._latest is None:
            return None
        now, step = self._latest
        earlier = [sample for sample in self._samples if sample[0] < now]
        if len(earlier) > 2:
            del earlier[0]  # The first step pays for compiling and warming up.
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


@dataclass(slots=True)
class Stage:
    """Counted work other than steps."""

    name: str
    total: int | None = None
    started_at: float | None = None
    counted_at: float | None = None
    done: int = 0
    failed: int = 0
    retries: int = 0
    finished: bool = False
    failures: deque[ItemFailed] = field(default_factory=lambda: deque(maxlen=5))

    @property
    def count(self) -> int:
        counted = self.done + self.failed
        return counted if self.total is None else min(counted, self.total)

    @property
    def eta_s(self) -> float | None:
        if self.finished or not (self.total and self.count and self.started_at and self.counted_at):
            return None
        return (self.counted_at - self.started_at) / self.count * (self.total - self.count)
