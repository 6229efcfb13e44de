"""`{name}` in a command's arguments, standing for a parameter's value."""

import re
from collections.abc import Mapping
from typing import Any

# Narrower than str.format, so that JSON, `${HOME}` and most inline code need no escaping.
_PLACEHOLDER = re.compile(
    r"\{\{(?P<literal>[A-Za-z_][\w.-]*(?::[^{}\s]*)?)\}\}"
    r"|\{(?P<name>[A-Za-z_][\w.-]*)(?::(?P<format>[^{}\s]*))?\}"
)


def names_in(template: str) -> set[str]:
    return {found["name"] for found in _PLACEHOLDER.finditer(template) if found["name"]}


def fill(template: str, values: Mapping[str, Any]) -> str:
    """Raises ValueError for a name that has no value, or a format that does not suit it."""

    def replace(found: re.Match[str]) -> str:
        if found["literal"]:
            return found[0][1:-1]
        if found["name"] not in values:
            if template[: found.start()].endswith("$"):
                return found[0]
            raise ValueError(f"there is no parameter {found[0]}")
        value = values[found["name"]]
        try:
            return format(spell(value) if isinstance(value, bool) else value, found["format"] or "")
        except (TypeError, ValueError) as error:
            raise ValueError(f"{found[0]} cannot format {value!r}") from error

    return _PLACEHOLDER.sub(replace, template)


def spell(value: Any) -> str:
    """A value as it is written in a sweep file, without quotes."""
    return str(value).lower() if isinstance(value, bool) else str(value)
