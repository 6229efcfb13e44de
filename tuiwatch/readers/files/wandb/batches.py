"""Decodes many records at once. Protobuf reads messages that were joined as one merged message."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tuiwatch.core.protobuf import message_class
from tuiwatch.readers.files.block_arrays import (
    Floats,
    Points,
    entries_by_key,
    is_worth_a_block,
)
from tuiwatch.readers.files.wandb.items import finite_numbers

_ROW_END = "\0"
"""The name of an item that is put after each row, since merging loses where rows end."""


@dataclass(frozen=True, slots=True)
class Table:
    row_count: int
    columns: dict[str, Points]


class Batch:
    """Its constructor and its methods raise protobuf's DecodeError."""

    def __init__(self, records: list[bytes]) -> None:
        self._merged = _message("Batch").FromString(b"".join(records))

    @property
    def has_rare_records(self) -> bool:
        """Whether it has a record whose place among the rows matters, such as `define_metric`'s."""
        return self._merged.WhichOneof("rare") is not None

    def last_console(self) -> Any:
        """The last record of the job's output, or an empty one."""
        consoles = self._merged.consoles
        return _message("Console").FromString(consoles[-1] if consoles else b"")

    def summary_names(self) -> set[str]:
        """The names of all the items in its summary records."""
        named = _message("Batch.Names").FromString(b"".join(self._merged.summaries[:]))
        # Without their values, the items of one name are equal, so few are left to decode.
        named.DiscardUnknownFields()
        encoded = _message("Batch.Encoded").FromString(named.SerializeToString()).items[:]
        items = map(_message("Item").FromString, set(encoded))
        return {".".join(item.nested_key) or item.key for item in items}

    def history(self) -> Table | None:
        """None unless there are many rows, and each of their items is one name and one number."""
        rows = self._merged.histories[:]
        row_end = _message("History")(items=[{"nested_key": [_ROW_END], "json": "0"}])
        joined = row_end.SerializeToString().join([*rows, b""])
        items = _message("FlatRecord.Row").FromString(joined).items
        names = items.nested_keys[:]
        if items.keys or len(names) != len(items.jsons):
            return None
        distinct = list(dict.fromkeys(names))
        if not is_worth_a_block(len(names) - len(rows), len(distinct)):
            return None
        if (values := _numbers(items.jsons[:])) is None:
            return None
        return _table(names, distinct, values, len(rows))


def _table(names: list[str], distinct: list[str], values: Floats, row_count: int) -> Table | None:
    key_of = {name: key for key, name in enumerate(distinct)}
    keys = np.fromiter(map(key_of.__getitem__, names), np.intp, len(names))
    ends_row = keys == key_of[_ROW_END]
    row_of = np.cumsum(ends_row) - ends_row
    columns = {
        distinct[key]: Points(row_of[entries], values[entries])
        for key, entries in entries_by_key(keys)
    }
    has_name_twice_in_a_row = any((np.diff(rows) == 0).any() for rows, _ in columns.values())
    if len(columns.pop(_ROW_END).rows) != row_count or has_name_twice_in_a_row:
        return None
    return Table(row_count, columns)


def _numbers(jsons: list[str]) -> Floats | None:
    if (finite := finite_numbers(jsons)) is not None:
        return np.array(finite)
    try:
        return np.array(list(map(float, jsons)))  # Slower, but it reads a diverged run's NaN.
    except ValueError:
        return None


def _message(name: str) -> Any:
    return message_class("wandb", f"tuiwatch.wandb.{name}")
