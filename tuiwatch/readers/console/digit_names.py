"""Finds the numbers that begin a name, as in `3d_loss` and `5-shot acc`."""

import re
from collections.abc import Callable

from tuiwatch.readers.console.skeleton import SLOT
from tuiwatch.readers.console.vocabulary import PHYSICAL_UNIT, SAYS_NO_QUANTITY
from tuiwatch.state.counters import counter_rank, is_run_label
from tuiwatch.state.names import is_measure

_OPENS_A_KEY = re.compile(rf"""(?<=["']){SLOT}(?=[^"',:{{}}]{{1,40}}["']: ?["']?{SLOT})""")
_OPENS_A_WORD = re.compile(
    rf"(?<![^\s,;|(\[]){SLOT}(?=(?P<hyphen>-?)(?P<word>[A-Za-z][\w@]*+)"
    rf"(?P<more>(?: (?:{SLOT}-)?[A-Za-z][\w@-]*+){{0,3}})(?: ?(?P<sign>[:=]) ?| ){SLOT})"
)
_NAME_BEFORE = re.compile(r"(?P<word>[^\W\d][\w@]*)? *(?P<sign>[:=]?) *[(\[]?\Z")
_DIMENSIONS = re.compile(r"[dD](?:_\w+)?")
_SCALE_OR_ORDINAL = re.compile(r"[kx]|st|nd|rd|th")


def with_leading_digits_hidden(skeleton: str, hide: Callable[[re.Match[str]], str]) -> str:
    """`hide` makes a slot part of a name."""
    skeleton = _OPENS_A_KEY.sub(hide, skeleton)
    return _OPENS_A_WORD.sub(lambda slot: hide(slot) if _begins_a_name(slot) else slot[0], skeleton)


def _begins_a_name(found: re.Match[str]) -> bool:
    """The word may also be the number's unit, as in `12ms`, or what it counts, as in `3epoch`."""
    word, is_whole_name = found["word"], bool(found["sign"]) and not found["more"]
    before = _NAME_BEFORE.search(found.string, max(found.start() - 40, 0), found.start())
    assert before
    if _DIMENSIONS.fullmatch(word) and not found["hyphen"]:
        return _may_precede_a_name(before) or (is_whole_name and not before["sign"])
    is_a_unit = PHYSICAL_UNIT.fullmatch(word) or _SCALE_OR_ORDINAL.fullmatch(word)
    is_counted = counter_rank(word) is not None or is_run_label(word)
    stands_alone = is_measure(word) or SAYS_NO_QUANTITY.fullmatch(word)
    if is_a_unit or is_counted or stands_alone:
        return False
    return _may_precede_a_name(before) and (is_whole_name or bool(found["hyphen"]))


def _may_precede_a_name(before: re.Match[str]) -> bool:
    """`val` and `Test:` may. After `loss` or `eta:`, the number is their value."""
    return bool(SAYS_NO_QUANTITY.fullmatch(before["word"] or ""))
