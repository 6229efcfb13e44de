"""How a job's output counts its steps: what one attempt's reader hands to the next.

Output that begins in epoch 6 does not show whether epochs count from 0, or whether its step
starts again with each of them.
"""

import msgspec

from tuiwatch.readers.epoch_offset import EpochOffset


class EpochSteps(msgspec.Struct, frozen=True, kw_only=True):
    """Where a counter that starts again with each epoch stood."""

    epoch: int
    steps_before: int
    """The run's step when that epoch began."""
    size: int
    """How many steps an epoch has."""

    def start_of(self, epoch: int) -> int:
        return max(self.steps_before + (epoch - self.epoch) * self.size, 0)

    def offset_of(self, epoch: int) -> EpochOffset:
        """The epochs and the steps before that epoch."""
        steps = self.start_of(epoch)
        return EpochOffset(steps // self.size, steps)


class Counting(msgspec.Struct, frozen=True, kw_only=True):
    epochs_from_zero: bool = False
    counters: dict[str, EpochSteps | None] = {}
    """The counters whose kind has shown, by name. None is one that runs on through the epochs."""

    def end_of(self, epoch: int) -> int | None:
        """The run's step at the end of this epoch, if some counter tells."""
        known = next(filter(None, self.counters.values()), None)
        return known.start_of(epoch + 1) if known else None
