"""Lays cells out in columns, under headings that fit into a panel's frame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from tuiwatch.views.dashboard.text import Line, fit, length, width_of

T = TypeVar("T")

_FIRST_COLUMN = 1
"""The cursor stands in column 0."""


@dataclass(frozen=True, slots=True)
class Column:
    heading: str
    width: int
    key: str = ""
    """What a click on the heading sorts by."""
    right: bool = False


@dataclass(frozen=True, slots=True)
class Sorting:
    key: str = ""
    """Empty for the table's own order."""
    descending: bool = False

    def by(self, key: str) -> "Sorting":
        """Sort by `key`; if it is so already, the other way round."""
        return Sorting(key, key == self.key and not self.descending)

    def order_of(self, values: Sequence[Any]) -> list[int]:
        """The indexes of the values, sorted. Unknown ones come last either way."""
        known = [at for at, value in enumerate(values) if value is not None and value == value]
        # A setting may be a number in one run and text in another.
        keys = {
            at: v if isinstance(v := values[at], int | float | tuple) else str(v) for at in known
        }
        known.sort(key=lambda at: (isinstance(keys[at], str), keys[at]), reverse=self.descending)
        return known + [at for at in range(len(values)) if at not in keys]

    def sorted(self, rows: Sequence[T], value_of: Callable[[T], Any]) -> list[T]:
        return [rows[index] for index in self.order_of([value_of(row) for row in rows])]

    def moved(self, keys: Sequence[str], by: int) -> "Sorting":
        at = keys.index(self.key) if self.key in keys else 0
        return Sorting(keys[(at + by) % len(keys)])


@dataclass(frozen=True, slots=True)
class Table:
    columns: Sequence[Column]
    sorting: Sorting = Sorting()
    gap: int = 2

    def row(self, cells: Sequence[Line]) -> Line:
        line: Line = []
        for column, cell in zip(self.columns, cells, strict=True):
            if column.right:
                cell = [
                    (" " * (column.width - length(cell)), cell[0][1] if cell else "plain"),
                    *cell,
                ]
            line += [*fit(cell, column.width), (" " * self.gap, "plain")]
        return line

    def heading(self, title: Line, *, first_column: int) -> Line:
        """A frame's title that starts above `first_column`, with each heading above its column."""
        line, end = list(title), first_column + length(title)
        for start, column in self._placed():
            is_sorted = bool(column.key) and column.key == self.sorting.key
            text = column.heading + (("↓" if self.sorting.descending else "↑") if is_sorted else "")
            start += max(column.width - width_of(text), 0) if column.right else 0
            if not text or (start <= end and not is_sorted):
                continue
            room = max(start - end, 1)
            filler = f" {'─' * (room - 2)} " if room > 2 else " " * room
            line += [(filler, ""), (text, "key" if is_sorted else "dim")]
            end += room + width_of(text)
        return line

    def key_at(self, x: int) -> str | None:
        return next((c.key for start, c in reversed(self._placed()) if start <= x), None)

    def _placed(self) -> list[tuple[int, Column]]:
        placed, start = [], _FIRST_COLUMN
        for column in self.columns:
            placed.append((start, column))
            start += column.width + self.gap
        return placed
