"""Everything that a verdict is reached from: the processes, the devices and the run's steps."""

import math
import statistics

from msgspec.structs import replace

from tuiwatch.core.observation import Observation, Thread
from tuiwatch.state.diagnosis.activities import Activity, activity_of
from tuiwatch.state.diagnosis.profile import merged
from tuiwatch.state.diagnosis.roles import find_trainers
from tuiwatch.state.runs import Run

BUSY_DEVICE_PERCENT = 80.0
OVERDUE_FACTOR = 3
JOURNAL_LAG_S = 2.5
"""How long a printed step may take to be known."""
STILL_SAMPLES = 50
"""A stack that the last samples all found, for 2 s, is where the job has stopped."""


class Case:
    def __init__(self, observation: Observation, run: Run, now: float, *, is_stalled: bool) -> None:
        self.observation = observation
        self.seconds = observation.seconds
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
        self.is_printing = now - (run.last_activity_at or 0.0) < self.seconds
        self.is_training_over = run.training_over
        self.trainers = find_trainers(observation)
        self._has_just_stopped = False
        if self._is_late and (self.silent_s or 0.0) < self.seconds:
            still = find_trainers(_as_it_ended(observation))
            if all(trainer.profile and trainer.profile.is_fixed for trainer in still):
                self.trainers, self._has_just_stopped, self.is_printing = still, True, False
        self.profile = merged(trainer.profile for trainer in self.trainers)

    @property
    def shares(self) -> dict[Activity, float]:
        """A process that did not run at all was not computing, whatever its line looks like."""
        shares = self.profile.shares
        is_frozen = all(trainer.is_frozen for trainer in self.trainers)
        if is_frozen and not self.are_devices_busy and (idle := shares.pop("compute", 0.0)):
            shares["waiting"] = shares.get("waiting", 0.0) + idle
        return shares

    @property
    def _is_late(self) -> bool:
        if self.silent_s is None or self.usual_gap_s is None:
            return False
        return self.silent_s > max(OVERDUE_FACTOR * self.usual_gap_s, JOURNAL_LAG_S)

    @property
    def has_halted_meanwhile(self) -> bool:
        """Whether the job stopped during the sampling, so that its CPU use may be from before."""
        latest_s = self.seconds + (self.usual_gap_s or 0.0)
        return self._is_late and self.profile.is_fixed and (self.silent_s or 0.0) < latest_s

    @property
    def is_advancing(self) -> bool:
        """Whether the run got further in the later part of the sampled time."""
        is_recent = self.silent_s is not None and self.silent_s < max(
            self.seconds / 2, JOURNAL_LAG_S
        )
        return is_recent and not self._has_just_stopped

    @property
    def is_overdue(self) -> bool:
        """Whether, by its pace, the next step should have come long ago."""
        is_late_throughout = self._is_late and (self.silent_s or 0.0) > self.seconds
        return self._is_stalled or self._has_just_stopped or is_late_throughout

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
    def devices_are(self) -> str:
        """The start of a sentence: `the GPUs are`, or `the TPU is`."""
        devices = self.observation.devices
        kind = "TPU" if devices and devices[0].name.startswith("TPU") else "GPU"
        return f"the {kind}s are" if len(devices) > 1 else f"the {kind} is"


def _as_it_ended(observation: Observation) -> Observation:
    """Without the samples from before each thread stopped. Saving does not count as stopped."""

    def ending(thread: Thread) -> Thread:
        last = thread.last
        if last and last.count >= STILL_SAMPLES and activity_of(last.frames) != "checkpoint":
            return replace(thread, stacks=(last,))
        return thread

    processes = (replace(p, threads=tuple(map(ending, p.threads))) for p in observation.processes)
    return replace(observation, processes=tuple(processes))
