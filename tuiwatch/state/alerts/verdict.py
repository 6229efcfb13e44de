"""What a rule finds."""

from typing import NamedTuple

from tuiwatch.core.settings import AlertKind


class Verdict(NamedTuple):
    kind: AlertKind
    brief: str
    """A few words for a table row."""
    message: str
    """What happened, and what to try."""
    subject: str | None = None
    time: float | None = None
    """When it happened, if that was before the rule was applied, and is known."""
