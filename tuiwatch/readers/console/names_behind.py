"""Values before their names with only spaces between, as in `0.5 loss 0.7 acc`.

Each name there is also before a number. The phrase's two ends tell which is its own: the first
number has no name before it, and the last name no number behind it. The first value must also have
decimals, since a whole number is the step in `10 loss 0.5 mse`.
"""

import itertools
import re

from tuiwatch.readers.console.skeleton import SLOT, slot_of
from tuiwatch.readers.console.vocabulary import (
    ANNOUNCEMENT,
    FILLER,
    MEASURES,
    SAYS_NO_QUANTITY,
    SPACED_UNIT,
    hint_of,
    split_in,
)
from tuiwatch.state.counters import counter_rank
from tuiwatch.state.names import describe

_WORD = r"[^\W\d][\w/@-]*+"
_NAME = rf"{_WORD}(?: {_WORD}){{0,2}}+"
_PAIR = re.compile(rf"(?P<value>{SLOT}%?)[ \t]+(?P<name>{_NAME})")
_PHRASE = re.compile(
    rf"(?P<pairs>(?:{SLOT}%?[ \t]+{_NAME}[ \t]*+)++)(?P<amount>{SLOT}{SPACED_UNIT}\b)?"
    r"(?P<end>\s*(?:[,;|()\]]|[.!*]?\s*\Z))?"
)
_NAME_BEFORE = re.compile(rf"({_WORD})[\s:=]*\Z")
_BEFORE_A_TOTAL = re.compile(rf"{SLOT}(?: ?/ ?| of | out of )\Z")
_HAS_NO_UNIT = re.compile(r"(?i)loss|acc")
_ENDS_A_RECORD = re.compile(r"(?i)(?:\blr|norm|\bsteps)\Z")
"""Besides a measure. A name such as `time` may be that of a duration, which has no slot."""
_LONGEST_LINE = 2000


def first_value_slot(skeleton: str) -> int | None:
    """Of the first number that may stand before its name in such a phrase, and is no count."""
    phrases = _PHRASE.finditer(skeleton, 0, _LONGEST_LINE)
    pairs = itertools.chain.from_iterable(map(_pairs_in, phrases))
    values = (pair["value"] for pair in pairs if counter_rank(pair["name"]) is None)
    return next((slot_of(value[0]) for value in values), None)


def with_names_moved_first(skeleton: str) -> str:
    return _PHRASE.sub(_reordered, skeleton)


def _reordered(phrase: re.Match[str]) -> str:
    if not (pairs := _pairs_in(phrase)):
        return phrase[0]
    before = phrase.string[phrase.start() : pairs[0].start()]
    after = phrase.string[pairs[-1].end() : phrase.end()]
    return f"{before}{''.join(map(_with_its_name_first, pairs))}| {after}"


def _pairs_in(phrase: re.Match[str]) -> list[re.Match[str]]:
    """Its values with the names behind them. Empty if the names stand first."""
    pairs = list(_PAIR.finditer(phrase.string, *phrase.span("pairs")))
    names, has_amount = [pair["name"] for pair in pairs], bool(phrase["amount"])
    if len(pairs) + has_amount < 2 or phrase["end"] is None:
        return []
    if not _ends_in_a_name(names, has_amount=has_amount):
        return []
    after_prose = max((at for at, name in enumerate(names, 1) if _is_prose(name)), default=0)
    pairs = list(itertools.dropwhile(_has_a_name_before, pairs[after_prose:]))
    # A single value's name is found where it stands.
    return pairs if len(pairs) + has_amount > 1 else []


def _ends_in_a_name(names: list[str], *, has_amount: bool) -> bool:
    """A last time or speed, as in `0.5 loss 12 s`, is no value of a loss before it."""
    *earlier, last = names
    if earlier and not has_amount and re.fullmatch(SPACED_UNIT, last):
        return _ends_in_a_name(earlier, has_amount=True)
    if _is_a_remark(last, earlier):
        return False
    if has_amount:
        return describe(last).kind != "bookkeeping" and bool(_HAS_NO_UNIT.search(last))
    return hint_of(last.rpartition(" ")[2], "") in MEASURES or bool(_ENDS_A_RECORD.search(last))


def _is_a_remark(last: str, earlier: list[str]) -> bool:
    """As the end of `12 loss 0.5 acc 0.7 lowest loss` is, whose 12 is the step."""
    if describe(last).is_best_so_far or ANNOUNCEMENT.search(last):
        return True
    lead, _, measure = last.rpartition(" ")
    is_mentioned = any(name.endswith(measure) and " " not in name for name in earlier)
    return is_mentioned and not SAYS_NO_QUANTITY.fullmatch(lead)


def _is_prose(words: str) -> bool:
    return not FILLER.isdisjoint(words.lower().split())


def _has_a_name_before(pair: re.Match[str]) -> bool:
    """Whether its number is a total or has a name already, and so takes no other."""
    before = pair.string[max(pair.start() - 60, 0) : pair.start()]
    if _BEFORE_A_TOTAL.search(before) or _is_a_split(pair["name"]):
        return True
    own = _NAME_BEFORE.search(before)
    return own is not None and not (_is_a_split(own[1]) or _is_prose(own[1]))


def _is_a_split(word: str) -> bool:
    return bool(split_in(word)) and not describe(word).quantity


def _with_its_name_first(pair: re.Match[str]) -> str:
    name, _, last = pair["name"].rpartition(" ")
    if name and _is_a_split(last):  # As in `0.7 acc val 0.6 loss`, where it heads what follows.
        return f"| {name} {pair['value']} | {last} "
    if re.fullmatch(SPACED_UNIT, pair["name"]):
        return f"| {pair[0]} "
    return f"| {pair['name']} {pair['value']} "
