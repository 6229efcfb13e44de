"""Says what each number of a kind of line was taken for, and drafts a `--pattern` for it."""

import re
from collections.abc import Sequence

from tuiwatch.core.explanation import Explanation
from tuiwatch.readers.console.interpreter import Interpreter
from tuiwatch.readers.console.kinds import Kind
from tuiwatch.readers.console.layout import Column
from tuiwatch.readers.console.numbers import split_at_numbers
from tuiwatch.readers.console.skeleton import SLOTS
from tuiwatch.readers.console.vocabulary import Hint
from tuiwatch.state.counters import EPOCH

_NUMBER = r"[-+.\deE]+"
_DRAWN_BAR = re.compile(r"%\s?\|.*\||[^\x00-\x7f]{3,}|[=>.#]{4,}")
_BARS = {
    "training": "the step, by a progress bar",
    "epochs": "the epochs done, by a progress bar",
    "evaluation": "an evaluation's progress",
}
_BY_HINT = {
    Hint.IDENTIFIER: "an id or a label",
    Hint.ASIDE: "left out",
    Hint.ANNOUNCED: "left out",
    Hint.ELEMENT: "left out",
    Hint.COUNTER: "a counter that is not the step",
}


def explain(kind: Kind, interpreter: Interpreter) -> Explanation:
    reading, numbers = kind.reading, kind.rows[0]
    columns = [*kind.layout.columns, *([reading.bar.counter] if reading.bar else [])]
    columns.sort(key=lambda column: column.slot)
    if reading.bar:  # Its times and its speed need no explaining.
        columns = [column for column in columns if column.hint is not Hint.ASIDE]
    purposes = interpreter.bar_purposes.get(reading.identity, ())
    purpose = ", or ".join(text for each, text in _BARS.items() if each in purposes)
    meanings = [
        (
            "/".join(numbers[slot] for slot in (c.slot, c.total_slot) if slot is not None),
            _meaning(kind, c, interpreter, purpose),
        )
        for c in columns
    ]
    counts = bool(purpose) if reading.bar else bool(reading.step or reading.epoch)
    is_used = counts or bool(reading.curves and not reading.bar)
    doubt = "" if is_used or reading.totals else _doubt(kind)
    is_bare_bar = reading.bar is not None and len(columns) == 1
    if kind.is_joined and not doubt:
        doubt = "It is put together from several lines, and a pattern would have to match each."
    needs_none = reading.is_the_users or kind.is_joined or is_bare_bar
    pattern = "" if needs_none else _pattern(kind, columns)
    return Explanation(
        kind.count, kind.example, meanings, is_used, doubt, pattern, reading.is_the_users
    )


def _meaning(kind: Kind, column: Column, interpreter: Interpreter, purpose: str) -> str:
    reading = kind.reading
    if reading.bar and column == reading.bar.counter:
        return purpose or "a progress bar of other work"
    if column == reading.step:
        is_batch = reading.identity in interpreter.batch_counters
        return "an evaluation's batch" if is_batch else "the step"
    if column == reading.epoch:
        return "the epoch"
    if column in reading.totals:
        return f"the number of {column.hint.value}"
    for index, curve in enumerate(reading.curves):
        if curve.slot == column.slot and (names := interpreter.series_of(reading, index)):
            more = f" and {len(names) - 4} more" if names[4:] else ""
            return f"the curve{'s' if names[1:] else ''} {', '.join(names[:4])}{more}"
    if column.slot in reading.name_slots:
        return "part of the curves' names"
    if column.hint in _BY_HINT and reading.curves:
        return _BY_HINT[column.hint]
    name = f" ({SLOTS.sub('N', column.name)})" if column.name else ""
    is_still = kind.count > 1 and len({row[column.slot] for row in kind.rows}) == 1
    return f"a setting, since it does not change{name}" if is_still else f"nothing{name}"


def _doubt(kind: Kind) -> str:
    layout = kind.layout
    if layout.bar:
        return "No training goes with this bar."
    if layout.is_code:
        return "It looks like source code, a command or a model's summary."
    if layout.looks_like_settings:
        return "It looks like settings."
    if all(c.hint in (Hint.ASIDE, Hint.ANNOUNCED) for c in layout.columns) or layout.is_prose:
        return "It looks like a message."
    if kind.count < 3:
        return "It was printed too seldom to show whether its numbers move."
    return "Its numbers do not move along with a counter, as those of training do."


def _pattern(kind: Kind, columns: Sequence[Column]) -> str:
    """A pattern that matches the example, with a group for each number that may matter."""
    parts = split_at_numbers(kind.example)
    places = _places(parts, kind.rows[0], has_bar=kind.layout.bar is not None)
    groups = {places[slot]: name for slot, name in _groups(kind, columns).items() if slot in places}
    if not groups:
        return ""
    slots = (c.slot for c in columns if any("," in row[c.slot] for row in kind.rows))
    with_commas = set(map(places.get, slots))
    first, last = min(groups), max(groups)
    lead = re.search(r"[^\W\d]+\W*\Z", parts[first - 1][-40:])
    is_at_the_start = first == 1 and not lead
    pattern = "^" + _literal(parts[0]) if is_at_the_start else _literal(lead[0] if lead else "")
    for at in range(first, last + 1):
        if at in groups:
            pattern += _group(groups[at], has_commas=at in with_commas)
        else:
            pattern += r"[-+.,\deE]+" if at % 2 else _literal(parts[at])
    return pattern if re.search(pattern, kind.example) else ""


def _group(name: str, *, has_commas: bool) -> str:
    if has_commas:
        return rf"(?P<{name}>[-\d,.]*\d)"
    return rf"(?P<{name}>[\d.]+)" if name in ("step", "epoch") else f"(?P<{name}>nan|inf|{_NUMBER})"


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


def _groups(kind: Kind, columns: Sequence[Column]) -> dict[int, str]:
    reading, groups = kind.reading, dict[int, str]()
    counters = [column for column in columns if column.hint is Hint.COUNTER]
    epoch = reading.epoch or next((c for c in counters if c.rank == EPOCH), None)
    step = reading.step or next((c for c in counters if c.rank != EPOCH), None)
    wanted = [column for column in columns if column.hint is not Hint.ASIDE] or columns
    for column in wanted[:12]:
        name = "epoch" if column == epoch else "step" if column == step else ""
        if not name and (column in counters or column.slot in reading.name_slots):
            continue
        name = name or re.sub(r"[\W_]+", "_", SLOTS.sub("", column.name)).strip("_")
        if not name.isidentifier() or name in groups.values() or name == "total":
            name = f"value{len(groups) + 1}"
        groups[column.slot] = name
    return groups


def _literal(text: str) -> str:
    words = (re.split(r"\s+|(?<=[\[(])$", piece) for piece in _DRAWN_BAR.split(text))
    pieces = [r"\s*".join(map(re.escape, each)) for each in words]
    return ".*?".join(pieces).replace(r"\-", "-").replace("'", ".")  # A shell quotes it.
