"""Tells records of training from settings, source code and prose, which look much the same.

A wrong curve is worse than none. So a line that is in doubt is held until another like it
shows that its numbers move, and is then let through with its own time and step.
"""

from dataclasses import dataclass, field

from tuiwatch.readers.console.records import Record
from tuiwatch.state.names import is_evaluation

Held = tuple[Record, int | None]
"""A record, and the run's step when it was printed."""

MAX_KINDS = 2000
MAX_HELD = 20


@dataclass(slots=True)
class _Kind:
    held: list[Held] = field(default_factory=list)
    moves: int = 0


class Screen:
    def __init__(self) -> None:
        self._trusted: set[tuple[str, ...]] = set()
        self._doubted: dict[tuple[str, ...], _Kind] = {}

    def admit(self, record: Record, step: int | None, *, training: bool) -> list[Held]:
        """The records to believe now. `training`: some have been believed before."""
        shape = record.shape
        counted = record.count is not None or record.epoch is not None
        sound = shape.measures and not shape.doubtful
        if sound and counted:
            return [(record, step)]
        names = (str(counted), *record.values)
        if sound and training and _evaluates(record):
            return [*self._doubted.pop(names, _Kind()).held, (record, step)]
        if names in self._trusted:
            return [(record, step)]
        if not counted and not shape.measures and (shape.prose or step is None):
            return []
        kind = self._doubted.get(names) or self._remember(names)
        if kind.held and _moved(kind.held[-1], (record, step)):
            kind.moves += 1
        elif kind.held and record.numbers == kind.held[-1][0].numbers:
            return []
        kind.held = [*kind.held[-MAX_HELD:], (record, step)]
        sure = shape.measures and not shape.prose and not (shape.doubtful and not counted)
        if kind.moves < (1 if sure else 2):
            return []
        if len(self._trusted) < 10 * MAX_KINDS:
            self._trusted.add(names)
        return self._doubted.pop(names).held

    def forget(self, names: tuple[str, ...]) -> None:
        """Drop the held records that have these names."""
        self._doubted = {key: kind for key, kind in self._doubted.items() if key[1:] != names}

    def remainder(self) -> list[Held]:
        """The results of an evaluation, which need not come twice."""
        held = (item for kind in self._doubted.values() for item in kind.held)
        return [
            (record, step)
            for record, step in held
            if record.shape.measures and not record.shape.doubtful and _evaluates(record)
        ]

    def _remember(self, names: tuple[str, ...]) -> _Kind:
        if len(self._doubted) >= MAX_KINDS:
            del self._doubted[next(iter(self._doubted))]
        return self._doubted.setdefault(names, _Kind())


def _evaluates(record: Record) -> bool:
    return bool(record.shape.evaluated) or any(map(is_evaluation, record.values))


def _moved(earlier: Held, later: Held) -> bool:
    (before, step_before), (record, step) = earlier, later
    shape = record.shape
    if record.count is None and record.epoch is None:
        return record.values != before.values and (shape.measures or step != step_before)
    rose = (record.epoch or 0, record.count or 0) > (before.epoch or 0, before.count or 0)
    if shape.measures:
        return rose
    # Tools that copy or convert files count too, but they do not call it a step or an epoch.
    named = bool(shape.epoch and shape.epoch.name) or bool(shape.counter and shape.counter.name)
    fractional = any(not value.is_integer() for value in record.values.values())
    return rose and (named or not shape.prose) and fractional and record.values != before.values
