"""What is true now: a pure fold over events, with no I/O and no clock of its own."""

from tuiwatch.state.hosts import Host
from tuiwatch.state.runs import Run
from tuiwatch.state.series import Series
from tuiwatch.state.world import State

__all__ = ["Host", "Run", "Series", "State"]
