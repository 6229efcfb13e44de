"""A skeleton is a line with its numbers taken out, and without what a logger put around it.

In a skeleton, number `i` is the private-use character `FIRST_SLOT + i`, so text can be cut away
without losing track of which number is which.
"""

import itertools
import re
from collections.abc import Sequence

from tuiwatch.readers.console.lines import BAR
from tuiwatch.state.names import EVALUATION_WORD, is_measure

FIRST_SLOT = 0xE000
MAX_SLOTS = 4000
SLOT = "[\ue000-\uf8ff]"
SLOTS = re.compile(SLOT)

_NOT_FINITE = re.compile(
    # Beside a slash, it has to be one of several values, and not a part of a path.
    rf"(?:(?<![\w/.-])|(?<={SLOT}/)|(?<=nan/|inf/))[-+]?(?:nan(?:\.0)?|inf(?:inity|\.0)?)"
    rf"(?:(?![\w/-]|\.\w)|(?=/(?:{SLOT}|-?(?:nan|inf)\b)))",
    re.IGNORECASE,
)
_NAN_BEFORE_ITS_NAME = re.compile(rf"(?i)nan (?:\w+ )?\w*loss\w* (?:{SLOT}|nan)%? [a-z]")
"""As in `nan loss 0.7 acc`, and not in `nan loss detected`."""
_CLOCK = rf"(?:{SLOT}|T\d\d):{SLOT}:{SLOT}"
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_WEEKDAY = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)"
_STAMP = re.compile(
    rf"(?:{_WEEKDAY},? )?(?:{_MONTH} +{SLOT}(?:,? {SLOT})?|{SLOT} {_MONTH} {SLOT}),? {_CLOCK}"
    rf"(?: [A-Z]{{3,4}}(?= {SLOT}))?(?: {SLOT}(?![./]))?"
    rf"|(?:(?:{SLOT}(?:-\w+(?:-\d+)?|\.\d+|/{SLOT}/{SLOT})|(?<![^\[]){SLOT}/{SLOT})[ _,-]{{0,2}}"
    rf"|\b[IWEF]\d{{4}} |{SLOT} days?, )?{_CLOCK}(?:[:,]{SLOT})?(?:Z|\+{SLOT}:{SLOT}| [AP]M\b)?"
    rf"|{SLOT}-\d\d-\d\d[ _]{SLOT}:{SLOT}|{SLOT}(?:(?:[-_]\d\d){{2,5}}|[-_]\d{{6}})\b"
    rf"|{SLOT}-\d\d-\d\d|{SLOT}年{SLOT}月{SLOT}日|{SLOT}[时時]{SLOT}分{SLOT}秒|\A\[ *{SLOT} ?s\]"
)
_LEVEL = re.compile(r"\b(?:INFO|DEBUG|NOTICE|WARN(?:ING)?|ERROR|SUCCESS)\b(?::[\w.]+:(?!\s))?")
_SOURCE = re.compile(
    rf"(?:{SLOT} +)?[\w./<>-]+\.(?:py|cc|cpp)\b(?:\W{{1,2}}(?:line:)?{SLOT}(?::\w+)?)?"
    rf"|[\w.]+:[\w<>]+:{SLOT}(?= - )|\[[A-Za-z_]\w*(?:\.\w+)+(?::{SLOT})?\]"
    rf"|^\([^()]*\bpid={SLOT}[^()]*\)"
)
_BRACKETED_PREFIX = re.compile(
    rf"\[(?=[^\]]{{0,100}}(?:{_CLOCK}|{_LEVEL.pattern}))[^\[\]]{{1,120}}\]"
)
_LOGGER = re.compile(
    rf"\A\|[-|:\s]*(?:[A-Za-z_]\w*(?:\.\w+)+ (?![-\s:=]*{SLOT})|[\w ]{{0,40}}\bline {SLOT})"
)
"""After the date or the level: a dotted name that is no value's, or a place in the source."""
_DURATION = re.compile(rf"(?<![\w\]=]){SLOT}:{SLOT}(?:<(?:{SLOT}:{SLOT}|\?))?|<{SLOT}:{SLOT}")
_SPELLED_DURATION = re.compile(rf"{SLOT}(?:(?:[dhm] ?|s){SLOT})+(?:ms?|s)\b")
_WRAPPER = re.compile(
    rf"\b(?:\w+\.)?(?:[tT]ensor|[aA]rray|[vV]ariable|float\d*|int\d*|Some|Optional|Decimal)"
    rf"\('?\[*({SLOT})\.?\]*'?"
    rf"(?:, \w+=(?:[^()]|\(\))*)?\)|<tf\.Tensor: [^<>]{{0,80}}numpy=({SLOT})>"
)
_DEQUE = re.compile(rf"\bdeque\((\[[^\[\]]*+\])(?:, maxlen={SLOT})?\)")
_DECIMAL_COMMA = re.compile(r"-?(?:0,\d+|\d+,(?:\d{4,}|\d\d))")
_GLUED_MESSAGE = re.compile(
    rf"(?:WARNING|ERROR|INFO):[\w.]+:|\[[IWE] |\b[IWE] \w+/[\w/.]+\.cc:|\.py:{SLOT}: \w*Warning"
    rf"|(?<={SLOT})[IWE](?:\d{{4}} | [\w./]+:{SLOT}\])"
)
_DATED_MESSAGE = re.compile(rf"(?:{_STAMP.pattern})(?=.{{0,40}}{_LEVEL.pattern})")
_NAMED_VALUE = re.compile(rf"[A-Za-z]{{2}}['\"]?\s*[:= ]\s*{SLOT}")
_UNCLOSED_FRAME = re.compile(
    rf"\[(?:\||{SLOT})[^\[\]]*(?:\[[^\]]*\][^\[\]]*)*?[=:] ?{SLOT}[.eE+-]*\Z"
)
_GLUED_SETTINGS = re.compile(r"\w\(\w+=|\s--\w+[ =]")
"""A dump of arguments, or a command line."""
_INNER_ROW = rf"\[(?:[-\s,.]|{SLOT})*\]"
_ARRAY = re.compile(
    rf"\[{{1,8}}\s*{_INNER_ROW}(?:,?\s*{_INNER_ROW}){{2,}}|\[{{2,8}}(?:[-\s,.]|{SLOT})*\],?\s*\Z"
    rf"|\A\s+{_INNER_ROW}(?:,|\].*)\s*\Z|\[(?:[\s,]|{SLOT})*\.\.\.(?:[\s,]|{SLOT})*"
    rf"|\A(?:[\s,]|{SLOT})*+\]\].*"
)
"""A matrix, its first row or a later one, or a list that is too long to be printed whole."""
_CUT_SPEED = re.compile(rf"(?<=\[\|), *{SLOT}[\w./]*\Z")
_ELIDED = re.compile(rf"{SLOT}[.eE+-]*…")


def build(texts: Sequence[str]) -> tuple[str, list[tuple[int, str]]]:
    """The skeleton of a line with these `texts` between its numbers.

    Also the words such as `nan` that stand as numbers, each with its slot.
    """
    clean = [SLOTS.sub("", text) for text in texts]
    skeleton = "".join(text + chr(FIRST_SLOT + i) for i, text in enumerate(clean[:-1])) + clean[-1]
    skeleton = skeleton.replace("：", ": ").replace("，", ", ")
    words: list[str] = []

    def lift(word: re.Match[str]) -> str:
        before = skeleton[max(word.start() - 40, 0) : word.start()].rstrip(" '\"[(")
        named = before.endswith((":", "=", "/")) or is_measure(before.rpartition(" ")[2])
        named |= bool(_NAN_BEFORE_ITS_NAME.match(skeleton, word.start()))
        if len(words) > MAX_SLOTS or not (named or _stands_alone(skeleton, word.end())):
            return word[0]
        words.append(word[0].removesuffix(".0"))
        return chr(FIRST_SLOT + len(texts) - 2 + len(words))

    skeleton = _NOT_FINITE.sub(lift, skeleton)
    places = []
    # The slots are put in order, so that the line is of the same kind as its finite twin.
    if words:
        places = [i for i, s in enumerate(SLOTS.findall(skeleton)) if slot_of(s) >= len(texts) - 1]
        slots = itertools.count(FIRST_SLOT)
        skeleton = SLOTS.sub(lambda _: chr(next(slots)), skeleton)
    skeleton = _SPELLED_DURATION.sub("|", _WRAPPER.sub(r"\1\2", _DEQUE.sub(r"\1", skeleton)))
    if "[" in skeleton and len(skeleton) < 2000:
        skeleton = _ARRAY.sub("|", skeleton)
    return _without_prefix(_without_glued_message(skeleton)), list(zip(places, words, strict=True))


def without_cut_number(frame: str) -> str:
    """A bar is cut at the terminal's edge, and a part of a number is another number."""
    if len(frame) < 2000 and _UNCLOSED_FRAME.search(frame):
        frame = frame[: [*SLOTS.finditer(frame)][-1].start()]
    return _CUT_SPEED.sub("]", _ELIDED.sub("", frame))


def without_glued_settings(frame: str) -> str:
    """A bar has no newline, so what is printed next may stand at the end of its frame."""
    value = _NAMED_VALUE.search(frame, 0, 300)
    settings = _GLUED_SETTINGS.search(frame, value.end(), 1000) if value else None
    return frame[: settings.start()] if settings else frame


def plain_number(text: str) -> str:
    """A number of a line, as Python spells it."""
    if "," not in text:
        return text
    return text.replace(",", "." if _DECIMAL_COMMA.fullmatch(text) else "")


def slot_of(character: str) -> int:
    return ord(character) - FIRST_SLOT


def _stands_alone(skeleton: str, end: int) -> bool:
    return not re.match(r" [A-Za-z]", skeleton[end : end + 2])


def _without_glued_message(skeleton: str) -> str:
    """A library may print its message onto the end of a line that has no newline yet."""
    value = _NAMED_VALUE.search(_STAMP.sub(lambda stamp: " " * len(stamp[0]), skeleton[:300]))
    message = _GLUED_MESSAGE.search(skeleton, value.end(), 1000) if value else None
    if value and not message and BAR in skeleton[: value.start()]:  # A frame has no date.
        message = _DATED_MESSAGE.search(skeleton, value.end(), 1000)
    return skeleton[: message.start()] if message else skeleton


def _without_prefix(skeleton: str) -> str:
    if (prefix := _BRACKETED_PREFIX.match(skeleton)) and not _says_anything(prefix[0]):
        skeleton = "|" + skeleton[prefix.end() :]
    skeleton = _DURATION.sub("|", _STAMP.sub("|", skeleton))
    level = _LEVEL.search(skeleton, 0, 160)
    # A program may put its step in the prefix.
    if level and not re.search(rf"(?i)(?:step|epoch|iter)\W{{0,3}}{SLOT}", skeleton[: level.end()]):
        is_a_name = re.match(rf"\s*[:=]?\s*{SLOT}", skeleton[level.end() :]) and level[0] == "ERROR"
        skeleton = skeleton if is_a_name else "|" + skeleton[level.end() :]
    if re.search(r"\.| - |pid=", skeleton[:160]):
        skeleton = _SOURCE.sub("|", skeleton[:160]) + skeleton[160:]
    return _LOGGER.sub("|", skeleton)


def _says_anything(prefix: str) -> bool:
    """A program may put its step, its split or a result in the prefix."""
    rest = _LEVEL.sub("", _SOURCE.sub("", _STAMP.sub("", prefix)))
    return bool(SLOTS.search(rest) or EVALUATION_WORD.search(rest))
