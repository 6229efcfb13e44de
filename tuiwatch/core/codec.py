"""Events as JSON lines, for the journal and for SSH."""

import functools
import math
import operator
import re
from collections.abc import Sequence
from typing import Any

import msgspec

from tuiwatch.core import events
from tuiwatch.core.events import Event
from tuiwatch.core.text import encodable

_encoder = msgspec.json.Encoder()
_LINE_START = re.compile(rb'(?=\{"event":)')


def encode(batch: Sequence[Event]) -> bytes:
    """A line for each event."""
    try:
        lines = _encoder.encode_lines(batch)
    except UnicodeEncodeError:
        pass
    else:
        # msgspec writes NaN and the infinities as null; a diverged loss must survive.
        if b"null" not in lines:
            return lines
    return _encoder.encode_lines([json_safe(msgspec.to_builtins(event)) for event in batch])


def json_safe(value: Any) -> Any:
    """Plain data, with non-finite numbers as `"nan"`, `"inf"` and `"-inf"`."""
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, str):
        return encodable(value)
    if isinstance(value, dict):
        return {json_safe(key): json_safe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_safe(item) for item in value]
    return value


def decode(lines: bytes) -> tuple[list[Event], int]:
    """The events in whole lines, and how many lines were damaged. Unknown kinds are ignored."""
    try:
        return _decoder().decode_lines(lines), 0
    except (ValueError, RecursionError):
        pass
    decoded: list[Event] = []
    damaged = 0
    for line in lines.split(b"\n"):
        if line.strip() and not _decode_into(decoded, line):
            damaged += 1
            # If a newline was damaged, the events on both sides of it can still be read.
            pieces = _LINE_START.split(line)
            for piece in pieces if len(pieces) > 2 else ():
                if not _decode_into(decoded, piece):
                    _decode_into(decoded, piece[:-1])
    return decoded, damaged


class _Tagged(msgspec.Struct):
    event: str


def _decode_into(decoded: list[Event], line: bytes) -> bool:
    """Append the line's event, if its kind is known. False if the line is damaged."""
    try:
        decoded.append(_decoder().decode(line))
    except (ValueError, RecursionError):
        try:
            return msgspec.json.decode(line, type=_Tagged).event not in _kinds()
        except (ValueError, RecursionError):
            return False
    return True


@functools.cache
def _kinds() -> dict[object, type[Event]]:
    classes = [getattr(events, name) for name in events.__all__]
    roots = (Event, events.RunEvent, events.HostEvent)
    return {
        kind.__struct_config__.tag: kind
        for kind in classes
        if issubclass(kind, Event) and kind not in roots
    }


@functools.cache
def _decoder() -> "msgspec.json.Decoder[Event]":
    # Not strict, so that "nan" reads as a float.
    return msgspec.json.Decoder(functools.reduce(operator.or_, _kinds().values()), strict=False)
