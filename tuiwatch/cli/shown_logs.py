"""`shown-logs.json`: the logs that commands have printed, so that their ids and labels work.

A log's id is a hash, and its label depends on what it was listed with. Neither says where it is.
"""

import os
from typing import NamedTuple

from tuiwatch.core.environment import home
from tuiwatch.core.faults import ignoring
from tuiwatch.core.json_files import read_json_or_none, write_json
from tuiwatch.state import State

MAX_ENTRIES = 5000
_FILE = "shown-logs.json"
_SHORTEST_ID = 4


class ShownLog(NamedTuple):
    id: str
    label: str
    folder: str
    """The working folder of the command that printed it. The label counts only there."""
    path: str
    """Absolute, or `HOST:PATH`."""


def remember_logs(state: State) -> None:
    shown = [
        ShownLog(run.id, state.label(run), state.working_folder, run.log_path)
        for run in state.runs.values()
        # A log that another host's tuiwatch found has a path that means nothing here.
        if run.log_path and (run.host == state.local_host or not os.path.isabs(run.log_path))
    ]
    if not shown or (known := _read())[: len(shown)] == shown:
        return
    newest_first = list(dict.fromkeys([*shown, *known]))[:MAX_ENTRIES]
    with ignoring(OSError):  # Without it, logs are still found by their paths.
        home().mkdir(mode=0o700, parents=True, exist_ok=True)
        write_json(home() / _FILE, newest_first)


def find_log(reference: str) -> ShownLog | None:
    """The log that last had this label in this folder, or else the only one whose id starts so."""
    known = _read()
    with ignoring(OSError):  # The folder may have been deleted.
        here = os.getcwd()
        if labelled := [log for log in known if (log.label, log.folder) == (reference, here)]:
            return labelled[0]
    by_id = {log.id: log for log in reversed(known) if log.id.startswith(reference)}
    return by_id.popitem()[1] if len(by_id) == 1 and len(reference) >= _SHORTEST_ID else None


def _read() -> list[ShownLog]:
    return read_json_or_none(home() / _FILE, list[ShownLog]) or []
