"""Filters runs by what a user types: `sft tag:paper lr<1e-3`. Every word must hold."""

import operator
import re
from collections.abc import Callable
from typing import Any

from tuiwatch.state.command_line import parse_value
from tuiwatch.state.root import State
from tuiwatch.state.run_settings import keys_named, setting_text
from tuiwatch.state.runs import Run

_ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_OPERATOR = r"<=|>=|!=|==|[<>=]"
_CONDITION = re.compile(rf"(?P<key>[^<>=!]+)(?P<operator>{_OPERATOR})(?P<value>.*)")


class RunFilter:
    def __init__(self, text: str) -> None:
        self._words = re.sub(rf"\s*({_OPERATOR})\s*", r"\1", text).split()

    def matches(self, state: State, run: Run) -> bool:
        return all(_holds(word, state, run) for word in self._words)


def _holds(word: str, state: State, run: Run) -> bool:
    if word.startswith("tag:"):
        return any(tag.startswith(word.removeprefix("tag:")) for tag in run.tags)
    if condition := _CONDITION.fullmatch(word):
        value = _setting(run, condition["key"])
        return _compares(value, condition["operator"], condition["value"])
    if word.endswith("/"):  # A whole sweep or folder: `search/` is not `lr-search/`.
        return f"/{word}".casefold() in f"/{state.label(run)}".casefold()
    searched = state.label(run), *run.tags, run.note or ""
    return any(word.casefold() in text.casefold() for text in searched) or word == run.id


def _setting(run: Run, key: str) -> Any:
    found = keys_named(key, run.settings)
    return run.settings[found[0]] if found else None


def _compares(value: Any, sign: str, text: str) -> bool:
    if not text:  # It is still being typed.
        return value is not None
    wanted = parse_value(text)
    if sign in _ORDERINGS:
        are_numbers = type(value) in (int, float) and type(wanted) in (int, float)
        return are_numbers and _ORDERINGS[sign](value, wanted)
    is_equal = setting_text(value).casefold() == setting_text(wanted).casefold()
    return is_equal != (sign == "!=")
