"""The names, numbers and times in a record."""

from collections.abc import Iterable
from typing import Any

import msgspec

from tuiwatch.core.protobuf import message_class
from tuiwatch.readers.files.json_logs import parse_json
from tuiwatch.readers.files.tracked_values import numbers_in

_NUMBERS = msgspec.json.Decoder(list[float])


def parse_record(record: bytes) -> Any:
    """Raises protobuf's DecodeError."""
    return message_class("wandb", "tuiwatch.wandb.Record").FromString(record)


def value_of(item: Any) -> Any:
    typed = item.WhichOneof("typed")
    return getattr(item, typed) if typed else parse_json(item.json)


def row_of(items: Iterable[Any]) -> dict[str, float]:
    row: dict[str, float] = {}
    media: list[str] = []
    for item in items:
        name = ".".join(item.nested_key) or item.key
        if name.endswith("._type"):  # Its other keys, such as `width`, describe an image.
            media.append(name.removesuffix("_type"))
        else:
            row |= numbers_in(value_of(item), name)
    prefixes = tuple(media)
    return {n: v for n, v in row.items() if not n.startswith(prefixes)} if media else row


def flat_row_of(items: Any) -> dict[str, float] | None:
    """As `row_of`, from a `FlatRecord`. None unless each item is one name and a finite number."""
    keys, nested_keys = items.keys[:], items.nested_keys[:]
    if keys and nested_keys:
        return None
    names, numbers = keys or nested_keys, finite_numbers(items.jsons[:])
    if numbers is None or len(numbers) != len(names):
        return None
    return dict(zip(names, numbers, strict=True))


def finite_numbers(jsons: list[str]) -> list[float] | None:
    """None unless each of these texts is a finite number."""
    try:
        numbers = _NUMBERS.decode(f"[{','.join(jsons)}]")
    except (ValueError, RecursionError):
        return None
    return numbers if len(numbers) == len(jsons) else None


def seconds_of(time: Any) -> float | None:
    return time.seconds + time.nanos / 1e9 or None
