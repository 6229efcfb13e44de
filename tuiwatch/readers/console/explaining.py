"""Says what each number of a kind of line was taken for."""

from tuiwatch.core.explanation import Explanation
from tuiwatch.readers.console.interpreter import Interpreter
from tuiwatch.readers.console.kinds import Kind
from tuiwatch.readers.console.layout import Column
from tuiwatch.readers.console.reading import Reading
from tuiwatch.readers.console.skeleton import SLOTS
from tuiwatch.readers.console.starting_pattern import starting_pattern
from tuiwatch.readers.console.vocabulary import Hint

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
    slots = {curve.slot for curve in reading.curves}
    columns = [reading.bar.counter] if reading.bar else []
    for column in kind.layout.columns:
        is_a_pair = column.name_if_paired and column.total_slot in slots
        columns += column.as_a_pair() if is_a_pair else [column]
    columns.sort(key=lambda column: column.slot)
    if reading.bar:  # Its times and its speed need no explaining.
        columns = [column for column in columns if column.hint is not Hint.ASIDE]
    purposes = interpreter.frames.purposes.get(reading.identity, ())
    purpose = ", or ".join(text for each, text in _BARS.items() if each in purposes)
    meanings = [
        (
            "/".join(numbers[slot] for slot in (c.slot, c.total_slot) if slot is not None),
            _meaning(kind, c, interpreter, purpose),
        )
        for c in columns
    ]
    counts = bool(purpose) if reading.bar else bool(reading.step or reading.epoch)
    is_used = counts or bool(reading.curves and (reading.is_in_a_loop or not reading.bar))
    doubt = "" if is_used or reading.totals or reading.epoch_length else _doubt(kind)
    if kind.is_joined and not doubt:
        doubt = "It is put together from several lines, and a pattern would have to match each."
    needs_none = reading.is_the_users or kind.is_joined
    pattern = "" if needs_none else starting_pattern(kind, columns, is_used=is_used)
    return Explanation(
        kind.count, kind.example, meanings, is_used, doubt, pattern, reading.is_the_users
    )


def _meaning(kind: Kind, column: Column, interpreter: Interpreter, purpose: str) -> str:
    reading = kind.reading
    if reading.is_in_a_loop and column in (reading.step, reading.epoch):
        return "a counter within an outer loop"
    if column in (reading.step, reading.epoch) and interpreter.passes_over(reading):
        return "a counter that is not the training's"
    if reading.bar and column == reading.bar.counter:
        return purpose or "a progress bar of other work"
    if column in (reading.step, reading.epoch) and interpreter.is_a_recap(reading):
        return "the counter of a history that earlier lines have printed"
    if column == reading.step and not interpreter.counts_the_epochs(reading):
        is_batch = reading.identity in interpreter.publisher.batch_counters
        return "an evaluation's batch" if is_batch else "the step"
    if column in (reading.step, reading.epoch):
        return "the epoch"
    if column in reading.totals:
        return f"the number of {column.hint.value}"
    if column == reading.epoch_length:
        return "an epoch's length, if the counts agree"
    if curves := _curves_of(column, reading, interpreter):
        return curves
    if interpreter.is_a_recap(reading) and any(c.slot == column.slot for c in reading.curves):
        return "a value of that history, which is added only if it is new"
    if reading.averages and (curves := _curves_of(column, reading.averages, interpreter)):
        return f"at the last batch, {curves}"
    if column.slot in reading.name_slots:
        return "part of the curves' names"
    if column.hint in _BY_HINT and reading.curves:
        return _BY_HINT[column.hint]
    name = f" ({SLOTS.sub('N', column.name)})" if column.name else ""
    is_still = kind.count > 1 and len({row[column.slot] for row in kind.rows}) == 1
    return f"a setting, since it does not change{name}" if is_still else f"nothing{name}"


def _curves_of(column: Column, reading: Reading, interpreter: Interpreter) -> str:
    for index, curve in enumerate(reading.curves):
        if curve.slot == column.slot and (names := interpreter.series_of(reading, index)):
            more = f" and {len(names) - 4} more" if names[4:] else ""
            return f"the curve{'s' if names[1:] else ''} {', '.join(names[:4])}{more}"
    return ""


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
