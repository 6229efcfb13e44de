"""Makes events of values that have their step and series, and of evaluations' progress."""

from collections.abc import Container
from typing import NamedTuple

from tuiwatch.core.events import EvaluationMark, Event, Metric, RunDescribed
from tuiwatch.readers.console.clock import Clock
from tuiwatch.readers.console.naming import Naming, Outlet
from tuiwatch.readers.console.reading import Record
from tuiwatch.readers.limits import MAX_SERIES
from tuiwatch.state.names import Split, is_evaluation


class _Frame(NamedTuple):
    names: list[str]
    is_full: bool
    step: int | None


class Publisher:
    def __init__(self, run: str, clock: Clock, naming: Naming, events: list[Event]) -> None:
        self.has_values = False
        self.evaluation_names: set[str] = set()
        """The series of evaluations whose names do not say so."""
        self._run, self._clock, self._naming, self._events = run, clock, naming, events
        self._shown_in_bar: dict[str, str] = {}
        self._last_frame: _Frame | None = None
        self._mark: tuple[int, int | None] | None = None
        self._has_mark_ended = False

    def values(
        self,
        record: Record,
        outlet: Outlet,
        step: int | None,
        *,
        is_incidental: bool = False,
        only: Container[str] | None = None,
    ) -> None:
        clock, values = self._clock, dict(zip(outlet.names, record.values, strict=True))
        if only is not None:
            values = {name: value for name, value in values.items() if name in only}
        self._naming.note_point(outlet, clock.tick, clock.restarts, record.size or record.epochs)
        self.has_values = True
        self._has_mark_ended |= not is_incidental
        if not self.evaluation_names.issuperset(outlet.evaluation_names):
            self.evaluation_names.update(outlet.evaluation_names)
            names = tuple(sorted(outlet.evaluation_names))
            described = RunDescribed(run=self._run, time=record.time, evaluation_metrics=names)
            self._events.append(described)
        clock.announce(record.time, step)
        self._events.append(
            Metric(
                run=self._run,
                time=record.time,
                values=values,
                step=step,
                total=clock.total,
                epoch=record.epoch,
                source="console",
                incidental=is_incidental,
            )
        )

    def bar_values(self, frame: Record, split: Split | None) -> None:
        """Publish what is new among a frame's values. A bar repeats them until they change."""
        if not frame.values:
            return
        outlet, shown = self._naming.outlet(frame, split, "bar"), self._shown_in_bar
        self._forget_replaced_values(frame, outlet)
        texts = [frame.numbers[curve.slot] for curve in frame.reading.curves]
        changed = {n: t for n, t in zip(outlet.names, texts, strict=True) if shown.get(n) != t}
        if not changed:
            return
        if len(shown) > MAX_SERIES:
            shown.clear()
        shown |= changed
        only = None
        if len(changed) < len(texts):
            # The results of an epoch stay in the bar through the next.
            halves = set(map(_is_a_result, changed))
            only = {name for name in outlet.names if _is_a_result(name) in halves}
        self.values(frame, outlet, self._clock.now(), is_incidental=split is not None, only=only)

    def _forget_replaced_values(self, frame: Record, outlet: Outlet) -> None:
        """A pass's result is a new point even if it equals the last pass's."""
        is_full, step = frame.size is not None and frame.count == frame.size, self._clock.step
        before, self._last_frame = self._last_frame, _Frame(outlet.names, is_full, step)
        if before is None or not is_full:
            return
        if before.is_full and before.step != step:  # Only the last frame of each pass is printed.
            fresh = set(outlet.names)
        elif set(before.names) < set(outlet.names):  # The last frame adds the results.
            fresh = set(outlet.names) - set(before.names)
        else:
            return
        for name in fresh:
            self._shown_in_bar.pop(name, None)

    def evaluation_progress(self, record: Record, count: int) -> None:
        last, size = self._mark, record.size
        # A bar may be drawn once more after its results were printed.
        is_echo = self._has_mark_ended and last and last[1] == size and last[0] < count == size
        self._mark = count, size
        if count and self._mark != last and not is_echo:
            self._has_mark_ended = False
            mark = EvaluationMark(run=self._run, time=record.time, step=count, total=size)
            self._events.append(mark)


def _is_a_result(name: str) -> bool:
    return is_evaluation(name) or name.endswith("_epoch")
