"""The user's own regular expressions, for output that the general rules do not recognise."""

import re
from collections.abc import Sequence

from tuiwatch.core.errors import UsageError
from tuiwatch.readers.console.kinds import Kind
from tuiwatch.readers.console.layout import Column, Layout
from tuiwatch.readers.console.reading import Curve, Reading
from tuiwatch.readers.console.vocabulary import Hint
from tuiwatch.readers.dialect import parse_number
from tuiwatch.state.counters import EPOCH, GLOBAL_RANK

_EXAMPLE = r"Name each value, as in --pattern 'it (?P<step>\d+) cost (?P<loss>\S+)'."


def check_patterns(patterns: Sequence[str]) -> list[re.Pattern[str]]:
    """Compile the patterns. Raises UsageError if one is invalid or has no named group."""
    compiled = []
    for pattern in patterns:
        try:
            compiled.append(re.compile(pattern))
        except (re.error, OverflowError, RecursionError) as error:
            raise UsageError(
                f"--pattern '{pattern}' is not a regular expression: {error}."
            ) from None
        if not compiled[-1].groupindex:
            raise UsageError(f"--pattern '{pattern}' has no named group.", hint=_EXAMPLE)
    return compiled


def match_patterns(patterns: Sequence[re.Pattern[str]], line: str) -> dict[str, str]:
    """The numbers that the patterns find in `line`, by name."""
    found: dict[str, str] = {}
    for match in filter(None, (pattern.search(line) for pattern in patterns)):
        for name, text in match.groupdict().items():
            if text and (number := parse_number(text)) is not None:
                counts = name in ("step", "total", "epoch") and number.is_integer()
                found[name] = str(int(number) if counts else number)
    return found


def kind_of_match(found: dict[str, str], example: str) -> Kind:
    """The groups `step`, `total` and `epoch` are counters, and the others are curves."""
    slots = {name: slot for slot, name in enumerate(found)}
    step, total, epoch = (slots.pop(name, None) for name in ("step", "total", "epoch"))
    reading = Reading(
        curves=tuple(Curve(slot, name) for name, slot in slots.items()),
        step=None if step is None else Column(step, "step", Hint.COUNTER, total, GLOBAL_RANK),
        epoch=None if epoch is None else Column(epoch, "epoch", Hint.COUNTER, rank=EPOCH),
        totals=() if total is None else (Column(total, "total", Hint.TOTAL_STEPS),),
        cadence="step" if step is not None else "",
        is_the_users=True,
    )
    counters = filter(None, (reading.step, reading.epoch, *reading.totals))
    values = (Column(curve.slot, curve.name, Hint.MEASURE) for curve in reading.curves)
    kind = Kind(Layout(columns=[*counters, *values]), example)
    kind.reading, kind.rows = reading, [list(found.values())]
    return kind
