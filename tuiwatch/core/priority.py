"""`priority.json`: where a run stands in the GPU queue. The user can change it at any time."""

import msgspec

from tuiwatch.core.runs import RunFolder, write_atomically

_FILE = "priority.json"


class Standing(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    priority: int = 0
    """Higher goes first."""
    ticket: str | None = None
    """The run's ticket, if the user has moved it among those of its priority."""
    order_ns: int = 0
    """What counts as the time at which that ticket was taken."""


def read_standing(folder: RunFolder) -> Standing:
    try:
        with open(f"{folder.path}/{_FILE}", "rb") as file:
            return msgspec.json.decode(file.read(), type=Standing)
    except (OSError, msgspec.DecodeError):
        return Standing()


def write_standing(folder: RunFolder, standing: Standing) -> None:
    """Raises OSError."""
    write_atomically(folder.path / _FILE, msgspec.json.encode(standing))
