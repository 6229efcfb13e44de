"""Key bindings, with their help."""

import functools
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Key:
    """The footer and the help are made from these, so neither can be out of date."""

    actions: dict[str, Callable[[], object]]
    """By Textual's name for the key, or by the character that it types."""
    shown: str
    help: str
    hint: str = ""
    """A word for the footer, if it belongs there."""


def key(name: str, action: Callable[[], object], help: str, hint: str = "") -> Key:
    return Key({name: action}, name, help, hint)


def movement(move: Callable[[int], object], help: str, hint: str = "", page: int = 10) -> Key:
    steps = {"up": -1, "k": -1, "down": 1, "j": 1, "pageup": -page, "pagedown": page}
    steps |= {"home": -(10**9), "end": 10**9}
    return Key({name: functools.partial(move, by) for name, by in steps.items()}, "↑↓", help, hint)
