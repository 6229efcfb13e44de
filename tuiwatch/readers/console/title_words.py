"""The words of a line that may say whose results it has, or those below it."""

import re

from tuiwatch.readers.console.layout import Layout
from tuiwatch.readers.console.lines import BAR
from tuiwatch.readers.console.skeleton import SLOT, SLOTS
from tuiwatch.readers.console.vocabulary import ANNOUNCEMENT, OTHER_WORK, RESUME, Hint

_LONGEST_TITLE, _MOST_TITLE_WORDS = 160, 6
_LONGEST_WORDING = 300
_WORD = re.compile(rf"(?:(?i:top) |@)?[^\W_]+(?:(?:-|_(?=\d))[^\W_]+)*(?:[ :=#]+{SLOT})?")
"""A number stays with the word before it."""
_JOINT = re.compile(r"[ :=#]+")
_STATEMENT = re.compile(
    rf"\w ?= ?(?!{SLOT})[^=\s]|\w\(|[!?]|\w\.\s*\Z|(?i:\b(?:finished|done|completed?)\b)"
)
"""Code, or a sentence."""
_OCCASIONS = "test", "best", "final"
_OCCASION = re.compile(rf"(?i)(?<![a-z])({'|'.join(_OCCASIONS)})(?:ing)?(?![a-z])")
_RESUMES = re.compile(r"(?i)\bresum(?:ing|ed?)\b(?!\W*=)|\b(?:restart|continu)ing (?:from|train)")
_RESUMES_TRAINING = re.compile(r"(?i)\b(?:resum|restart|continu)(?:ing|ed?) training\b")
_FOLDERS = re.compile(r"(?<!\S)\S*[/\\](?=[^\s/\\]*\.[a-z]|\S*(?:checkpoint|ckpt))")
"""Of a path. `runs/test_1/` says nothing of the occasion, though a file's name may."""
_LABELS = Hint.UNKNOWN, Hint.IDENTIFIER, Hint.SETTING


def note_title(layout: Layout, skeleton: str) -> None:
    """Fills in the layout's fields that concern titles."""
    columns = layout.columns
    if any(column.hint is Hint.COUNTER for column in columns):
        layout.ends_a_title = not layout.has_measure or any(c.is_an_objective for c in columns)
    elif len(columns) <= 1 and all(column.hint in _LABELS for column in columns):
        layout.title = title_in(skeleton)
    occasion = occasion_in(skeleton)
    has_values = layout.has_measure or any(c.has_sign for c in columns)
    if occasion == RESUME or not (has_values or layout.ends_a_title):
        layout.occasion = occasion
    if layout.has_measure and not layout.bar:
        words = _WORD.findall(SLOTS.sub("|", skeleton[:_LONGEST_WORDING]))
        names = set(_WORD.findall(" ".join(column.name for column in columns)))
        layout.wording = tuple(word for word in words if word not in names)


def occasion_in(message: str) -> str:
    """In `the best model on the test set`, the split says more."""
    message = _FOLDERS.sub("", message[:_LONGEST_TITLE])
    if _RESUMES_TRAINING.search(message):
        return RESUME
    named = {word.lower() for word in _OCCASION.findall(message)}
    otherwise = RESUME if _RESUMES.search(message) else ""
    return next((word for word in _OCCASIONS if word in named), otherwise)


def title_in(skeleton: str) -> tuple[str, ...]:
    if len(skeleton) > _LONGEST_TITLE or BAR in skeleton:
        return ()
    if any(message.search(skeleton) for message in (_STATEMENT, ANNOUNCEMENT, OTHER_WORK)):
        return ()
    words = tuple(_JOINT.sub(" ", word) for word in _WORD.findall(skeleton))
    return words if len(words) <= _MOST_TITLE_WORDS else ()
