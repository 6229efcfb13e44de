"""A terminal dashboard for people who train models on a GPU box."""

import importlib
import os

__version__ = "0.2.0"
_IMPORTED_BY_PID = os.getpid()
"""A process with another PID has been forked since."""

TYPE_CHECKING = False  # Importing `typing` would be most of this module's cost.
if TYPE_CHECKING:
    from tuiwatch.client.calls import evaluating, init, log, phase, publish, stage
    from tuiwatch.core.bus import Bus
    from tuiwatch.executor import Trial, TrialExecutor
    from tuiwatch.views.dashboard import Dashboard
    from tuiwatch.views.log import log_lines

__all__ = [
    "Bus",
    "Dashboard",
    "Trial",
    "TrialExecutor",
    "evaluating",
    "init",
    "log",
    "log_lines",
    "phase",
    "publish",
    "stage",
]

_HOMES = {
    "Bus": "core.bus",
    "Dashboard": "views.dashboard",
    "Trial": "executor",
    "TrialExecutor": "executor",
    "log_lines": "views.log",
}


def __getattr__(name: str) -> object:
    """Import each name on first use, so that a training script pays only for what it calls."""
    if name == "events":
        return importlib.import_module("tuiwatch.events")
    if name not in __all__:
        raise AttributeError(f"module 'tuiwatch' has no attribute {name!r}")
    module = importlib.import_module(f"tuiwatch.{_HOMES.get(name, 'client.calls')}")
    globals()[name] = getattr(module, name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__", "events"]
