"""Finds the name before each number of a line. A skeleton is the line with its numbers taken out.

In a skeleton, number `i` is the private-use character `FIRST_SLOT + i`, so text can be cut away
without losing track of which number is which.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tuiwatch.readers.console.lines import BAR
from tuiwatch.state.counters import counter_rank
from tuiwatch.state.names import is_measure

# It starts with a set of characters, which lets the engine skip ahead: this is the hot path.
NUMBER = re.compile(
    r"([-0-9](?<![\w@.].)(?<!\w-.)(?<![A-Za-z]/.)(?<![Tt]op .)(?:(?<=[0-9])|(?=[0-9]))"
    r"(?:[0-9]{0,3}(?:,[0-9]{3})+(?![0-9])|[0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)"
)
FIRST_SLOT = 0xE000
MAX_SLOTS = 4000
SLOT = "[\ue000-\uf8ff]"

_SLOT = re.compile(SLOT)
_NOT_FINITE = re.compile(r"(?<![\w/.-])[-+]?(?:nan|inf(?:inity)?)(?![\w/-]|\.\w)", re.IGNORECASE)
_CLOCK = rf"(?:{SLOT}|T\d\d):{SLOT}:{SLOT}"
_STAMP = re.compile(
    rf"(?:(?:{SLOT}(?:-\w+-\d+|/{SLOT}/{SLOT})|(?<![^\[]){SLOT}/{SLOT})[ _-]?|\b[IWEF]\d{{4}} )?"
    rf"{_CLOCK}"
    rf"(?:[:,]{SLOT})?(?:Z|\+{SLOT}:{SLOT})?"
)
_LEVEL = re.compile(r"\b(?:INFO|DEBUG|NOTICE|WARN(?:ING)?|ERROR|SUCCESS)\b(?::[\w.]+:(?!\s))?")
_SOURCE = re.compile(
    rf"(?:{SLOT} +)?[\w./<>-]+\.(?:py|cc|cpp)\b(?:\W{{1,2}}(?:line:)?{SLOT}(?::\w+)?)?"
    rf"|[\w.]+:[\w<>]+:{SLOT}(?= - )|\[[A-Za-z_]\w*(?:\.\w+)+(?::{SLOT})?\]"
)
_DURATION = re.compile(rf"(?<![\w\]]){SLOT}:{SLOT}(?:<(?:{SLOT}:{SLOT}|\?))?|<{SLOT}:{SLOT}")

_SEPARATOR = re.compile(
    r"""(?:(?P<quote>["'])?\s*(?P<sign>[:=]|\.{3,}|->)\s*|\s+|(?=[\[(#]))"""
    r"""(?:[\w.]*(?:[tT]ensor|[aA]rray|float\d*|int\d*)\()?["'\[(#+]{0,2}\s*\Z"""
)
_UNIT = re.compile(
    r"(?:%|[A-Za-zµ°]{1,7}(?:/[A-Za-z]+)?\b|/s(?:ec)?\b"
    r"| (?:%|(?:[mµun]?s|secs?|seconds|min|[KMGT]i?B|[A-Za-z]+/(?:s|sec|it|step))\b(?!\s*[:=])))?"
)
_DELIMITER = re.compile(rf"[,;|│┃\t{{}}\[\]<>*•=\"{BAR}]|:(?!\d)|\s\s|(?:^|\s)[-–—/]+(?:\s|$)|\. ")
_NOT_A_VALUE = re.compile(rf"[-.:]\w|[x:]{SLOT}|\s*[*+^]\s*[\w(\ue000-\uf8ff]|_")
_FRACTION = re.compile(r"\s*(?:/|of|out of)\s*")
_FILLER = frozenset(
    """a an the is are was were be been has have had to from at in on by for with of
    and or than as after before over into took takes using got reached about only
    not""".split()  # noqa: SIM905 (as a list, it takes a line for each word)
)


@dataclass(frozen=True, slots=True)
class Field:
    """A number, or a fraction of two."""

    label: str
    """The text since the last field that is not part of this field's name."""
    name: str
    """Empty if the number has no name."""
    sign: str
    """What joins name and number: `:`, `=`, ` = `, or nothing but space."""
    slot: int
    total_slot: int | None
    after: str
    """The text up to the next number."""


def build(texts: Sequence[str]) -> tuple[str, list[str]]:
    """The skeleton of a line with these `texts` between its numbers, without any log prefix.

    Also the words such as `nan` that stand as numbers; their slots follow the others'.
    """
    clean = [_SLOT.sub("", text) for text in texts]
    skeleton = "".join(text + chr(FIRST_SLOT + i) for i, text in enumerate(clean[:-1])) + clean[-1]
    words: list[str] = []

    def lift(word: re.Match[str]) -> str:
        before = skeleton[max(word.start() - 40, 0) : word.start()].rstrip(" '\"[(")
        named = before.endswith((":", "=")) or is_measure(before.rpartition(" ")[2])
        if len(words) > MAX_SLOTS or not (named or _stands_alone(skeleton, word.end())):
            return word[0]
        words.append(word[0])
        return chr(FIRST_SLOT + len(texts) - 2 + len(words))

    return _without_prefix(_NOT_FINITE.sub(lift, skeleton)), words


def _stands_alone(skeleton: str, end: int) -> bool:
    return not re.match(r" [A-Za-z]", skeleton[end : end + 2])


def _without_prefix(skeleton: str) -> str:
    skeleton = _DURATION.sub("|", _STAMP.sub("|", skeleton))
    level = _LEVEL.search(skeleton, 0, 120)
    # A program may put its step in the prefix.
    if level and not re.search(rf"(?i)(?:step|epoch|iter)\W{{0,3}}{SLOT}", skeleton[: level.end()]):
        skeleton = "|" + skeleton[level.end() :]
    head = _SOURCE.sub("|", skeleton[:160]) if "." in skeleton or " - " in skeleton else None
    return skeleton if head is None else head + skeleton[160:]


def fields(skeleton: str) -> Iterator[Field]:
    pieces = re.split(f"({SLOT})", skeleton)
    texts, slots = pieces[::2], [ord(piece) - FIRST_SLOT for piece in pieces[1::2]]
    index = 0
    while index < len(slots):
        before, slot, total = texts[index], slots[index], None
        if index:
            before = before[_unit_length(before) :].removeprefix("/")
        if index + 1 < len(slots) and _FRACTION.fullmatch(texts[index + 1]):
            index += 1
            total = slots[index]
        index += 1
        label, name, sign = _name(before)
        following = texts[index] + (chr(FIRST_SLOT) if index < len(slots) else "")
        if _NOT_A_VALUE.match(following) and counter_rank(name) is None:
            label, name = before, ""
        yield Field(label, name, sign, slot, total, texts[index])


def trailing_text(skeleton: str) -> str:
    """What follows the last number and its unit."""
    *numbered, text = _SLOT.split(skeleton)
    return text[_unit_length(text) :] if numbered else text


def _unit_length(text: str) -> int:
    unit = _UNIT.match(text)
    return unit.end() if unit else 0


def _name(before: str) -> tuple[str, str, str]:
    """Split the text before a number into a label, a name and a sign."""
    cut = max(len(before) - 300, 0)
    separator = _SEPARATOR.search(before, max(len(before) - 80, 0))
    if separator is None:
        return before, "", ""
    text, sign = before[: separator.start()], separator["sign"] or ""
    if sign == "=" and " = " in separator[0]:
        sign = " = "
    if quote := separator["quote"]:
        label, _, name = text.rpartition(quote)
        return label, name.strip(), sign
    text = text.rstrip(". ") if sign.startswith(".") else text
    start = max((found.end() for found in _DELIMITER.finditer(text, cut)), default=cut)
    words = _balanced(text[start:]).split()
    fillers = [i for i, word in enumerate(words) if word.lower() in _FILLER]
    if len(words) > (7 if sign else 3) or (fillers and (not sign or fillers[-1] == len(words) - 1)):
        words = words[fillers[-1] + 1 :] if fillers else words[-1:]
    name = " ".join(words[-7:]).strip("'`-#")
    if not re.match(r"[^\W\d]", name) or name.endswith("."):
        return text, "", sign
    return text[: max(text.rfind(words[-7:][0], cut), 0)], name, sign


def _balanced(text: str) -> str:
    """The end of `text`, from its last bracket that has no partner."""
    opened, start = [], 0
    for bracket in re.finditer(r"[()]", text):
        if bracket[0] == "(":
            opened.append(bracket.end())
        elif opened:
            opened.pop()
        else:
            start = bracket.end()
    return text[max([start, *opened]) :]
