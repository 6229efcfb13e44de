"""The Textual app. Pages turn the state into lines of text, and one widget draws those."""

from tuiwatch.views.dashboard.app import Dashboard

__all__ = ["Dashboard"]
