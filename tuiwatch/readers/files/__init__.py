"""Logs that something else wrote, as events. Nothing here writes to them."""

from tuiwatch.readers.files.follower import LogFollower
from tuiwatch.readers.files.source import FileSource

__all__ = ["FileSource", "LogFollower"]
