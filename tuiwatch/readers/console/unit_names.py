"""A word between two numbers that looks like the first one's unit, and is the second one's name."""

import re

from tuiwatch.readers.console.skeleton import SLOT
from tuiwatch.readers.console.vocabulary import SPACED_UNIT
from tuiwatch.state.names import is_measure

_UNIT_FIRST = rf"{SPACED_UNIT}(?:/[A-Za-z]+)*"
_BEFORE_A_SIGN = re.compile(rf"(?<={SLOT}) (?={SPACED_UNIT}(?:/[A-Za-z]+)+ ?[:=] *{SLOT})")
"""As in `loss: 0.5 s/it: 1.2`."""
_ENDS_A_CLAUSE = re.compile(rf"(?<=\bin {SLOT}) (?={SPACED_UNIT}: +{SLOT} +[A-Za-z])")
"""As in `done in 31 s: 0.5 train loss`, where it is a unit after all."""
_BEFORE_BARE_VALUES = re.compile(
    rf"\b(?P<name>[^\W\d][\w@-]*+)\s+{SLOT}(?P<pairs>(?: {_UNIT_FIRST}\s+{SLOT})++)"
    rf"(?=[,;|)\]]|\s|\Z)(?! *(?:%|/|of\b|{SPACED_UNIT}\b))"
)
"""As in `loss 0.5 tok/s 1200`, where the last number has no unit behind it."""
_MAY_HAVE_ANY_UNIT = re.compile(
    r"(?i)speed|throughput|\A(?:at|in|took|takes|rate|perf|tput|[fsti]ps)\Z"
)
_LAST_WORD = re.compile(r" +[A-Za-z]+ *(?:[,;|)\]]|\Z)")
"""It names the number before it, as in `time 0.3 s/batch 384 images`."""
_MINIMUM = re.compile(rf"(?<={SLOT}) (?=min(?P<rest>(?: [^\W\d]\w*){{0,2}})(?: ?[:=] *| +){SLOT})")
_DURATION = re.compile(
    rf"(?i)(?:time|took|elapsed|duration|\beta|remaining|left|\bin)[ :=]+{SLOT}\Z"
)


def with_unit_names_set_apart(skeleton: str) -> str:
    skeleton = _ENDS_A_CLAUSE.sub("", skeleton)
    skeleton = _MINIMUM.sub(_minimum_set_apart, _BEFORE_A_SIGN.sub(" | ", skeleton))
    return _BEFORE_BARE_VALUES.sub(_pairs_set_apart, skeleton)


def _minimum_set_apart(minimum: re.Match[str]) -> str:
    """`min` is no time if the line has a `max` or a `mean` of the same thing."""
    if _DURATION.search(minimum.string, 0, minimum.start()):
        return minimum[0]
    other = rf"\b(?:max|mean|avg){re.escape(minimum['rest'])}(?: ?[:=] *| +){SLOT}"
    return " | " if re.search(other, minimum.string) else minimum[0]


def _pairs_set_apart(found: re.Match[str]) -> str:
    name, pairs = found["name"], found["pairs"]
    may_be_a_unit = "/" not in pairs or _LAST_WORD.match(found.string, found.end())
    if _MAY_HAVE_ANY_UNIT.search(name) or (may_be_a_unit and not is_measure(name)):
        return found[0]
    return found[0].removesuffix(pairs) + re.sub(rf" (?={_UNIT_FIRST}\s)", " | ", pairs)
