"""Separates training metrics from settings, source code and prose, which look much the same.

A wrong curve is worse than none. So a line that is in doubt is held until another like it
shows that its numbers move, and is then let through with its own time and step.
"""

from dataclasses import dataclass, field

from tuiwatch.readers.console.records import Record
from tuiwatch.state.names import is_evaluation

Held = tuple[Record, int | None]
"""A record, and the run's step when it was printed."""

MAX_CANDIDATES = 2000
MAX_HELD = 20


@dataclass(slots=True)
class _Candidate:
    """Held records with the same names, and how often their numbers have changed."""

    held: list[Held] = field(default_factory=list)
    moves: int = 0


class MetricFilter:
    def __init__(self) -> None:
        self._trusted: set[tuple[str, ...]] = set()
        self._candidates: dict[tuple[str, ...], _Candidate] = {}

    def admit(self, record: Record, step: int | None, *, training: bool) -> list[Held]:
        """The records that now count as metrics. `training`: the run has metrics already."""
        shape = record.shape
        counted = record.count is not None or record.epoch is not None
        plausible = shape.has_measure and not shape.looks_like_config
        if plausible and counted:
            return [(record, step)]
        names = (str(counted), *record.values)
        if plausible and training and _has_evaluation_values(record):
            return [*self._candidates.pop(names, _Candidate()).held, (record, step)]
        if names in self._trusted:
            return [(record, step)]
        if not counted and not shape.has_measure and (shape.prose or step is None):
            return []
        candidate = self._candidates.get(names) or self._new_candidate(names)
        if candidate.held and _numbers_moved(candidate.held[-1], (record, step)):
            candidate.moves += 1
        elif candidate.held and record.numbers == candidate.held[-1][0].numbers:
            return []
        candidate.held = [*candidate.held[-MAX_HELD:], (record, step)]
        sure = (
            shape.has_measure and not shape.prose and not (shape.looks_like_config and not counted)
        )
        if candidate.moves < (1 if sure else 2):
            return []
        if len(self._trusted) < 10 * MAX_CANDIDATES:
            self._trusted.add(names)
        return self._candidates.pop(names).held

    def forget(self, names: tuple[str, ...]) -> None:
        """Drop the held records that have these names."""
        self._candidates = {
            key: candidate for key, candidate in self._candidates.items() if key[1:] != names
        }

    def remainder(self) -> list[Held]:
        """The held evaluation results. They count at the end, even if printed only once."""
        held = (item for candidate in self._candidates.values() for item in candidate.held)
        return [
            (record, step)
            for record, step in held
            if record.shape.has_measure
            and not record.shape.looks_like_config
            and _has_evaluation_values(record)
        ]

    def _new_candidate(self, names: tuple[str, ...]) -> _Candidate:
        if len(self._candidates) >= MAX_CANDIDATES:
            del self._candidates[next(iter(self._candidates))]
        return self._candidates.setdefault(names, _Candidate())


def _has_evaluation_values(record: Record) -> bool:
    return bool(record.shape.evaluated) or any(map(is_evaluation, record.values))


def _numbers_moved(earlier: Held, later: Held) -> bool:
    (before, step_before), (record, step) = earlier, later
    shape = record.shape
    if record.count is None and record.epoch is None:
        return record.values != before.values and (shape.has_measure or step != step_before)
    rose = (record.epoch or 0, record.count or 0) > (before.epoch or 0, before.count or 0)
    if shape.has_measure:
        return rose
    # Tools that copy or convert files count too, but they do not call it a step or an epoch.
    named = bool(shape.epoch and shape.epoch.name) or bool(shape.counter and shape.counter.name)
    fractional = any(not value.is_integer() for value in record.values.values())
    return rose and (named or not shape.prose) and fractional and record.values != before.values
