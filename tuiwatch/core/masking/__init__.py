"""Masks what looks like a secret: in a command, in a config, and in any text."""

import functools
import re
from collections.abc import Sequence
from typing import Any

from tuiwatch.core.masking.names import MASK, NAME, SWITCH_VALUES, is_secret_name

__all__ = ["MASK", "is_secret_name", "mask_command", "mask_config", "mask_text"]

_MAX_CONFIG_DEPTH = 50
_TOO_PLAIN_FOR_A_SECRET = re.compile(r"[\w.-]{0,19}(?:/[\w.-]{0,19})*")


def mask_text(text: str, *, is_source_code: bool = False) -> str:
    """The text with its secrets masked. In source code, only strings and comments hold any."""
    if _TOO_PLAIN_FOR_A_SECRET.fullmatch(text):
        return text
    from tuiwatch.core.masking.text import masked  # Its patterns are slow to compile.

    return masked(text, is_source_code=is_source_code)


def mask_command(argv: Sequence[str]) -> tuple[str, ...]:
    masked, follows_secret_flag = [], False
    for word in argv:
        name, equals, value = word.partition("=")
        is_secret = bool(NAME.fullmatch(name.lstrip("+~"))) and is_secret_name(name)
        if follows_secret_flag and not word.startswith("--"):
            masked.append(_mask_value(word))
        elif is_secret and equals and not (name.isupper() and " " in value):  # Not a shell line.
            masked.append(f"{name}={_mask_value(value)}")
        elif equals and not is_secret and NAME.fullmatch(name):
            masked.append(f"{name}={_mask_word(value)}")
        else:
            masked.append(_mask_word(word))
        follows_secret_flag = is_secret and word.startswith("-") and not equals
    return tuple(masked)


def mask_config(config: dict[str, Any], depth: int = 0) -> dict[str, Any]:
    """What lies deeper than any real config goes is masked too, so that all else can recurse."""
    return {key: _mask_setting(str(key), value, depth) for key, value in config.items()}


def _mask_setting(name: str, value: Any, depth: int) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if is_secret_name(name) or depth > _MAX_CONFIG_DEPTH:
        return MASK
    if isinstance(value, dict):
        return mask_config(value, depth + 1)
    if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
        return list(mask_command(value))
    if isinstance(value, list | tuple):
        return [_mask_setting(name, item, depth + 1) for item in value]
    return _mask_word(value) if isinstance(value, str) else value


_mask_word = functools.lru_cache(maxsize=4096)(mask_text)


def _mask_value(value: str) -> str:
    return value if value.lower() in SWITCH_VALUES or not value else MASK
