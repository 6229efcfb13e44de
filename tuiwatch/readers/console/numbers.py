"""Finds the numbers in a line. This is the reader's hot path."""

import itertools
import operator
import re
from collections.abc import Callable, Sequence

# It starts with a set of characters, which lets the engine skip ahead.
# It must treat all digits alike, since lines of one shape share its answer.
NUMBER = re.compile(
    # After a name, a number may lack its leading zero, as `loss=-.732` does.
    r"([-.0-9](?:(?:(?<=[:=] [-.])|(?<==[-.]))(?:(?<=-)\.|(?<=\.))[0-9]+(?![.\w/])|(?<!\.)"
    r"(?:(?<![A-Za-z0-9_@.].)(?<!\w-.)(?<![A-Za-z][/^].)(?<![Tt]op .)(?<!--)"
    # A number may be glued to the end of a word for a counter, or, with decimals, for a measure.
    r"|(?<=(?:poch|[sS]tep|[iI]ter|ound|sode|atch|tion)[0-9])|(?<=\b[gG]en[0-9])"
    r"|(?<=\b(?:[eE][pP]|[iI]t)[0-9])(?=[0-9]*(?![\w.-]))"
    r"|(?<=(?:poch|[sS]tep|[iI]ter)[-_.][0-9])|(?<=[0-9]-[0-9])(?=[0-9]*(?:batch|\]\s))"
    r"|(?<=(?:nan|NaN|inf)/[-0-9])"  # The next of several values.
    r"|(?<=[0-9][dhms][0-9])(?=[0-9.]*(?:m?s|[hm])(?![A-Za-z_]))"  # A duration's second part.
    r"|(?<=(?:oss|[aA]cc|ain|est|val|acy|ost|ror|ore|ard)[0-9])(?=[0-9]*\.[0-9]{2}))"
    r"(?:(?<=[0-9])|(?=[0-9]))"
    # After a name, a comma that cannot be a thousands mark is a decimal one.
    r"(?:(?:(?<=[:=] .)|(?<==.))[0-9]*,(?:[0-9]{4,}|[0-9]{2})(?![^\s%;|])"
    r"|[0-9]{0,3}(?:,[0-9]{3})+(?![0-9]|\.[0-9]+,[0-9])|[0-9]*)"
    r"(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?))"
)
_NEGATIVE_AMOUNT = re.compile(r"(?<![\w-])-\$ ?(?=[0-9])")
_ID = re.compile(
    r"(?i)(?<![^\W_])(?<!\.)(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|(?=[0-9e]*+[a-df][a-f]*+[0-9])[0-9a-f]{7,})(?![^\W_]|\.[0-9])"
)
"""A UUID or a hash, whose digits are no numbers."""
_MAY_HAVE_AN_ID = re.compile(r"[a-dfA-DF][eE]?[0-9]")
"""A cheap test that spares most lines the search for ids."""
_JOINED_BY_HYPHENS = re.compile(r"(?:-(?<=[0-9]-)[0-9]+\.[0-9]+){2,}")
"""What follows the first of three or more values, as in `0.1-0.2-0.4`. Two may be a range."""
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_LONGEST_SHAPE = 500
_MAX_SHAPES = 1024

_Cutter = Callable[[str], Sequence[str]]
_cutters: dict[bytes, _Cutter | None] = {}
"""By shape. Lines of one shape are cut alike."""


def shape_of(line: str) -> bytes:
    """The line with zeros for its digits."""
    return line.encode(errors="replace").translate(_DIGITS_AS_ZEROS)


def split_at_numbers(line: str) -> Sequence[str]:
    """The texts between the numbers at the even places, and the numbers at the odd ones."""
    if "-$" in line:
        line = _NEGATIVE_AMOUNT.sub("$-", line)
    if len(line) > _LONGEST_SHAPE:
        return _split(line)
    shape = shape_of(line)
    if cut := _cutters.get(shape):
        return cut(line)
    parts = _split(line)
    if len(_cutters) >= _MAX_SHAPES:
        _cutters.clear()
    # Unrounded values seldom repeat a shape, so a cutter is made only when one comes back.
    _cutters[shape] = _cutter_for(parts) if shape in _cutters and len(parts) > 1 else None
    return parts


def _split(line: str) -> Sequence[str]:
    masked = _ID.sub(_as_letters, line) if _MAY_HAVE_AN_ID.search(line) else line
    masked = _JOINED_BY_HYPHENS.sub(_as_spaced, masked)
    parts = NUMBER.split(masked)
    if masked == line:
        return parts
    return _cutter_for(parts)(line) if len(parts) > 1 else [line]


def _as_letters(found: re.Match[str]) -> str:
    return "x" * len(found[0])


def _as_spaced(found: re.Match[str]) -> str:
    return found[0].replace("-", " ")


def _cutter_for(parts: Sequence[str]) -> _Cutter:
    ends = list(itertools.accumulate(map(len, parts)))
    return operator.itemgetter(*map(slice, [0, *ends], ends))


def significant_digits(number: str) -> int:
    """Less the zeros at both ends. The more there are, the less likely it comes again by chance."""
    mantissa = number.lower().partition("e")[0]
    return len("".join(filter(str.isdigit, mantissa)).strip("0"))


def may_be_cut(number: str, whole: str) -> bool:
    """Whether it is shorter than `whole`, its like on an earlier line. A buffer may end in it."""
    decimals, usual_decimals = (text.lstrip("-0123456789") for text in (number, whole))
    return len(decimals) < len(usual_decimals) if usual_decimals else len(number) < len(whole)
