"""`queue-labels.json`: the labels by which a queued job names the runs that it waits for.

Working out a label takes the whole `state` package, which a dozing supervisor does not load. So the
commands that start or rename a run store the labels, and supervisors only read them.
"""

from collections.abc import Collection
from typing import NamedTuple

from tuiwatch.core.environment import home
from tuiwatch.core.faults import ignoring
from tuiwatch.core.json_files import read_json_or_none, write_json
from tuiwatch.core.locks import host_name, locking_folder
from tuiwatch.core.runs import RunFolder, all_runs
from tuiwatch.jobs.tickets import announce_change

_FILE = "queue-labels.json"


class _Entry(NamedTuple):
    name: str
    """The name that the label was made from. A script may have given its run another since."""
    label: str


def label_of(run: str | None, default: str) -> str:
    """The run's stored label, or else its name. `default` is for a run that is unknown."""
    if run is None:
        return default
    started, entry = RunFolder.of(run).started(), _read().get(run)
    if entry and (started is None or started.name == entry.name):
        return entry.label
    return started.name if started else default


def update_labels(adding: Collection[str] = ()) -> None:
    """Store the labels of the runs in `adding`, and renew those of the live runs that have one."""
    if not (adding or _read()):
        return
    with ignoring(OSError), locking_folder(home()):  # Without the file, runs go by their names.
        before = _read()
        after = _entries_of({*adding, *(run for run in before if RunFolder.of(run).is_live())})
        write_json(home() / _FILE, after)
        if any(after.get(run, entry) != entry for run, entry in before.items()):
            announce_change()


def _entries_of(runs: Collection[str]) -> dict[str, _Entry]:
    """Only commands tell the runs apart here, since reading journals would delay a job's start."""
    from tuiwatch.state import State

    stored = list(all_runs()) if runs else []
    wanted = [started for started in stored if started.run in runs]
    names = {started.name for started in wanted}
    state = State(host_name())
    state.apply(started for started in stored if started.name in names)
    return {each.run: _Entry(each.name, state.label(state.run(each.run))) for each in wanted}


def _read() -> dict[str, _Entry]:
    return read_json_or_none(home() / _FILE, dict[str, _Entry]) or {}
