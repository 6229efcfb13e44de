"""Logs that something else wrote, as events. Nothing here writes to them."""

from tuiwatch.readers.files.follower import LogFollower
from tuiwatch.readers.files.formats import TextOptions, is_event_file
from tuiwatch.readers.files.source import FileSource, run_id_of

__all__ = ["FileSource", "LogFollower", "TextOptions", "is_event_file", "run_id_of"]
