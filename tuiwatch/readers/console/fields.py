"""Cuts a skeleton into fields: each number, with the name and the unit that stand beside it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tuiwatch.readers.console.digit_names import with_leading_digits_hidden
from tuiwatch.readers.console.lines import BAR, BORDERS
from tuiwatch.readers.console.listed_names import NAME, with_cutoffs_paired
from tuiwatch.readers.console.rewording import reworded, with_names_reworded
from tuiwatch.readers.console.skeleton import FIRST_SLOT, SLOT, SLOTS, slot_of
from tuiwatch.readers.console.vocabulary import FILLER, SPACED_UNIT
from tuiwatch.state.counters import counter_rank
from tuiwatch.state.names import is_identifier, is_measure

_SEPARATOR = re.compile(
    r"""(?:(?P<quote>["'])?\s*(?P<sign>[:=]+|\.{3,}|-+>|=>|>>+|[→➜≈])\s*|(?P<listed>["']),\s*|\s+|(?=[\[(#])"""
    r"""|(?<=[^\W\d_])[-_.]?\Z)"""
    r"""(?:[\w.]*(?:[tT]ensor|[aA]rray|float\d*|int\d*)\()?["'\[(#+$`]{0,2}\s*\Z"""
)
_COPULA = re.compile(
    r"(?i)\s(?:(?:is|was|are|equals|reached|no\.)(?: now| currently| about| approximately)?"
    r"|(?:is )?equal to)\s*[:=]?\s*\[?\Z"
)
_LOOSE_JOINT = re.compile(r"\b(\w+)( of |[,;|]|, +| +[-–—|] +| *--+ *| *\{)\Z")
_UNIT = re.compile(
    r"(?:%|[A-Za-zµ°]{1,7}(?:/[A-Za-z]+)?\b(?!\s*=)|/s(?:ec)?\b"
    rf"|\[(?:m?s|sec)\]| +%| {SPACED_UNIT}\b(?!\s*[:=]))?"
)
_DELIMITER = re.compile(
    rf"[,;{BORDERS}\t{{}}\[\]<>*•=\"{BAR}]|:(?!\d)|\s\s|(?:^|\s)[-–—/]+(?:\s|$)|[.!] "
)
_ABBREVIATION = re.compile(r"\b([A-Za-z]{2,5})\.(?= [A-Za-z][\w.]*\s*[:=]|\s*[:=])")
_NOT_A_VALUE = re.compile(
    rf"(?!-\d+\.\d)[-.:]\w|[x:-]{SLOT}|(?!\* )(?:\s*[*^]|\s+\+)\s*[\w(]"
    rf"|(?:[*^]|(?!\s\s+\+{SLOT})\s+\+)\s*{SLOT}|_"
)
_JOINED_PAIR = re.compile(rf"(?:[-_]| \+ )[^\W\d][\w ]*[:=] *{SLOT}")
_NO_NAME = re.compile(
    r"\w\.(?:jpe?g|png|wav|npy|npz|txt|csv|pth?|nii|gz|mp4)\Z|(?:\d+[a-f]+){2}"
    r"|(?i:\A(?=.*\d)[0-9a-f-]{7,}\Z)"
)
"""A file, or a hexadecimal id."""
_FRACTION = re.compile(r"\s*(?:/|of|out of)\s*")
_BEFORE_A_NAME = "a", "an", "and", "the", "The", "with"
_COUNTER_WORD = re.compile(r"(?i)epoch|step|iter|batch|episode|round")
_BRACKET_IN_A_NAME = re.compile(
    rf"(?<=[A-Za-z])(?: *\(\w+\))? ?@?(?:\([^()]{{1,80}}\)|\[[^\[\]]{{3,80}}\])(?=\s*[:=]\s*{SLOT})"
)
_WINDOW_IN_A_NAME = re.compile(
    rf"(?i)(?<=[a-z])(?: (?:over|of|in|for|on))?(?: the)? (?:last|past|previous) {SLOT} [a-z]+s"
    rf"(?=(?: is)?\s*[:=]?\s*{SLOT})"
)
_NORM = re.compile(rf"(?<![^\s,])(\|\|?)[^\W\d]\w*\1(?= ?[:=] ?{SLOT})")
"""As in `|grad|=2.3`, whose strokes are no borders."""
_WINDOW = re.compile(rf"(?i)\b(?:last|past|previous) {SLOT} [a-z]+[)\]]")
_FIRST_BRACKET = 0x2A700
"""Rare letters, each of which stands for a bracket while the names are being found."""
_BRACKETS = re.compile("[\U0002a700-\U0002a7ff]")
_MEASURE_AFTER = re.compile(rf" +({NAME}?)(?=[.!](?: |\Z)| (?:on|in|at|for|after|over) )")
_NAME_AFTER = re.compile(rf" +({NAME})(?= *(?:[,;|)\]]|: |\Z))")


@dataclass(frozen=True, slots=True)
class Field:
    """A number, or a fraction of two."""

    label: str
    """The text since the last field that is not part of this field's name."""
    name: str
    """Empty if the number has no name. Numbers that are part of it stand as their slots."""
    sign: str
    """What joins name and number: `:`, `=`, ` = `, or nothing but space."""
    slot: int
    total_slot: int | None
    unit: str
    after: str
    """The text up to the next number."""
    is_part_of_a_word: bool
    """As the numbers of `3x3` and of `2.pt` are."""
    taken: int
    """How much of `after` is its own unit or name."""


def fields(skeleton: str) -> tuple[list[Field], str]:
    """The skeleton's fields, and the text after the last."""
    brackets: list[str] = []
    skeleton = _ABBREVIATION.sub("\\1\u2024", _BRACKETS.sub("", skeleton))
    if len(skeleton) < 2000:
        skeleton = reworded(_hide_brackets_of_names(with_names_reworded(skeleton), brackets))

    def restored(name: str) -> str:
        name = _BRACKETS.sub(lambda found: brackets[ord(found[0]) - _FIRST_BRACKET], name)
        return " ".join(name.replace("\u2024", ".").split())

    found = [replace(field, name=restored(field.name)) for field in _fields(skeleton)]
    ending = SLOTS.split(skeleton)[-1]
    return found, ending[found[-1].taken :] if found else ending


def _hide_brackets_of_names(skeleton: str, brackets: list[str]) -> str:
    """Hides numbers that are part of a name, as in `lr(1e-4): 0.5` or `win last 9 games: 0.3`."""

    def hide(part: re.Match[str]) -> str:
        if len(brackets) > 0xFF:
            return part[0]
        brackets.append(part[0])
        return chr(_FIRST_BRACKET + len(brackets) - 1)

    def hide_unless_it_counts(bracket: re.Match[str]) -> str:
        if _WINDOW.search(bracket[0]):
            return hide(bracket)
        with_name = skeleton[max(bracket.start() - 8, 0) : bracket.end()]
        counts = _COUNTER_WORD.search(with_name) or re.search(f"{SLOT} ?/ ?{SLOT}", with_name)
        return bracket[0] if counts or not SLOTS.search(bracket[0]) else hide(bracket)

    skeleton = with_leading_digits_hidden(with_cutoffs_paired(skeleton, hide), hide)
    skeleton = _NORM.sub(lambda norm: norm[0] if is_measure(norm[0]) else hide(norm), skeleton)
    return _WINDOW_IN_A_NAME.sub(hide, _BRACKET_IN_A_NAME.sub(hide_unless_it_counts, skeleton))


def _fields(skeleton: str) -> Iterator[Field]:
    pieces = re.split(f"({SLOT})", skeleton)
    texts, slots = pieces[::2], list(map(slot_of, pieces[1::2]))
    index = taken = 0
    while index < len(slots):
        before, slot, total = texts[index][taken:], slots[index], None
        before = before.removeprefix("/") if index else before
        if index + 1 < len(slots) and _FRACTION.fullmatch(texts[index + 1]):
            index += 1
            total = slots[index]
        index += 1
        label, name, sign = _name(before)
        after = texts[index]
        following = after + (chr(FIRST_SLOT) if index < len(slots) else "")
        is_part = bool(_NOT_A_VALUE.match(following)) and counter_rank(name) is None
        is_part &= not (sign and _JOINED_PAIR.match(following))  # As in `loss:0.5-acc:0.9`.
        unit = found[0] if (found := _UNIT.match(after)) else ""
        taken = len(unit)
        if counter_rank(unit) is not None and counter_rank(name) is None and not is_part:
            label, name, sign, unit = before, unit, "", ""  # As in `3epoch`.
        elif is_part:
            label, name = before, ""
        elif not (name or "=" in sign or (sign and label.strip())) and (
            behind := _name_after(following, taken) or _measure_after(following, taken, sign)
        ):
            name, taken = behind[1], behind.end()
        yield Field(label, name, sign, slot, total, unit.strip(), after, is_part, taken)


def _name_after(text: str, start: int) -> re.Match[str] | None:
    """As in `0.5 loss, 200 batches`. Before a colon, a name is the next number's, or a count's."""
    found = _NAME_AFTER.match(text, start)
    if found is None or found[1].partition(" ")[0].lower() in FILLER:
        return None
    is_the_next_ones = text[found.end() :].lstrip().startswith(":")
    counts = found[1].endswith("s") and counter_rank(found[1]) is not None
    return None if is_the_next_ones and not counts else found


def _measure_after(text: str, start: int, sign: str) -> re.Match[str] | None:
    """In a sentence, as in `ended with 0.5 loss.` and `got 0.5 loss on this batch`."""
    found = None if sign else _MEASURE_AFTER.match(text, start)
    return found if found and is_measure(found[1]) else None


def _name(before: str) -> tuple[str, str, str]:
    """Split the text before a number into a label, a name and a sign."""
    cut = max(len(before) - 300, 0)
    before = before[:cut] + _COPULA.sub(": ", before[cut:])
    word, joint = found.groups() if (found := _LOOSE_JOINT.search(before, cut)) else ("", "")
    if word and (is_measure(word) or (joint != " of " and counter_rank(word) is not None)):
        before = before[: -len(joint)] + ": "
    separator = _SEPARATOR.search(before, max(len(before) - 80, 0))
    if separator is None:
        return before, "", ""
    text, sign = before[: separator.start()], separator["sign"] or ""
    if sign == "=" and " = " in separator[0]:
        sign = " = "
    if quote := separator["quote"] or separator["listed"]:
        label, _, name = text.rpartition(quote)
        return label, name.strip(" :=,\t"), sign or ":"
    text = text.rstrip(". ") if sign.startswith(".") else text.rstrip(": ") if sign else text
    start = max((found.end() for found in _DELIMITER.finditer(text, cut)), default=cut)
    words = _without_others_words(_balanced(text[start:]).split(), text[cut:start])
    fillers = [i for i, word in enumerate(words) if word.lower() in FILLER]
    if len(words) > (7 if sign else 3) or (fillers and (not sign or fillers[-1] == len(words) - 1)):
        words = words[fillers[-1] + 1 :] if fillers else words[-1:]
    while words and not re.search(r"[^\W\d]", words[0]):  # A dash, an arrow or an emoji.
        del words[0]
    articles = [at for at, word in enumerate(words[:-1]) if word in ("a", "an")]
    if articles and is_measure(" ".join(words[articles[-1] :])):  # As in `ended with a loss of`.
        del words[: articles[-1]]
    while len(words) > 1 and words[0] in _BEFORE_A_NAME:
        del words[0]
    name = " ".join(words[-7:]).strip("'`-#~+")
    if not re.match(r"[^\W\d]", name) or name.endswith("."):
        return text, "", sign
    return text[: max(text.rfind(words[-7:][0], cut), 0)], name, sign


def _without_others_words(words: list[str], before: str) -> list[str]:
    """A value that is no number stands before the next name, as in `v_num: k3ej loss`."""
    key = re.search(r"(\w+):\Z", before[-40:])
    start = 1 if (key and is_identifier(key[1])) or re.search(r"\w=\Z", before[-2:]) else 0
    start = max([start, *(at + 1 for at, word in enumerate(words) if _NO_NAME.search(word))])
    return words[start:] or words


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
