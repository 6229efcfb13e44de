"""Rewords a skeleton's idioms, so that each number comes to stand right after its own name."""

import re
from collections import Counter

from tuiwatch.readers.console.lines import BAR
from tuiwatch.readers.console.listed_names import with_names_paired
from tuiwatch.readers.console.skeleton import SLOT, SLOTS
from tuiwatch.readers.console.unit_names import with_unit_names_set_apart
from tuiwatch.readers.console.vocabulary import MOST_LISTED, PHYSICAL_UNIT, TAG, split_in
from tuiwatch.state.counters import counter_rank
from tuiwatch.state.names import is_measure

_TWO_COUNTERS = re.compile(
    rf"(?i)\b(epoch)(?: and |, ?| & )([a-z]+):? +({SLOT}),? +({SLOT})(?= |,|:|\Z)"
)
_STEPS_OF_A_MEAN = re.compile(rf"(?<=loss) \[{SLOT}-\d+\](?=: )")
"""As in a bar's `loss [201-400]: 0.5`. They move on, and the curve stays the same."""
_RANGE_OF_STEPS = re.compile(rf"(?i)\b(batch|step|iter\w*) ?\[({SLOT})-({SLOT})\]")
"""As in `Batch [0-20]`, whose values are known at its end. An end that stays is a total."""
_MEAN_AND_SPREAD = re.compile(rf"(\w's (?:\w+ )?[\w@-]+: {SLOT}) \+ {SLOT}(?=\t|\s*\Z)")
"""A data set's score over several folds, as in `valid's auc: 0.9 + 0.01`. It is no sum."""
_BEST_SO_FAR = re.compile(rf"(reached {SLOT}) \(best {SLOT}\).*")
"""What follows a callback's value, as in `'val_loss' reached 0.5 (best 0.5), saving to ...`."""
_AFTER_SO_MANY = re.compile(
    rf"(?i)\b((?:after|at|over|across|in|for) {SLOT} ([a-z]+s))(?: is| was)? ?=? ?(?={SLOT})"
)
"""As in `loss after 20 steps is 0.5`, where `steps` is not the name of what follows."""
_OF_SO_MANY = re.compile(rf"(?<=[A-Za-z]) of {SLOT} [a-z]+s(?= ?[:=] ?{SLOT})")
"""As in `mean loss of 865 batches: 0.5`, where 865 is neither the loss nor a step."""
_GLUED_NAME = re.compile(rf"([:=] ?{SLOT})([A-Z][\w@]++|loss|acc)(?= ?[:=] ?{SLOT})")
"""As in `step:5Loss:0.3`, where the letters are the next value's name and no unit."""
_ON_A_SPLIT = re.compile(
    rf"({SLOT}%?) (?:on|for) (?:the )?([A-Za-z]+)(?: set| data(?:set)?| split)?"
    r"(?=\.?\s*(?:[,;|)]|and\b|\Z))"
)
_SPLIT_AS_A_FIELD = re.compile(
    r"""\b(?:split|phase|mode|stage|subset|type)["']? ?[:=] ?["']?([A-Za-z]+)\b"""
    rf"|(?<={SLOT})%?[ ,|]+\[?(train|val|valid|validation|eval|test|dev)\]? *\Z"
)
_TAGGED = re.compile(rf"{SLOT}{TAG}")
_DICT_OF_NUMBERS = re.compile(
    rf"""\b(?P<name>[^\W\d][\w/@.-]*+)["']? ?[:=]? ?"""
    rf"""\{{(?P<entries>(?:(?:{SLOT}|["'][^"'{{}}]*+["']): ?{SLOT}(?:, ?)?)++)\}}"""
)
_ENTRY = re.compile(rf"""["']?(?P<key>[^"',: ][^"':]*)["']?: ?(?P<value>{SLOT})""")
_ROUND_AS_A_TUPLE = re.compile(rf"fit progress: \(({SLOT}), ({SLOT}), (\{{[^{{}}]*\}}), {SLOT}\)")
"""A federated server's round, its loss and its other measures, and the time so far."""
_DURATION = rf"(?:\||{SLOT}(?:[mu]?s|[mhd]))"
_CLOCK_AND_REST = re.compile(rf"\btotal: {_DURATION}\s+remaining: {_DURATION}")
"""The time so far and the time left. Their units change as they run, so they make no curves."""
_SUM_OF_LOSSES = re.compile(
    rf"(?i)\b((?:(?:train|val|test)\w* )?\w*loss) ?[:=] ?({SLOT}(?: \+ {SLOT})+)(?! ?[=*+\w])"
)
_VALUE_IN_BRACKETS = re.compile(rf"\b([^\W\d]\w*)\.? \(({SLOT})\)(?= \||:)")
"""As in a bar's `Gen. (0.5) | Discrim. (0.3):`."""
_ORDINAL = re.compile(rf"({SLOT})['-]?(?:st|nd|rd|th) ([^\W\d]+)")
_COUNTER_OF = re.compile(rf"(?i)\b(epoch|step|iteration|episode|round) of(?= ?: ?{SLOT})")


def with_names_reworded(skeleton: str) -> str:
    """Changes which numbers are part of a name, so it comes before those are hidden."""
    if BAR in skeleton and len(_STEPS_OF_A_MEAN.findall(skeleton)) == 1:
        skeleton = _STEPS_OF_A_MEAN.sub("", skeleton)
    if BAR in skeleton and len(_VALUE_IN_BRACKETS.findall(skeleton)) > 1:
        skeleton = _VALUE_IN_BRACKETS.sub(r"\1: \2", skeleton)
    return _with_dicts_named(skeleton)


def reworded(skeleton: str) -> str:
    skeleton = with_names_paired(_GLUED_NAME.sub(_set_apart, skeleton))
    skeleton = with_unit_names_set_apart(skeleton)
    skeleton = _ORDINAL.sub(_counter_of_ordinal, _TWO_COUNTERS.sub(_paired_counters, skeleton))
    # Both ends become counters, so that their behaviour decides.
    skeleton = _RANGE_OF_STEPS.sub(r"\1 [\3] \1 [\2]", skeleton)
    skeleton = _OF_SO_MANY.sub("", skeleton)
    skeleton = _AFTER_SO_MANY.sub(_with_colon, _COUNTER_OF.sub(r"\1", skeleton))
    skeleton = _with_splits_closed(_ON_A_SPLIT.sub(_as_a_tag, _with_its_split_first(skeleton)))
    skeleton = _ROUND_AS_A_TUPLE.sub(r"round \1 | loss: \2 | \3", skeleton)
    skeleton = _MEAN_AND_SPREAD.sub(r"\1", _CLOCK_AND_REST.sub("|", skeleton))
    return _BEST_SO_FAR.sub(r"\1", _SUM_OF_LOSSES.sub(_as_terms, skeleton))


def _set_apart(glued: re.Match[str]) -> str:
    return glued[0] if PHYSICAL_UNIT.fullmatch(glued[2]) else glued.expand(r"\1 | \2")


def _as_terms(added: re.Match[str]) -> str:
    """`loss: 0.5 + 0.2` has no value for the loss itself."""
    terms = enumerate(SLOTS.findall(added[2]), 1)
    return " | ".join(f"{added[1]}_term{number}: {slot}" for number, slot in terms)


def _paired_counters(listed: re.Match[str]) -> str:
    """`epoch and step 2 99` as `epoch 2 step 99`."""
    return listed[0] if counter_rank(listed[2]) is None else listed.expand(r"\1 \3 \2 \4")


def _counter_of_ordinal(ordinal: re.Match[str]) -> str:
    """`3rd epoch` as `epoch 3`, so that the first, second and third are one kind of line."""
    return ordinal[0] if counter_rank(ordinal[2]) is None else ordinal.expand(r"| \2 \1")


def _with_its_split_first(skeleton: str) -> str:
    """A field such as `split=val`, or a last word such as `[val]`, holds for the whole line."""
    if BAR in skeleton or not (found := _SPLIT_AS_A_FIELD.search(skeleton)):
        return skeleton
    split, before = found[1] or found[2], skeleton[: found.start()]
    follows_a_measure = any(map(is_measure, SLOTS.split(before)[:-1]))
    is_the_only_split = split_in(split) and not split_in(before)
    return f"{split} | {skeleton}" if follows_a_measure and is_the_only_split else skeleton


def _as_a_tag(phrase: re.Match[str]) -> str:
    """`0.9 on the test set` as `0.9 (test)`."""
    return phrase.expand(r"\1 (\2)") if split_in(phrase[2]) else phrase[0]


def _with_splits_closed(skeleton: str) -> str:
    """Where the last value has its split behind it, so have all: `loss 1 (val) acc 0.5 (val)`."""
    *_, last = None, *_TAGGED.finditer(skeleton)
    if last is None or SLOTS.search(skeleton, last.end()) or not split_in(last[1]):
        return skeleton
    return _TAGGED.sub(lambda tag: f"{tag[0]}|" if split_in(tag[1]) else tag[0], skeleton)


def _with_dicts_named(skeleton: str) -> str:
    """Puts a measure's name before its dict's keys, if they are numbers or another dict's too."""
    dicts = [
        (found, _ENTRY.findall(found["entries"]))
        for found in _DICT_OF_NUMBERS.finditer(skeleton)
        if is_measure(found["name"])
    ]
    keys = Counter(key for _, entries in dicts for key, _ in entries)
    for found, entries in dicts:
        is_numbered = len(entries) > 1 and all(SLOTS.fullmatch(key) for key, _ in entries)
        if is_numbered and len(entries) > MOST_LISTED:
            skeleton = skeleton.replace(found[0], "|")  # It is an array, like so long a list.
        elif is_numbered or any(keys[key] > 1 for key, _ in entries):
            named = "".join(f"| {_joined(found['name'], key)}: {value} " for key, value in entries)
            skeleton = skeleton.replace(found[0], f"{named}|")
    return skeleton


def _joined(measure: str, key: str) -> str:
    return f"{measure}({key})" if SLOTS.search(key) else f'"{measure}/{key}"'


def _with_colon(amount: re.Match[str]) -> str:
    return amount[0] if counter_rank(amount[2]) is None else f"{amount[1]}: "
