"""Callbacks that log what a framework knows and does not print. Each imports its framework."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tuiwatch.integrations.lightning import LightningCallback
    from tuiwatch.integrations.transformers import TransformersCallback

__all__ = ["LightningCallback", "TransformersCallback"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = name.removesuffix("Callback").lower()
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)
