"""The result of an alert rule."""

from typing import NamedTuple

from tuiwatch.core.settings import AlertKind

ASK_WHY = "`tuiwatch why` shows where its time goes."
"""Ends the message of an alert whose cause is unknown. A supervisor puts its finding there."""


class Alert(NamedTuple):
    """A problem that a rule finds now. It becomes an `AlertRaised` event if it is new."""

    kind: AlertKind
    brief: str
    """A few words for a table row."""
    message: str
    """What happened, and what to try."""
    subject: str | None = None
    """Tells apart alerts of the same kind, as a device's id does."""
    time: float | None = None
    """When the problem began, if that is known and was before the rule ran."""
