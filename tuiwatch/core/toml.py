"""TOML files that people write, read into typed structs. An error names its key or line."""

import math
import re
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from tuiwatch.core.encoding import decode_file
from tuiwatch.core.errors import UsageError
from tuiwatch.core.units import parse_duration

T = TypeVar("T")

LARGEST_BYTES = 2**20

_VALIDATION_ERROR = re.compile(
    r"(?P<what>.*?)(?: - at (?:`key` in )?`\$\.?(?P<key>.*)`)?", re.DOTALL
)
_FIELD = re.compile(r"Object (contains unknown|missing required) field `(.*)`", re.DOTALL)
_TYPE_NAMES = {
    "str": "text in quotes",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "a table",
}


class Duration(float):
    """Seconds. A file gives them as a number, or as text such as `"90s"` or `"1h30m"`."""


def read_toml(path: Path, model: type[T]) -> T:
    """The file as a `model`, whose structs should set `forbid_unknown_fields`."""
    return convert(read_table(path), model, source=path)


def read_table(path: Path) -> dict[str, Any]:
    """The file's contents, unchecked."""
    import tomllib  # Every command loads this module, and most have no file to read.

    try:
        with path.open("rb") as file:
            data = file.read(LARGEST_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > LARGEST_BYTES:
        raise UsageError(f"{path} is over 1 MiB, which is too large for a TOML file.")
    text = decode_file(data)
    try:
        return tomllib.loads(text)
    except RecursionError as error:
        raise UsageError(f"{path} is nested too deeply.") from error
    except ValueError as error:
        at = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(at[1]) - 1] if at else text.rstrip().rpartition("\n")[2]
        raise UsageError(
            f"{path} is not valid TOML: {error}.", hint=f"The line reads: {line.strip()[:120]!r}"
        ) from error


def convert(value: Any, model: type[T], *, source: Path, key: str = "") -> T:
    """`value`, which stands under the dotted `key` in `source`, as a `model`."""
    try:
        return msgspec.convert(value, model, dec_hook=_duration)
    except msgspec.ValidationError as error:
        parsed = _VALIDATION_ERROR.fullmatch(str(error))
        assert parsed, "the pattern matches any text"
        what, inner = parsed["what"], parsed["key"] or ""
        if not (field := _FIELD.fullmatch(what)):
            place = f"`{_join(key, inner)}`: " if key or inner else ""
            message = f"{source}: {place}{_reword(what)}."
            raise UsageError(message, hint=_choices(_type_at(model, inner))) from error
        name = _join(key, inner, field[2])
        if field[1] == "missing required":
            raise UsageError(f"{source}: `{name}` is missing.") from error
        hint = _choices(_type_at(model, inner), near=field[2])
        raise UsageError(f"{source}: there is no key `{name}`.", hint=hint) from error


def _duration(model: type, value: object) -> Duration:
    if model is not Duration:
        raise NotImplementedError(model)
    if isinstance(value, str):
        return Duration(parse_duration(value))
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < math.inf:
        return Duration(value)
    raise ValueError(f"{value!r} is not a duration such as 90s, 30m or 6h")


def _join(*keys: str) -> str:
    return ".".join(filter(None, keys))


def _reword(what: str) -> str:
    """msgspec's words for JSON types, in TOML's terms."""

    def name(types: re.Match[str]) -> str:
        kinds = [kind for kind in types[1].split(" | ") if kind != "null"]
        return " or ".join(_TYPE_NAMES.get(kind, f"`{kind}`") for kind in kinds)

    what = re.sub(r"(?:(?<=^Expected )|(?<=, got ))`([a-z| ]+)`", name, what.rstrip("."))
    return what.replace("Invalid enum value", "cannot be").replace("Expected", "expected", 1)


def _type_at(model: type, key: str) -> Any:
    """What `model` has under a dotted key; None if that is not a plain path."""
    found: Any = msgspec.inspect.type_info(model)
    for part in re.findall(r"[^.[]+|\[[^]]*]", key):
        if part.startswith("["):
            found = getattr(found, "item_type", None) or getattr(found, "value_type", None)
        else:
            fields = getattr(found, "fields", ())
            found = next((field.type for field in fields if field.encode_name == part), None)
        if isinstance(found, msgspec.inspect.UnionType) and len(found.types) == 2:
            found = found.types[0]  # Optional.
    return found


def _choices(found: Any, near: str = "") -> str | None:
    import difflib

    if isinstance(found, msgspec.inspect.LiteralType):
        return f"Choose from: {', '.join(map(str, found.values))}."
    if not near or not isinstance(found, msgspec.inspect.StructType):
        return None
    keys = [field.encode_name for field in found.fields]
    if close := difflib.get_close_matches(near.lower(), keys, n=1):
        return f"Did you mean `{close[0]}`?"
    return f"The keys here are: {', '.join(keys)}."
