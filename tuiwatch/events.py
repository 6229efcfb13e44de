"""The events that a program can publish or subscribe to."""

from tuiwatch.core.events import *  # noqa: F403
from tuiwatch.core.events import __all__ as __all__
