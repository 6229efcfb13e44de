"""Messages on stderr, and the width of what goes to stdout."""

import shutil
import sys

from tuiwatch.core.faults import ignoring
from tuiwatch.core.text import one_line


def say(text: str) -> None:
    """Print `text` as one safe line on stderr, unless the terminal has gone."""
    with ignoring(OSError):
        print(one_line(text), file=sys.stderr, flush=True)


def terminal_width() -> int | None:
    """None unless stdout is a terminal: a program that reads a table gets each row on one line."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None
