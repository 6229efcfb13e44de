"""Stores structs as JSON. It uses json, which unlike msgspec keeps paths that are not UTF-8."""

import json
from pathlib import Path
from typing import TypeVar

import msgspec

from tuiwatch.core.faults import ignoring
from tuiwatch.core.runs import write_atomically

T = TypeVar("T", bound=msgspec.Struct)


def read_struct(path: Path, kind: type[T]) -> T | None:
    """None if the file is missing or damaged."""
    with ignoring(OSError, ValueError):
        return msgspec.convert(json.loads(path.read_bytes()), kind)
    return None


def write_struct(path: Path, value: msgspec.Struct) -> None:
    """Raises OSError."""
    write_atomically(path, json.dumps(msgspec.to_builtins(value)).encode())
