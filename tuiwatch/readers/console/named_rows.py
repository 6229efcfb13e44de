"""A boxed table with a name and a value in each row, rewritten as one line of `name: value`."""

import re

from tuiwatch.readers.console.lines import BORDERS
from tuiwatch.readers.console.tables import LOOSE_PERCENT, NUMERIC, prefix_length
from tuiwatch.state.names import EVALUATION_WORD

_ROW = re.compile(rf"[{BORDERS}] *([^\W\d][^{BORDERS}]*)[{BORDERS}]([^{BORDERS}]*)[{BORDERS}]\s*")
_RULE_ENDINGS = "---", "--+", "─┐", "─┤", "─┩"
_MAX_ROWS = 2000


class NamedRows:
    def __init__(self) -> None:
        self.pairs: list[str] = []
        self._section = self._prefix = ""
        self._names: set[str] = set()
        """Of the rows that have stood behind a prefix."""
        self._is_in_a_box = False
        """Whether nothing but rows has come since a rule."""

    def take(self, line: str) -> bool:
        """Keep `line` if it is a row of such a table. Returns whether it was."""
        start = _after_the_prefix(line) if self._is_in_a_box or self._names else 0
        row = _ROW.fullmatch(line, start)
        # A logger may set its own fields between strokes, so a new name behind it needs a rule.
        is_doubtful = row and start and not (self._is_in_a_box or row[1].strip() in self._names)
        if row is None or is_doubtful or len(self.pairs) > _MAX_ROWS:
            self._is_in_a_box = line.rstrip().endswith(_RULE_ENDINGS)
            return False
        name, value = row[1].strip(), LOOSE_PERCENT.sub("%", row[2]).strip()
        self._prefix = line[:start]
        if start and len(self._names) < _MAX_ROWS:
            self._names.add(name)
        if not value and name.endswith("/"):
            self._section = name if EVALUATION_WORD.match(name) else ""
        elif NUMERIC.fullmatch(value):
            pair = f'"{self._section}{name}": {value}'
            if pair not in self.pairs[-1:]:  # A logger with two handlers doubles each row.
                self.pairs.append(pair)
        else:
            return bool(self.pairs)
        return True

    def finish(self) -> str:
        """The rows so far as one line. The next row starts a new table."""
        line, self.pairs, self._section = self._prefix + " | ".join(self.pairs), [], ""
        return line


def _after_the_prefix(line: str) -> int:
    """Where the row begins. A stroke that ends the prefix may be the table's own."""
    if line[0] in BORDERS or not (end := prefix_length(line)):
        return 0
    start = len(line) - len(line[end:].lstrip())
    return start if line.startswith(tuple(BORDERS), start) else end - 1
