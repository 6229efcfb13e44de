"""Keeps a fault in one part of the screen from ending the dashboard."""

from collections.abc import Callable, Sequence

from tuiwatch.core.faults import report
from tuiwatch.views.dashboard.text import Line, paragraph

FAILED = "could not be drawn"


def lines_or_error(subject: str, draw: Callable[[], Sequence[Line]], width: int) -> Sequence[Line]:
    """What `draw` gives, or else its error in the same place."""
    try:
        return draw()
    except Exception as error:
        return paragraph(f"{subject} {FAILED}: {report(error)}"[:500], width, "bad")[:2]
