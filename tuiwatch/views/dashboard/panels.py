"""Keeps a fault in one part of the screen from ending the dashboard."""

from collections.abc import Callable

from tuiwatch.core.faults import report
from tuiwatch.views.dashboard.text import Line, padded, paragraph

FAILED = "could not be drawn"


def panel(
    subject: str, draw: Callable[[], list[Line]], width: int, height: int | None = None
) -> list[Line]:
    """What `draw` gives, or else its error in the same place."""
    try:
        return draw()
    except Exception as error:
        lines = paragraph(f"{subject} {FAILED}: {report(error)}"[:500], width, "bad")
        return lines[:2] if height is None else padded(lines, height)
