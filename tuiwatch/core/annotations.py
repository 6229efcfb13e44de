"""`annotations.json`: a run's tags, note and headline, which the user can change at any time.

They are not in `run.json`, which a client of version 0.1.0 rewrites without what it does not know.
"""

from collections.abc import Collection, Iterable

from tuiwatch.core import codec
from tuiwatch.core.events import RunAnnotated
from tuiwatch.core.locks import locking_folder
from tuiwatch.core.runs import RunFolder, write_atomically

_FILE = "annotations.json"


def read_annotations(folder: RunFolder) -> RunAnnotated | None:
    try:
        with open(f"{folder.path}/{_FILE}", "rb") as file:
            events, _ = codec.decode(file.read())
    except OSError:
        return None
    return next((event for event in events if isinstance(event, RunAnnotated)), None)


def annotate(
    folder: RunFolder,
    *,
    tag: Iterable[str] = (),
    untag: Collection[str] = (),
    note: str | None = None,
    metric: str | None = None,
) -> None:
    """Change what is given. An empty `note` or `metric` removes it. Raises OSError."""
    with locking_folder(folder.path):
        before = read_annotations(folder) or RunAnnotated()
        after = RunAnnotated(
            run=folder.id,
            tags=tuple(each for each in dict.fromkeys([*before.tags, *tag]) if each not in untag),
            note=before.note if note is None else note or None,
            headline_metric=before.headline_metric if metric is None else metric or None,
        )
        write_atomically(folder.path / _FILE, codec.encode([after]))
