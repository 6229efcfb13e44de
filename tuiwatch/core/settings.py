"""The user's settings file. `docs/settings.md` describes each key."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from tuiwatch.core.environment import xdg_folder
from tuiwatch.core.errors import UsageError
from tuiwatch.core.toml import Duration, convert, read_table, read_toml

AlertKind = Literal[
    "non_finite",
    "diverged",
    "out_of_memory",
    "killed",
    "crashed",
    "stalled",
    "idle_device",
    "underused",
    "throttled",
    "device_lost",
    "ecc",
    "disk_full",
    "lost",
    "time_limit",
]
Percent = Annotated[float, msgspec.Meta(ge=0, le=100)]


class Thresholds(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The `[alerts]` table: the limits at which alerts are raised."""

    off: frozenset[AlertKind] = frozenset()
    stalled_after: Duration = Duration(600)
    stalled_factor: Annotated[float, msgspec.Meta(ge=1)] = 3.0
    idle_after: Duration = Duration(600)
    idle_percent: Percent = 1.0
    idle_memory_percent: Percent = 2.0
    underused_after: Duration = Duration(600)
    underused_percent: Percent = 30.0
    underused_gap_percent: Percent = 50.0
    throttled_after: Duration = Duration(30)
    disk_full_percent: Percent = 95.0
    disk_free_gb: Annotated[float, msgspec.Meta(ge=0)] = 5.0


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Defaults that the command line's flags add to or replace."""

    hosts: tuple[Annotated[str, msgspec.Meta(min_length=1)], ...] = ()
    notify: str | None = None
    theme: Literal["dark", "light"] = "dark"
    ascii: bool = False
    bell: bool = True
    desktop_notifications: bool = True
    pin_by: Literal["index", "uuid"] = "index"
    tracer_hook: bool = True
    slurm: bool = True
    slurm_interval: Duration = Duration(60)
    alerts: Thresholds = Thresholds()


def settings_path() -> Path:
    return xdg_folder("XDG_CONFIG_HOME", ".config") / "config.toml"


def load_settings() -> Settings:
    """The settings, or the defaults if there is no file. Raises UsageError for a bad one."""
    path = settings_path()
    return read_toml(path, Settings) if os.path.exists(path) else Settings()


def load_known_settings() -> Settings:
    """The settings for a process that must go on whatever the file holds.

    The file may be a later version's, so a key that cannot be used is left at its default. Viewers
    tell the user about it.
    """
    path = settings_path()
    try:
        table = read_table(path)
    except UsageError:
        return Settings()
    if isinstance(alerts := table.get("alerts"), dict):
        table["alerts"] = _usable_keys(alerts, Thresholds)
    return convert(_usable_keys(table, Settings), Settings, source=path)


def _usable_keys(table: dict[str, Any], model: type) -> dict[str, Any]:
    def is_usable(key: str) -> bool:
        try:
            convert({key: table[key]}, model, source=settings_path())
        except UsageError:
            return False
        return True

    return {key: value for key, value in table.items() if is_usable(key)}
