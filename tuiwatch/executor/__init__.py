"""Trials on a pool of warm workers, and sweeps over them."""

from tuiwatch.executor.executor import TrialExecutor
from tuiwatch.executor.result import TrialResult
from tuiwatch.executor.trial import Trial

__all__ = ["Trial", "TrialExecutor", "TrialResult"]
