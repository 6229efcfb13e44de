"""The current state of runs and hosts: a pure fold over events, with no I/O and no clock."""

from tuiwatch.state.hosts import Host
from tuiwatch.state.root import State
from tuiwatch.state.runs import Run
from tuiwatch.state.series import Series

__all__ = ["Host", "Run", "Series", "State"]
