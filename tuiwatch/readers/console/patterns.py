"""The user's own regular expressions, for output that the general rules do not recognise."""

import re
from collections.abc import Sequence

from tuiwatch.core.errors import UsageError
from tuiwatch.readers.console.shapes import Count, Shape
from tuiwatch.readers.dialect import parse_number
from tuiwatch.state.counters import GLOBAL_RANK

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


def match_patterns(
    patterns: Sequence[re.Pattern[str]], line: str
) -> tuple[Shape, list[str]] | None:
    """What the patterns find in `line`. The groups `step`, `total` and `epoch` are counters."""
    found: dict[str, str] = {}
    for match in filter(None, (pattern.search(line) for pattern in patterns)):
        for name, text in match.groupdict().items():
            if text and (number := parse_number(text)) is not None:
                counts = name in ("step", "total", "epoch") and number.is_integer()
                found[name] = str(int(number) if counts else number)
    if not found:
        return None
    slots = {name: slot for slot, name in enumerate(found)}
    step, total, epoch = (slots.pop(name, None) for name in ("step", "total", "epoch"))
    shape = Shape(slots=slots, declared={} if total is None else {"steps": total})
    shape.counter = None if step is None else Count(step, total, "step", GLOBAL_RANK)
    shape.epoch = None if epoch is None else Count(epoch, None, "epoch")
    return shape, list(found.values())
