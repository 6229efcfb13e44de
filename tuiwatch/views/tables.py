"""Rows of users' text as an aligned table, as Markdown and as cells of a spreadsheet."""

import re
import textwrap
from collections.abc import Collection, Sequence

from tuiwatch.core.text import one_line

_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|~&$#!@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)")
_LEAST_LAST_WIDTH = 16
_HANGING_INDENT = 4


def table(rows: Sequence[Sequence[str]], *, right: Collection[int] = ()) -> list[str]:
    """The rows with their columns lined up. `right` has the columns that align to the right."""
    rows = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]

    def padded(column: int, cell: str) -> str:
        padding = " " * (widths[column] - _width(cell))
        return padding + cell if column in right else cell + padding

    return ["  ".join(padded(*each) for each in enumerate(row)).rstrip() for row in rows]


def fitted_table(
    rows: Sequence[Sequence[str]],
    width: int | None,
    *,
    optional: Sequence[int] = (),
    right: Collection[int] = (),
) -> tuple[list[str], list[int]]:
    """As `table`, for a terminal of this width. Also gives the columns that were left out.

    The `optional` columns give way in their order, and the last column wraps. None is any width.
    """
    rows = [[one_line(cell) for cell in row] for row in rows]
    if width is None or not rows:
        return table(rows, right=right), []
    *widths, last_width = (max(map(_width, column)) for column in zip(*rows, strict=True))
    kept = list(range(len(widths)))

    def room() -> int:
        return width - sum(widths[column] + 2 for column in kept)

    least = min(last_width, _LEAST_LAST_WIDTH)
    for column in optional:
        if room() < least:
            kept.remove(column)
    for column in reversed(optional):  # A wide one that gave way may have made room for others.
        if column not in kept and room() - widths[column] - 2 >= least:
            kept = sorted([*kept, column])
    starts = table(
        [[row[column] for column in kept] for row in rows],
        right={at for at, column in enumerate(kept) if column in right},
    )
    is_below = room() < least
    indent = _HANGING_INDENT if is_below else width - room()
    lines = []
    for start, row in zip(starts, rows, strict=True):
        parts = textwrap.wrap(row[-1], max(width - indent, 1), break_on_hyphens=False)
        if parts and not is_below:
            start += " " * (indent - _width(start)) + parts.pop(0)
        lines += [start, *(" " * indent + part for part in parts)]
    return lines, [column for column in range(len(widths)) if column not in kept]


def markdown_table(rows: Sequence[Sequence[str]], *, right: Collection[int] = ()) -> list[str]:
    """The first row is the heading."""
    heading, *body = (f"| {' | '.join(map(markdown_text, row))} |" for row in rows)
    rule = "|".join("---:" if column in right else "---" for column in range(len(rows[0])))
    return [heading, f"|{rule}|", *body]


def markdown_text(text: str) -> str:
    escaped = _MARKDOWN_SYNTAX.sub(r"\\\g<0>", one_line(text))
    return escaped.replace(r"\<", "&lt;").replace(r"\>", "&gt;")


def spreadsheet_text(text: str) -> str:
    """The text on one line, quoted if a spreadsheet would run it as a formula."""
    text = one_line(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len  # Slow to import, and most tables are ASCII.

    return cell_len(text)
