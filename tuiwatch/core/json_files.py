"""tuiwatch's own JSON files, where they may hold paths or arguments that are not valid UTF-8.

msgspec's JSON refuses such text, so these go through the standard library's.
"""

import json
from pathlib import Path
from typing import TypeVar

import msgspec

from tuiwatch.core.faults import ignoring
from tuiwatch.core.runs import write_atomically

T = TypeVar("T")


def read_json(path: Path, model: type[T]) -> T:
    """The file as a `model`. Raises OSError, or ValueError if it does not fit."""
    return msgspec.convert(json.loads(path.read_bytes()), model)


def read_json_or_none(path: Path, model: type[T]) -> T | None:
    """None if the file is missing or damaged."""
    with ignoring(OSError, ValueError):
        return read_json(path, model)
    return None


def write_json(path: Path, value: object) -> None:
    """Replace the file all at once. Raises OSError."""
    write_atomically(path, json.dumps(msgspec.to_builtins(value)).encode())
