"""`module:function`, the name by which a worker finds a model or its set-up."""

import functools
import importlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from tuiwatch.core.errors import UsageError

_NAME = re.compile(r"(?P<module>\w+(?:\.\w+)*|.+\.py):(?P<function>\w+(?:\.\w+)*)")

_importing: list[str] = []


def split(name: str) -> tuple[str, str]:
    """The module, or the path of a `.py` file, and the function. Raises ValueError."""
    if not (found := _NAME.fullmatch(name)):
        raise ValueError(f"{name!r} is not of the form module:function")
    return found["module"], found["function"]


def name_of(function: str | Callable[..., Any]) -> str:
    if isinstance(function, str):
        return function
    module, name = getattr(function, "__module__", ""), getattr(function, "__qualname__", "<>")
    if module == "__main__":
        main = sys.modules["__main__"]
        module = main.__spec__.name if main.__spec__ else getattr(main, "__file__", "")
    if "<" in name or not _NAME.fullmatch(f"{module}:{name}"):
        raise UsageError(
            f"A worker cannot import {function!r}.",
            hint="Define it at the top level of a .py file.",
        )
    return f"{module}:{name}"


def resolve(name: str) -> Callable[..., Any]:
    """Import the function."""
    module, function = split(name)
    _importing.append(name)
    try:
        loaded = _import_file(module) if module.endswith(".py") else importlib.import_module(module)
        found: Any = functools.reduce(getattr, function.split("."), loaded)
    finally:
        _importing.remove(name)
    if not callable(found):
        raise TypeError(f"{name} is a {type(found).__name__}, not a function")
    return found  # type: ignore[no-any-return]


def _import_file(name: str) -> ModuleType:
    """As with `python FILE`, the file can import the others in its folder."""
    path = Path(name).resolve(strict=True)
    sys.path.insert(0, str(path.parent))
    module = importlib.import_module(path.stem)
    origin = getattr(module, "__file__", None)
    if origin is None or Path(origin).resolve() != path:
        owner = origin or "a built-in module"
        raise ImportError(f"the module name {path.stem!r} is taken by {owner}, so rename the file")
    return module


def is_importing() -> bool:
    """Whether this is a worker in the middle of `resolve`."""
    return bool(_importing)
