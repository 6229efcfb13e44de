"""A job's console output, as events."""

from tuiwatch.readers.console.patterns import check_patterns
from tuiwatch.readers.console.reader import ConsoleReader

__all__ = ["ConsoleReader", "check_patterns"]
