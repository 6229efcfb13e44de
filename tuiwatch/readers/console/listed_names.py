"""Names may be listed before a list of their values. Here each is put before its own."""

import re
from collections.abc import Callable, Iterable

from tuiwatch.readers.console.skeleton import SLOT, SLOTS
from tuiwatch.readers.console.vocabulary import split_in
from tuiwatch.state.counters import counter_rank
from tuiwatch.state.names import STATISTICS, describe, is_measure

NAME = r"[^\W\d][\w@-]*(?: [^\W\d][\w@-]*)?"

_JOINT = re.compile(r" ?[,/|&] ?| and ")
_SIGN = r"(?:\s*[:=]\s*|(?P<space> ))"
_VALUES = rf"[(\[]?(?P<slots>{SLOT}%?(?: ?(?P=joint) *{SLOT}%?){{1,7}})[)\]]?"
_SIDE_BY_SIDE = re.compile(
    rf"(?P<names>{NAME}(?P<joint>[,/]|\|(?! )) ?{NAME}(?:(?P=joint) ?{NAME}){{0,6}})[)\]]?"
    rf"{_SIGN}{_VALUES}"
)
_PARTS_IN_BRACKETS = re.compile(
    rf"\b(?P<measure>{NAME})(?P<gap> ?)[(\[](?P<parts>{NAME}(?: ?(?P<joint>[,/|]) ?{NAME}){{1,7}})"
    rf"[)\]]{_SIGN}{_VALUES}"
)
_CUTOFFS = re.compile(
    rf"\b(?P<lead>[^\W\d]++[ /])?(?P<before>[^\W\d]++[@-]?)(?:(?<=@)[(\[])?"
    rf"(?P<cutoffs>(?:[\d.]+|(?<=[(\[]){SLOT})(?:(?P<joint>[,/]) ?(?:{SLOT}|[\d.]+|L)){{1,7}})"
    rf"[)\]]?(?P<after> [^\W\d]\w*)?['\"]?{_SIGN}(?:(?:tensor|array)\()?"
    rf"[(\[]?(?P<slots>{SLOT}%?(?:(?: ?(?P=joint) *| +){SLOT}%?){{1,7}})[)\]]?"
)
_PARTS_IN_TURN = re.compile(
    rf"\b(?P<measure>{NAME}) ?(?P<values>(?:\(\w+\):? {SLOT}%?,? ?){{2,3}})"
)
_PART_AND_VALUE = re.compile(rf"(\(\w+\)):? ({SLOT})")
_LOOSELY_LISTED = re.compile(
    rf"\b(?P<names>{NAME}(?:(?:{_JOINT.pattern}){NAME}){{1,7}}) ?[:=] *"
    rf"(?P<slots>{SLOT}%?(?:(?:{_JOINT.pattern}| +){SLOT}%?){{1,7}})(?![/\w])"
)
_THREE_OR_MORE = re.compile(
    rf"\b(?P<name>\w+)(?: ?[:=] *| ){SLOT}(?P<joint>[/-]){SLOT}(?:(?P=joint){SLOT})+"
)
_TWO_VALUES = re.compile(rf"{SLOT}%?(?:[ ,/|&]+| and |-){SLOT}")


def with_cutoffs_paired(skeleton: str, hide: Callable[[re.Match[str]], str]) -> str:
    """`Hits@1/10: 0.3/0.7` as `Hits@1: 0.3 | Hits@10: 0.7`. `hide` makes a slot part of a name."""

    def paired(listed: re.Match[str]) -> str:
        cutoffs, slots = _JOINT.split(listed["cutoffs"]), SLOTS.findall(listed["slots"])
        before, after = listed["before"], listed["after"] or ""
        has_cutoffs = before.endswith("@") or describe(before).kind == "score" or is_measure(before)
        if len(cutoffs) != len(slots) or not has_cutoffs:
            return listed[0]
        lead = listed["lead"] or ""
        shared = lead if lead.endswith("/") or split_in(lead) else ""
        names = (f"{shared}{before}{SLOTS.sub(hide, cutoff)}{after}" for cutoff in cutoffs)
        return lead.removesuffix(shared) + _pairs(names, slots).removeprefix("| ")

    return _CUTOFFS.sub(paired, skeleton) if _has_listed_values(skeleton) else skeleton


def with_names_paired(skeleton: str) -> str:
    if "(" in skeleton:
        skeleton = _PARTS_IN_TURN.sub(_named_in_turn, skeleton)
    if not _has_listed_values(skeleton):
        return skeleton
    skeleton = _PARTS_IN_BRACKETS.sub(_paired_parts, skeleton)
    skeleton = _LOOSELY_LISTED.sub(_paired_measures, _SIDE_BY_SIDE.sub(_paired_names, skeleton))
    return _THREE_OR_MORE.sub(_as_a_list, skeleton)


def _has_listed_values(skeleton: str) -> bool:
    """A cheap test that spares most lines the searches for names."""
    return bool(_TWO_VALUES.search(skeleton))


def _pairs(names: Iterable[str], slots: Iterable[str]) -> str:
    return "".join(f"| {name}: {slot} " for name, slot in zip(names, slots, strict=True))


def _paired_parts(listed: re.Match[str]) -> str:
    """`loss (D/G): 0.5/0.9` as `loss (D): 0.5 | loss (G): 0.9`."""
    parts, slots = _JOINT.split(listed["parts"]), SLOTS.findall(listed["slots"])
    stand_alone = any(is_measure(part) or counter_rank(part) is not None for part in parts)
    are_parts = is_measure(listed["measure"]) and parts[0].lower() != "correct"
    if len(parts) != len(slots) or stand_alone or not are_parts:
        return listed[0]
    return _pairs((f"{listed['measure']}{listed['gap']}({part})" for part in parts), slots)


def _named_in_turn(listed: re.Match[str]) -> str:
    """`loss (train) 0.5 (val) 0.6` as `loss (train): 0.5 | loss (val): 0.6`."""
    parts, slots = zip(*_PART_AND_VALUE.findall(listed["values"]), strict=True)
    if not (all(map(split_in, parts)) or is_measure(listed["measure"])):
        return listed[0]
    return _pairs((f"{listed['measure']} {part}" for part in parts), slots)


def _paired_names(listed: re.Match[str]) -> str:
    """`loss/acc: 0.5/0.9` as `loss: 0.5 | acc: 0.9`."""
    names, slots = _JOINT.split(listed["names"]), SLOTS.findall(listed["slots"])
    if len(names) != len(slots) or not _are_names_of_values(names, listed):
        return listed[0]
    return _pairs(_with_shared_word(names), slots)


def _paired_measures(listed: re.Match[str]) -> str:
    """`loss, acc: 0.5 0.9`, as `print` gives it. Other words before a comma may end a clause."""
    names, slots = _JOINT.split(listed["names"]), SLOTS.findall(listed["slots"])
    if len(names) != len(slots):  # As in `train/loss, val/loss`.
        names = listed["names"].split(", ")
    are_known = all(is_measure(name) or counter_rank(name) is not None for name in names)
    may_be_a_fraction = "/" in listed["slots"] and "/" not in listed["names"]
    if may_be_a_fraction or not are_known or len(names) != len(slots):
        return listed[0]
    return _pairs(names, slots)


def _as_a_list(listed: re.Match[str]) -> str:
    """`loss: 0.5/0.3/0.2` has no fraction in it."""
    is_a_list = listed["joint"] == "-" or is_measure(listed["name"])
    return listed[0].replace(listed["joint"], ", ") if is_a_list else listed[0]


def _are_names_of_values(names: list[str], listed: re.Match[str]) -> bool:
    """In `val/acc 350/500`, one name stands before a fraction."""
    is_a_long_list = listed["joint"] == "/" and len(names) > 2
    all_count = all(counter_rank(name) is not None for name in names)
    if not (all_count or any(map(is_measure, names))):
        # Other unknown names may be of a shape, a date or a count and its total.
        are_scores = all("@" in name for name in names) or listed["names"].upper().endswith("P/R/F")
        return are_scores and not listed["space"]
    if not listed["space"]:
        return True
    shares_a_measure = " " in names[-1] and is_measure(names[-1])  # As in `train/val loss`.
    are_measures = shares_a_measure or all(map(is_measure, names))
    return is_a_long_list or (listed["joint"] == "/" and are_measures)


def _with_shared_word(names: list[str]) -> list[str]:
    """A split or a letter is no name by itself, as in `train/val loss` and `dev P/R/F1`."""
    first, *_, last = names
    if " " in last and _is_a_part(first):
        return [*(f"{name} {last.partition(' ')[2]}" for name in names[:-1]), last]
    has_a_letter = any(len(name) == 1 for name in names[1:])
    if " " in first and (has_a_letter or all(map(_is_a_part, names[1:]))):
        return [first, *(f"{first.partition(' ')[0]} {name}" for name in names[1:])]
    return names


def _is_a_part(name: str) -> bool:
    return len(name) == 1 or name.lower() in STATISTICS or describe(name).quantity == ""
