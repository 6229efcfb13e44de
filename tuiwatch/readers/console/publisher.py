"""Makes events of values that have their step and series, and of evaluations' progress."""

from collections.abc import Container
from typing import NamedTuple

from tuiwatch.core.events import EvaluationMark, Event, Metric, RunDescribed
from tuiwatch.readers.console.findings import Findings
from tuiwatch.readers.console.naming import LineSeries, Naming
from tuiwatch.readers.console.reading import Record
from tuiwatch.readers.console.restatements import Restatements
from tuiwatch.readers.console.run_progress import RunProgress
from tuiwatch.readers.console.skimming import Skimmed
from tuiwatch.readers.limits import MAX_SERIES
from tuiwatch.state.names import Split, is_evaluation

_MOST_BATCH_NAMES = 256


class _Frame(NamedTuple):
    names: list[str]
    is_full: bool
    step: int | None


class Publisher:
    def __init__(
        self,
        run: str,
        progress: RunProgress,
        findings: Findings,
        naming: Naming,
        events: list[Event],
    ) -> None:
        self.has_values = False
        self.evaluation_names: dict[str, Split] = {}
        """The series of evaluations whose names do not say so."""
        self.batch_names: tuple[str, ...] = ()
        self.batch_counters: set[object] = set()
        """For `explain`: the identities of the readings that count an evaluation's batches."""
        self._run, self._progress, self._naming, self._events = run, progress, naming, events
        self._restatements = Restatements(findings)
        self._shown_in_bar: dict[str, str] = {}
        self._published_at: dict[str, int | None] = {}
        self._last_frame: _Frame | None = None
        self._mark: tuple[int, int | None] | None = None
        self._has_mark_ended = False

    def values(
        self,
        record: Record,
        series: LineSeries,
        step: int | None,
        *,
        is_incidental: bool = False,
        only: Container[str] | None = None,
    ) -> None:
        progress, record.step = self._progress, step
        values = self._restatements.news_in(record, series, progress.tick)
        if not values:
            return
        if only is not None:
            values = {name: value for name, value in values.items() if name in only}
        self._naming.note_point(series, record, progress.tick, progress.restarts)
        self.has_values = True
        self._has_mark_ended |= not is_incidental
        if not series.evaluation_names.items() <= self.evaluation_names.items():
            self.evaluation_names.update(series.evaluation_names)
            self._events.append(
                evaluations_described(self._run, record.time, series.evaluation_names)
            )
        progress.announce(record.time, step)
        self._events.append(
            Metric(
                run=self._run,
                time=record.time,
                values=values,
                step=step,
                total=progress.total,
                epoch=record.epoch,
                source="console",
                incidental=is_incidental,
            )
        )

    def values_after(
        self, steady: Record, series: LineSeries, skimmed: Skimmed, steps: list[int]
    ) -> None:
        """Publish the lines that follow one which has just been published."""
        values_in, total = steady.reading.values_in, self._progress.total
        self._events += [
            Metric(
                run=self._run,
                time=time,
                values=dict(zip(series.names, values_in(numbers), strict=True)),
                step=step,
                total=total,
                epoch=steady.epoch,
                source="console",
            )
            for numbers, time, step in zip(skimmed.rows, skimmed.times, steps, strict=True)
        ]

    def batch_values(self, record: Record, series: LineSeries) -> None:
        """Publish the values of an evaluation's batch."""
        new = [name for name in series.names if name not in self.batch_names]
        if new and len(self.batch_names) < _MOST_BATCH_NAMES:
            self.batch_names += tuple(new)
            self._events.append(
                RunDescribed(run=self._run, time=record.time, batch_metrics=self.batch_names)
            )
        self.values(record, series, self._progress.now(), is_incidental=True)

    def bar_values(self, frame: Record, split: Split | None) -> None:
        """Publish what is new among a frame's values. A bar repeats them until they change."""
        if not frame.values:
            return
        series, shown = self._naming.series_for(frame, split, "bar"), self._shown_in_bar
        self._forget_replaced_values(frame, series)
        texts = [frame.numbers[curve.slot] for curve in frame.reading.curves]
        changed = {n: t for n, t in zip(series.names, texts, strict=True) if shown.get(n) != t}
        if not changed:
            return
        if len(shown) > MAX_SERIES:
            shown.clear()
            self._published_at.clear()
        shown |= changed
        step = None if frame.reading.is_in_a_loop else self._progress.now()
        only, published_at = None, self._published_at
        if len(changed) < len(texts):
            # The results of an epoch stay in the bar through the next.
            occasions = set(map(_occasion, changed))
            alike = {name for name in series.names if _occasion(name) in occasions}
            is_placed = step is not None and split is None
            only = {
                n for n in alike if n in changed or not is_placed or published_at.get(n) != step
            }
        published_at |= dict.fromkeys(only or series.names, step)
        self.values(frame, series, step, is_incidental=split is not None, only=only)

    def _forget_replaced_values(self, frame: Record, series: LineSeries) -> None:
        """A pass's result is a new point even if it equals the last pass's."""
        is_full, step = frame.size is not None and frame.count == frame.size, self._progress.step
        before, self._last_frame = self._last_frame, _Frame(series.names, is_full, step)
        if before is None or not is_full:
            return
        if before.is_full and before.step != step:  # Only the last frame of each pass is printed.
            fresh = set(series.names)
        elif set(before.names) < set(series.names):  # The last frame adds the results.
            fresh = set(series.names) - set(before.names)
        else:
            return
        for name in fresh:
            self._shown_in_bar.pop(name, None)

    def evaluation_progress(self, record: Record, count: int) -> None:
        self.batch_counters.add(record.reading.identity)
        last, size = self._mark, record.size
        # A bar may be drawn once more after its results were printed.
        is_duplicate = self._has_mark_ended and last and last[1] == size and last[0] < count == size
        self._mark = count, size
        if count and self._mark != last and not is_duplicate:
            self._has_mark_ended = False
            mark = EvaluationMark(run=self._run, time=record.time, step=count, total=size)
            self._events.append(mark)


def evaluations_described(run: str, time: float | None, splits: dict[str, Split]) -> RunDescribed:
    """`splits` has each series whose name does not say that it is an evaluation's."""
    names = tuple(sorted(splits))
    validating = tuple(name for name in names if splits[name] == "validation")
    return RunDescribed(run=run, time=time, evaluation_metrics=names, validation_metrics=validating)


def _occasion(name: str) -> str:
    """When the bar gets a new value for it. An evaluation ends a frame before its epoch does."""
    return "evaluation" if is_evaluation(name) else "epoch" if name.endswith("_epoch") else "step"
