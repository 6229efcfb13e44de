"""The rows that `wandb.log` wrote, as metrics at the steps that the script meant."""

import contextlib
import fnmatch

from google.protobuf.message import DecodeError

from tuiwatch.core.events import Metric
from tuiwatch.readers.files.wandb.items import parse_record, row_of
from tuiwatch.readers.limits import MAX_SERIES
from tuiwatch.state.counters import EPOCH, counter_rank

OWN_STEP, TIME, RUNTIME = "_step", "_timestamp", "_runtime"
"""wandb adds these to every row."""

_MAX_GLOBS = 100
_MAX_NAMES = 2 * MAX_SERIES
_MAX_UNREAD_SUMMARIES = 64
_LARGEST_STEP = 2**63


class History:
    def __init__(self, run: str) -> None:
        self._run = run
        self._by_name: dict[str, str] = {}
        self._by_glob: dict[str, str] = {}
        """What `define_metric` said: the step metric of a name, and of the names that match."""
        self._known: dict[str, str] = {}
        self._counts: dict[str, int | None] = {}
        """The latest value of each step metric. One that began with a fraction is not here."""
        self._summary: dict[str, float] = {}
        self._unread_summaries: dict[frozenset[str], bytes] = {}
        self._logged: set[str] = set()
        self._epoch_names: list[str] = []
        self._no_series: set[str] = set()

    def define(self, step_metric: str, *, name: str = "", glob: str = "") -> None:
        if not step_metric or step_metric.startswith("_"):
            return
        if name and len(self._by_name) < MAX_SERIES:
            self._by_name[name] = step_metric
        elif glob and len(self._by_glob) < _MAX_GLOBS:
            self._by_glob[glob] = step_metric
        else:
            return
        self._counts.setdefault(step_metric, None)
        self._known.clear()

    def update_summary(self, keys: frozenset[str], record: bytes) -> None:
        """wandb repeats each row in the summary, so a record is read only if none replaces it."""
        self._unread_summaries.pop(keys, None)
        self._unread_summaries[keys] = record
        if len(self._unread_summaries) > _MAX_UNREAD_SUMMARIES:
            self._read_summaries()

    def is_result(self, name: str) -> bool:
        """Whether this name in the summary is one that the script put there and never logged."""
        return name not in self._logged and not name.startswith("_")

    def take_results(self, time: float | None) -> list[Metric]:
        """The summary's results. They have no step."""
        self._read_summaries()
        summary, self._summary = self._summary, {}
        values = {name: value for name, value in summary.items() if self.is_result(name)}
        return [Metric(run=self._run, time=time, values=values, source="file")] if values else []

    def metrics(self, row: dict[str, float], row_number: int) -> list[Metric]:
        """One for each step that the row's values count in. It takes `row` apart."""
        if not self._logged.issuperset(row):
            self._note_names(row)
        time, own_step = row.pop(TIME, None), _as_step(row.pop(OWN_STEP, row_number))
        row.pop(RUNTIME, None)
        epoch = next((row[name] for name in self._epoch_names if name in row), None)
        by_step: dict[int | None, dict[str, float]] = {}
        if self._counts:
            self._take_counts(row)
        for name in self._no_series.intersection(row):
            del row[name]
        if self._counts:
            for name, value in row.items():
                step = self._counts.get(self._step_metric_of(name), own_step)
                by_step.setdefault(step, {})[name] = value
        elif row:
            by_step[own_step] = row
        return [
            Metric(run=self._run, time=time, values=values, step=step, epoch=epoch, source="file")
            for step, values in by_step.items()
        ]

    def _note_names(self, row: dict[str, float]) -> None:
        for name in row:
            if name not in self._logged and len(self._logged) < _MAX_NAMES:
                self._logged.add(name)
                if counter_rank(name) == EPOCH:
                    self._epoch_names.append(name)
                if counter_rank(name) == EPOCH or name.startswith("_wandb"):
                    self._no_series.add(name)

    def _read_summaries(self) -> None:
        for record in self._unread_summaries.values():
            if len(self._summary) < MAX_SERIES:
                with contextlib.suppress(DecodeError):
                    self._summary |= row_of(parse_record(record).summary.updated)
        self._unread_summaries.clear()

    def _take_counts(self, row: dict[str, float]) -> None:
        for name in [name for name in self._counts if name in row]:
            value, before = row[name], self._counts[name]
            # Once it has counted past 1, another count would put two axes into one curve.
            if _as_step(value) is None and (before is None or before <= 1):
                del self._counts[name]
                continue
            count = _as_step(value // 1)
            self._counts[name] = before if count is None else count
            del row[name]

    def _step_metric_of(self, name: str) -> str:
        if (known := self._known.get(name)) is None:
            globs = sorted(self._by_glob, key=len, reverse=True)
            matching = (self._by_glob[glob] for glob in globs if fnmatch.fnmatchcase(name, glob))
            known = self._by_name.get(name) or next(matching, "")
            if len(self._known) < MAX_SERIES:
                self._known[name] = known
        return known


def _as_step(value: float) -> int | None:
    return int(value) if float(value).is_integer() and abs(value) < _LARGEST_STEP else None
