"""Everything that a verdict is reached from: the processes, the devices and the run's steps."""

import math
import statistics

from tuiwatch.core.observation import Observation
from tuiwatch.state.diagnosis.profile import merged
from tuiwatch.state.diagnosis.roles import find_trainers
from tuiwatch.state.runs import Run

BUSY_DEVICE_PERCENT = 80.0
OVERDUE_FACTOR = 3
JOURNAL_LAG_S = 2.5
"""How long a printed step may take to be known."""


class Case:
    def __init__(self, observation: Observation, run: Run, now: float, *, is_stalled: bool) -> None:
        self.observation = observation
        self.seconds = observation.seconds
        self.trainers = find_trainers(observation)
        self.profile = merged(trainer.profile for trainer in self.trainers)
        self.step = run.step
        pace = run.pace
        self.silent_s = None if pace.progressed_at is None else max(now - pace.progressed_at, 0.0)
        """How long ago the run last got further. None if it never has."""
        self.usual_gap_s = pace.usual_gap_s if pace.is_known else None
        rate = run.steps.steps_per_s
        self.step_s = 1 / rate if rate and pace.is_known else None
        self._is_stalled = is_stalled
        loads = (device.utilization_percent for device in observation.devices)
        self.loads = [load for load in loads if load is not None]

    @property
    def is_advancing(self) -> bool:
        """Whether the run got further in the later part of the sampled time."""
        return self.silent_s is not None and self.silent_s < max(self.seconds / 2, JOURNAL_LAG_S)

    @property
    def is_overdue(self) -> bool:
        """Whether, by its pace, the next step should have come long ago."""
        if self.silent_s is None or self.usual_gap_s is None:
            return self._is_stalled
        allowed_s = max(OVERDUE_FACTOR * self.usual_gap_s, self.seconds, JOURNAL_LAG_S)
        return self._is_stalled or self.silent_s > allowed_s

    @property
    def is_within_a_long_step(self) -> bool:
        """Whether a single step may rightly keep a process still for all of the sampled time."""
        return not self.is_overdue and (self.step_s or 0.0) > self.seconds / 2

    @property
    def seconds_for_some_steps(self) -> int:
        return math.ceil(OVERDUE_FACTOR * max(self.step_s or 0.0, self.seconds))

    @property
    def load(self) -> float | None:
        """The devices' mean utilisation. None without devices, or if they do not report it."""
        return statistics.fmean(self.loads) if self.loads else None

    @property
    def are_devices_busy(self) -> bool:
        return bool(self.loads) and min(self.loads) >= BUSY_DEVICE_PERCENT

    @property
    def devices_word(self) -> str:
        devices = self.observation.devices
        kind = "TPU" if devices and devices[0].name.startswith("TPU") else "GPU"
        return f"the {kind}s are" if len(devices) > 1 else f"the {kind} is"
