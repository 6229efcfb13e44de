"""Whatever a training script passes, as plain numbers and data."""

import math
from collections.abc import Mapping
from typing import Any

MAX_DEPTH = 8
MAX_ITEMS = 1000
LARGEST = 2**63


def numbers(values: Any, prefix: str = "", depth: int = 0) -> tuple[dict[str, float], list[str]]:
    """The floats in a mapping, nested names joined by `/`, and the names of non-numbers."""
    found: dict[str, float] = {}
    non_numeric: list[str] = []
    for key, value in values.items():
        name = f"{prefix}{key}"
        if isinstance(value, Mapping) and depth < MAX_DEPTH:
            inner, inner_non_numeric = numbers(value, f"{name}/", depth + 1)
            found |= inner
            non_numeric += inner_non_numeric
        elif (as_float := number(value)) is not None:
            found[name] = as_float
        elif value is not None:
            non_numeric.append(name)
    return found, non_numeric


def number(value: Any) -> float | None:
    """A float from a number, a numpy scalar or a tensor of one element; else None."""
    if isinstance(value, str | bytes):
        return None
    try:
        # item() first: float() warns about a tensor that needs its gradient.
        return float(value.item() if hasattr(value, "item") else value)
    except Exception:  # Each array library has errors of its own.
        return None


def whole(value: Any) -> int | None:
    """The value as an int; None unless it is a number that fits in 64 bits."""
    as_float = number(value)
    if as_float is None or not abs(as_float) < LARGEST:
        return None
    return value if type(value) is int else int(as_float)


def finite(value: Any) -> float | None:
    as_float = number(value)
    return as_float if as_float is not None and math.isfinite(as_float) else None


def plain(value: Any, depth: int = 0) -> Any:
    """`value` as JSON data; what has no such form becomes its text."""
    if value is None or type(value) in (bool, str, float):
        return value
    if type(value) is int:
        return value if abs(value) < LARGEST else str(value)
    if depth < MAX_DEPTH:
        if hasattr(value, "__dataclass_fields__") or type(value).__name__.endswith("Namespace"):
            names = getattr(value, "__dataclass_fields__", None) or vars(value)
            value = {name: getattr(value, name, None) for name in names}
        if isinstance(value, Mapping):
            return {str(key): plain(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list | tuple | set | frozenset):
            return [plain(item, depth + 1) for item in list(value)[:MAX_ITEMS]]
        if getattr(value, "shape", None) == () and hasattr(value, "item"):
            return plain(value.item(), depth + 1)
    return str(value)
