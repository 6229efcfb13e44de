"""What environment variables choose: the home folder, and whether to write a debug log."""

import os
from pathlib import Path


def home() -> Path:
    """Where runs are kept. It may not exist yet."""
    if chosen := os.environ.get("TUIWATCH_HOME"):
        return Path(chosen).expanduser().absolute()
    return xdg_folder("XDG_STATE_HOME", ".local/state")


def xdg_folder(variable: str, fallback: str) -> Path:
    base = Path(os.environ.get(variable, ""))
    return (base if base.is_absolute() else Path.home() / fallback) / "tuiwatch"


def private_folder(name: str) -> Path:
    """A folder in the home folder that only the user can enter, made if need be."""
    home().mkdir(mode=0o700, parents=True, exist_ok=True)
    (home() / name).mkdir(mode=0o700, exist_ok=True)
    return home() / name


def is_debugging() -> bool:
    return os.environ.get("TUIWATCH_DEBUG", "0") not in ("", "0")
