"""Drafts the `--pattern` that `explain` offers for a kind of line."""

import re
from collections.abc import Sequence

from tuiwatch.readers.console.kinds import Kind
from tuiwatch.readers.console.layout import Column
from tuiwatch.readers.console.numbers import split_at_numbers
from tuiwatch.readers.console.skeleton import SLOTS
from tuiwatch.readers.console.vocabulary import MEASURES, Hint
from tuiwatch.state.counters import EPOCH

_MOST_GROUPS = 12
_DRAWN_BAR = re.compile(r"%\s?\|.*\||[^\w\x00-\x7f]{3,}|[=>.#]{4,}")
_LAST_WORDS = re.compile(r"(?:\w[\w/@.-]*[:.]? {1,2}){0,2}\w*[^\W\d][\w/@.-]*\W*\Z")


def starting_pattern(kind: Kind, columns: Sequence[Column], *, is_used: bool) -> str:
    """A pattern with a group for each counter and each likely value, or else nothing."""
    parts = split_at_numbers(kind.example)
    places = _places(parts, kind.rows[0], has_bar=kind.layout.bar is not None)
    columns = [column for column in columns if column.slot in places]
    counters, values = _counters(kind, columns), _values(kind, columns)
    if not values and (is_used or kind.layout.bar or kind.count == 1):
        return ""
    pattern, before = "", None
    for slot, name in sorted((values | counters).items())[:_MOST_GROUPS]:
        pattern += _lead(parts, before, places[slot])
        pattern += _group(name, has_commas=any("," in row[slot] for row in kind.rows))
        before = places[slot]
        if kind.layout.bar and slot == kind.layout.bar.counter.slot:
            pattern += "(?=/)" if parts[before + 1] == "/" else ""
    return pattern if pattern and re.search(pattern, kind.example) else ""


def _counters(kind: Kind, columns: Sequence[Column]) -> dict[int, str]:
    named = [column for column in columns if column.hint is Hint.COUNTER]
    epoch = kind.reading.epoch or next((c for c in named if c.rank == EPOCH), None)
    step = kind.reading.step or next((c for c in named if c.rank != EPOCH), None)
    return {c.slot: name for c, name in ((step, "step"), (epoch, "epoch")) if c and c in columns}


def _values(kind: Kind, columns: Sequence[Column]) -> dict[int, str]:
    """The curves, and what else a user may miss. Ids and settings are not offered."""
    reading, groups = kind.reading, dict[int, str]()
    curves = {curve.slot for curve in reading.curves}
    for column in columns:
        if column.slot not in curves and not _may_be_missed(kind, column):
            continue
        name = re.sub(r"[\W_]+", "_", SLOTS.sub("", column.name)).strip("_")
        if not name.isidentifier() or name in ("step", "epoch", "total", *groups.values()):
            name = f"value{len(groups) + 1}"
        groups[column.slot] = name
    return groups


def _may_be_missed(kind: Kind, column: Column) -> bool:
    reading, printed = kind.reading, {row[column.slot] for row in kind.rows}
    is_taken = column in (reading.step, reading.epoch) or column.slot in reading.name_slots
    if is_taken or kind.layout.is_code or column.hint in (Hint.IDENTIFIER, Hint.COUNTER):
        return False
    if reading.curves and (column.hint is Hint.ASIDE or not column.name):
        return False
    return len(printed) > 1 or (column.hint in MEASURES and not printed.pop().isdigit())


def _places(parts: Sequence[str], numbers: list[str], *, has_bar: bool) -> dict[int, int]:
    """Where each slot's number stands among the parts of the line as it was printed."""
    places, at = {}, 1
    for slot, number in enumerate(numbers):
        for candidate in range(at, len(parts), 2):
            is_share_done = has_bar and re.match(r"%[ |]", parts[candidate + 1])
            if parts[candidate] == number and not is_share_done:
                places[slot], at = candidate, candidate + 2
                break
    return places


def _lead(parts: Sequence[str], before: int | None, at: int) -> str:
    """What leads from the last group to the number `at`. Only the words next to it are needed."""
    start = 0 if before is None else before + 1
    skip = "" if before is None else ".*?"
    if before is not None and start == at - 1:
        return _literal(parts[start])
    lead = ""
    for index in range(at - 1, start - 1, -1):
        if index % 2:
            lead = r"[-+.,\deE]+" + lead
        elif _DRAWN_BAR.search(parts[index]) and not lead and parts[at + 1] == "/":
            return rf"{skip}\b"
        elif words := _LAST_WORDS.search(parts[index][-80:]):
            boundary = r"\b" if index == 0 or words.start() else ""
            return skip + boundary + _literal(words[0]) + lead
        else:
            lead = _literal(parts[index]) + lead
    return "^" + lead if before is None else lead


def _group(name: str, *, has_commas: bool) -> str:
    if has_commas:
        return rf"(?P<{name}>[-\d,.]*\d)"
    if name in ("step", "epoch"):
        return rf"(?P<{name}>[\d.]*\d)"
    return rf"(?P<{name}>nan|inf|[-+.\deE]*\d)"


def _literal(text: str) -> str:
    words = (re.split(r"\s+|(?<=[\[(=:])$", piece) for piece in _DRAWN_BAR.split(text))
    pieces = [r"\s*".join(map(re.escape, each)) for each in words]
    return ".*?".join(pieces).replace(r"\-", "-").replace("'", ".")  # A shell quotes it.
