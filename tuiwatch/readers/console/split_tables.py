"""A table with a row for each measure, and a column each for training and for evaluation."""

import functools
import re

from tuiwatch.readers.console.lines import ROW_BY_SPLIT
from tuiwatch.readers.console.tables import NUMERIC, cells_of, prefix_length
from tuiwatch.readers.console.vocabulary import is_a_split

_RULE = re.compile(r"[\W_]*")
_NO_VALUE = re.compile(r"(?i)n/?a|none|[-–—]*")


class SplitTable:
    def __init__(self) -> None:
        self.splits: tuple[str, ...] = ()
        """As the header words them. Empty outside such a table."""

    def learn(self, line: str) -> bool:
        """Take `line` as the header if it is one."""
        splits = _splits_in(line[prefix_length(line) :])
        self.splits = splits or self.splits
        return bool(splits)

    def rewrite(self, line: str) -> str | None:
        """`line` with a name before each number. Any line but a row or a rule ends the table."""
        start = prefix_length(line)
        if _RULE.fullmatch(line, start):
            return None
        name, *cells = cells_of(line[start:])
        is_row = len(cells) == len(self.splits) and name[:1].isalpha() and not is_a_split(name)
        if not (is_row and all(NUMERIC.fullmatch(c) or _NO_VALUE.fullmatch(c) for c in cells)):
            self.splits = ()
            return None
        named = (
            f'{split} | "{name.rstrip(": ")}": {cell}'
            for split, cell in zip(self.splits, cells, strict=True)
            if NUMERIC.fullmatch(cell)
        )
        return f"{line[:start]} {' | '.join(named)} {ROW_BY_SPLIT}"


@functools.lru_cache(maxsize=256)
def _splits_in(header: str) -> tuple[str, ...]:
    cells = cells_of(header)
    splits = cells if is_a_split(cells[0]) else cells[1:]
    return tuple(splits) if len(splits) >= 2 and all(map(is_a_split, splits)) else ()
