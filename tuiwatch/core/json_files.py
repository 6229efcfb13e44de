"""tuiwatch's own JSON files, where they may hold paths or arguments that are not valid UTF-8.

msgspec's JSON refuses such text, so these go through the standard library's.
"""

import json
from pathlib import Path
from typing import TypeVar

import msgspec

from tuiwatch.core.runs import write_atomically

T = TypeVar("T")


def read_json(path: Path, model: type[T]) -> T:
    """The file as a `model`. Raises OSError, or ValueError if it does not fit."""
    return msgspec.convert(json.loads(path.read_bytes()), model)


def write_json(path: Path, value: object) -> None:
    """Replace the file all at once. Raises OSError."""
    write_atomically(path, json.dumps(msgspec.to_builtins(value)).encode())
