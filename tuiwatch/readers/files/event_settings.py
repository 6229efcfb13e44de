"""The settings that an event file holds: those of `add_hparams`, and those of well-known texts.

A running supervisor of version 0.1.0 loads this file late, as it does `tensorboard.py`.
"""

from typing import Any

import msgspec
from google.protobuf.message import DecodeError

from tuiwatch.core.protobuf import message_class

HYPERPARAMETERS_TAG = "_hparams_/session_start_info"
_ARGUMENTS_TAG, _MODEL_TAG = "args/text_summary", "model_config/text_summary"
"""The Hugging Face Trainer writes these as JSON."""
_TABLE_TAG, _TABLE_HEAD = "hyperparameters/text_summary", ["|param|value|", "|-|-|"]
"""CleanRL writes this in Markdown, and so do the many scripts that began as copies of it."""
SETTINGS_TAGS = HYPERPARAMETERS_TAG, _ARGUMENTS_TAG, _MODEL_TAG, _TABLE_TAG

_PYTHON_WORDS = {"True": True, "False": False, "None": None}


class DamagedSettingsError(Exception):
    """The record of `add_hparams` cannot be decoded."""


class EventSettings:
    def __init__(self) -> None:
        self._argument_names: set[str] = set()

    def read(self, value: Any) -> dict[str, Any]:
        """The settings in a summary's value with one of `SETTINGS_TAGS`.

        Anybody may write a text under such a tag, so one of another form is no damage.
        """
        if value.tag == HYPERPARAMETERS_TAG:
            return _hyperparameters(value.metadata.plugin.content)
        text = b"".join(value.tensor.strings).decode(errors="replace")
        if value.tag == _TABLE_TAG:
            return _table(text.splitlines())
        if not isinstance(settings := _json_or_text(text), dict):
            return {}
        if value.tag == _ARGUMENTS_TAG:
            self._argument_names = set(settings)
            return settings
        # As in the config that the Trainer gives wandb, an argument wins over the model's setting.
        return {name: item for name, item in settings.items() if name not in self._argument_names}


def _hyperparameters(content: bytes) -> dict[str, Any]:
    message = message_class("tensorboard", "tuiwatch.tensorboard.Hyperparameters")
    try:
        values = message.FromString(content).start.values
    except DecodeError:
        raise DamagedSettingsError from None
    kinds = {name: values[name].WhichOneof("kind") for name in sorted(values)}
    return {name: _whole(getattr(values[name], kind)) for name, kind in kinds.items() if kind}


def _whole(value: object) -> object:
    """Every number is stored as a float, a batch size too."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return value


def _table(lines: list[str]) -> dict[str, Any]:
    if lines[:2] != _TABLE_HEAD:
        return {}
    rows = (line[1:].removesuffix("|").partition("|") for line in lines[2:] if line.startswith("|"))
    return {name: _PYTHON_WORDS.get(text, _json_or_text(text)) for name, _, text in rows}


def _json_or_text(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return text
