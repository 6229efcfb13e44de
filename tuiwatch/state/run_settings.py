"""A run's settings in the form that is compared: flat, and as short texts."""

import functools
import json
import math
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from tuiwatch.core.units import UNKNOWN

Settings = Mapping[str, Any]

ARGUMENTS = "(arguments)"
SCRIPT = "(script)"
"""Parts of a command that are compared like settings, though they are not in its config."""

_VARIABLE, _FILE = "(env ", "(file "

_TRACKERS = r"loggers?|logging|wandb|mlflow|tensorboard|tb|neptune|comet|clearml|aim|trackio"
_INCIDENTAL = re.compile(
    r"(?:^|[._/])(?:"
    r"(?:out|output|outputs|save|log|logs|logging|work|run|exp|experiment|results?|ckpt|checkpoint"
    r"|tb|tensorboard|root|cache)[._/]?(?:dir|directory|folder|root|file|to)"
    r"|(?:out|output|save|log|results?)[._/]?path"
    r"|(?:run|exp|experiment|job)[._/]?(?:name|id)"
    rf"|(?:{_TRACKERS})(?:[._/].*)?[._/]?"
    r"(?:name|id|group|project|entity|tags|notes|version|prefix|job_type|dir|uri|mode|offline)"
    r"|resume\w*|port|local_rank|timestamp)$"
    r"|^(?:o|out|output|save|log|name|exp|tags?|notes?|comment|gpu|gpu_id|device)$"
    r"|^hydra[./]"
)
_INCIDENTAL_VARIABLE = re.compile(
    r"\w*_(?:VISIBLE_\w+|NUM_THREADS|HOME|CACHE|ALLOC_CONF)|(?:NCCL|MASTER|TQDM|HYDRA)_\w+"
    r"|CUDA_DEVICE_ORDER|PYTHONUNBUFFERED|TOKENIZERS_PARALLELISM|TMPDIR"
)


def variable_key(name: str) -> str:
    """The key for a variable that the command sets, as in `env LR=0.1 python train.py`."""
    return f"{_VARIABLE}{name})"


def file_key(path: str) -> str:
    """The key for the content of a config file that the command names."""
    return f"{_FILE}{path})"


def is_file_key(key: str) -> bool:
    return key.startswith(_FILE)


def is_config_key(key: str) -> bool:
    """False for the script, its arguments, its variables and the contents of its files."""
    return key not in (ARGUMENTS, SCRIPT) and short_key(key) == key


def short_key(key: str) -> str:
    """The key as people type it: `LR` for `(env LR)`, and `cfg.yaml` for `(file cfg.yaml)`."""
    return key.partition(" ")[2][:-1] if key.startswith((_VARIABLE, _FILE)) else key


def keys_named(wanted: str, keys: Collection[str]) -> list[str]:
    """The keys that a user means by `wanted`, which may be spelled as a flag or as in a label.

    If no key has that whole name, `lr` finds `optimizer.lr`.
    """
    bare = wanted.lstrip("-").replace("-", "_")
    return (
        [key for key in (wanted, bare) if key in keys][:1]
        or [key for key in keys if short_key(key) == wanted]
        or [key for key in keys if key.endswith(f".{bare}")]
    )


@functools.lru_cache(maxsize=4096)
def is_incidental(key: str) -> bool:
    """Whether a setting says where a run is or writes, as `output_dir` does, not what it tries."""
    if key.startswith(_VARIABLE) and _INCIDENTAL_VARIABLE.fullmatch(short_key(key)):
        return True
    return not is_file_key(key) and bool(_INCIDENTAL.search(short_key(key).lower()))


def is_seed(key: str) -> bool:
    return short_key(key).lower().endswith(("seed", "random_state"))


def flatten(config: Settings, prefix: str = "") -> dict[str, Any]:
    """`{"model.depth": 12}` for `{"model": {"depth": 12}}`."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, dict) and value:
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def differing(all_settings: Iterable[Settings]) -> list[str]:
    """The keys whose values are not the same everywhere. The incidental ones come last."""
    all_settings = list(all_settings)
    keys = dict.fromkeys(key for settings in all_settings for key in settings)
    return sorted((key for key in keys if _differs(key, all_settings)), key=is_incidental)


def _differs(key: str, all_settings: list[Settings]) -> bool:
    if is_file_key(key):  # That runs name different files shows in their flags already.
        return len({each[key] for each in all_settings if key in each}) > 1
    return any(each.get(key) != all_settings[0].get(key) for each in all_settings)


def setting_text(value: Any, *, digits: int = 6) -> str:
    """A value as people type it, such as `3e-4`, `64` or `true`. A dash if it is not set."""
    if value is None:
        return UNKNOWN
    if isinstance(value, float) and math.isfinite(value):
        return _number_text(value, digits)
    if isinstance(value, list | tuple):
        return ",".join(setting_text(item, digits=digits) for item in value) or "[]"
    return (value or '""') if isinstance(value, str) else json.dumps(value, default=str)


def _number_text(value: float, digits: int) -> str:
    if value.is_integer() and abs(value) < 1e9:
        return str(int(value))
    if 0.01 <= abs(value) < 1e9:
        return repr(float(f"{value:.{digits}g}"))
    return exponent_text(value, digits)


def exponent_text(value: float, digits: int) -> str:
    """`3e-4` or `1.25e6`: at most so many significant digits, and no zeros to spare."""
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    return f"{mantissa.rstrip('0').rstrip('.')}e{int(exponent)}"
