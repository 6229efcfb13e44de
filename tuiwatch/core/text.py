"""Other people's text, made safe to show."""

import re

from tuiwatch.core.escapes import SEQUENCE

_BREAK = re.compile(r"[\t\n\r\v\f\x85\u2028\u2029]+")
# Controls, and the marks that reverse the direction of what follows.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def one_line(text: str) -> str:
    """`text` with no line breaks, and nothing that a terminal would act on."""
    if text.isprintable():
        return text
    return encodable(_CONTROL.sub("", _BREAK.sub(" ", SEQUENCE.sub("", text))))


def encodable(text: str) -> str:
    """`text` without the lone surrogates that stand for undecodable bytes in names."""
    return _SURROGATE.sub("\ufffd", text)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
