"""Lines whose step is told by what is printed after them."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence

from tuiwatch.readers.console.findings import Findings, Topic
from tuiwatch.readers.console.kinds import MAX_KINDS
from tuiwatch.readers.console.layout import Purpose
from tuiwatch.readers.console.reading import Record
from tuiwatch.readers.console.run_progress import RunProgress
from tuiwatch.readers.console.vocabulary import EVALUATION
from tuiwatch.readers.console.write_marks import EPOCH_ROUNDING, WriteMarks
from tuiwatch.state.names import Split

MAX_WAITING = 1000
_FEWEST_TO_SPACE = 3

_Waiting = tuple[Record, Split | None]
"""A line and its heading."""


class LateLines:
    def __init__(
        self,
        progress: RunProgress,
        findings: Findings,
        publish: Callable[[Record, Split | None, int | None], None],
    ) -> None:
        self._is_bar_erased = False
        """A bar makes room for printed text, and then shows the step at which that came."""
        self._progress, self._findings, self._publish = progress, findings, publish
        self._before_any_counter = Counter[Hashable]()
        self._places: dict[Hashable, tuple[int, int | None]] = {}
        """For each kind of epoch's loss that came before any step, its last attempt and step."""
        self._waiting: list[_Waiting] = []
        self._waits_for_next_frame = False
        self._steps_per_epoch: float | None = None
        self._last_released = 0
        self.marks = WriteMarks()

    def note_blank_line(self, *, is_wide: bool) -> None:
        """A narrow one only pads a frame that is shorter than the last."""
        self._is_bar_erased = True
        if is_wide:
            self.marks.note_erasure()

    def holds(self, record: Record, heading: Split | None) -> bool:
        """Take a line without a counter, if the training bar is to date it."""
        progress, bar = self._progress, self._progress.bar
        if bar is None:
            return False
        if isinstance(record.epoch, float):
            progress.enter_epoch(record)
        follows_marked = self.marks.are_pending and (self._waiting or progress.epochs.fractional)
        is_marked = record.epoch is not None and (
            follows_marked or self.marks.may_date(record.epoch)
        )
        if is_marked and not bar.per_epoch:
            self._waits_for_next_frame = self._is_bar_erased and bar.count != bar.size
            self._hold(record, heading)
            return True
        epoch = (
            record.epoch if isinstance(record.epoch, float) or progress.epochs.fractional else None
        )
        if epoch and self._steps_per_epoch and bar.count == bar.size:
            self.release()
            self._publish(record, heading, self._step_after_the_bar(epoch, self._steps_per_epoch))
            return True
        # The padding after a bar's last frame looks like an erasure, but no frame of it follows.
        self._is_bar_erased &= bar.count != bar.size
        is_summary = (
            isinstance(record.epoch, int) and (bar.per_epoch or not bar.count) and not epoch
        )
        if is_summary or not (self._is_bar_erased or (epoch is not None and not bar.per_epoch)):
            return False
        self._waits_for_next_frame = self._is_bar_erased
        progress.enter_epoch(record)
        self._hold(record, heading)
        return True

    def _step_after_the_bar(self, epoch: float, steps_per_epoch: float) -> int:
        """A long run's last lines may print the same rounded epoch, and still be steps apart."""
        end, step = self._progress.step or 0, round(epoch * steps_per_epoch)
        may_be_the_end = end - step <= 2 * EPOCH_ROUNDING * steps_per_epoch
        return end if may_be_the_end and step <= self._last_released else min(step, end)

    def holds_for_next_counter(self, record: Record, heading: Split | None) -> bool:
        """Take a line of a kind that was printed once before the first counter."""
        if self._findings.get(Topic.PRECEDES_COUNTER, record.kind) == "once":
            self._hold(record, heading)
            return True
        is_before_any = self._progress.has_trained and self._progress.tick == 0
        if is_before_any and len(self._before_any_counter) < MAX_KINDS:
            self._before_any_counter[record.kind] += 1
        return False

    def holds_for_its_step(self, result: Record, heading: Split | None) -> bool:
        """Take an epoch's loss, if a line such as `Total steps: 400` follows each of its kind."""
        progress, findings = self._progress, self._findings
        verdict = findings.get(Topic.STEP_FOLLOWS, result.kind)
        if verdict is False or progress.bar or not result.reading.has_objective:
            return False
        step, last = progress.lead.step if progress.lead else None, self._places.get(result.kind)
        if last is None and (step is not None or len(self._places) >= MAX_KINDS):
            return False
        self._places[result.kind] = progress.restarts, step
        if last and last[0] == progress.restarts:  # An attempt may end before its step is printed.
            has_come = step != last[1]
            is_news = has_come or bool(verdict)
            findings.add(Topic.STEP_FOLLOWS, result.kind, has_come, is_news=is_news)
            verdict = has_come
        if verdict:
            self._hold(result, heading)
        return bool(verdict)

    def before_counter(self) -> None:
        while self._before_any_counter:
            kind, lines = self._before_any_counter.popitem()
            self._findings.add(Topic.PRECEDES_COUNTER, kind, "once" if lines == 1 else "often")

    def end_of_erased_bar(self, result: Record) -> int | None:
        """The step of an epoch's result, whose bar may have gone before its last count."""
        progress, bar = self._progress, self._progress.bar
        if not (self._is_bar_erased and result.reading.is_once_an_epoch):
            return None
        if bar is None or not (bar is progress.lead and bar.per_epoch and bar.size):
            return None
        is_its_epoch = isinstance(result.epoch, int) and result.epoch == progress.epochs.number
        return bar.offset + bar.size if is_its_epoch and bar.count and bar.is_near_its_end else None

    def _hold(self, record: Record, heading: Split | None) -> None:
        self._waiting.append((record, heading))
        if len(self._waiting) > MAX_WAITING:
            self.release()

    def before_frame(self) -> None:
        if not self._waits_for_next_frame:
            self.release()

    def after_frame(self, purpose: Purpose | None) -> None:
        progress = self._progress
        bar, step = progress.bar, progress.step
        self._is_bar_erased = False
        if purpose != "training":
            self.marks.note_inner_frame()
        elif step is not None:
            self.marks.note_training_frame(step)
        # An evaluation's bar may be drawn again before the bar that tells the step.
        is_told_soon = self._waits_for_next_frame and bar and not bar.per_epoch
        if not (is_told_soon and purpose == "evaluation"):
            self.release()

    def release(self) -> None:
        """Give the waiting lines their steps, and pass them on."""
        if not self._waiting:
            return
        waiting, self._waiting = self._waiting, []
        for (record, heading), step in zip(waiting, self._steps_for(waiting), strict=True):
            self._publish(record, heading, step)

    def _steps_for(self, waiting: Sequence[_Waiting]) -> Iterable[int | None]:
        """Lines that come late and together take the steps at which the bar made room for them."""
        progress, now = self._progress, self._progress.now()
        epochs = [(record.epoch, record.kind) for record, _ in waiting if record.epoch is not None]
        if now is None or not self.marks.are_pending or len(epochs) < len(waiting):
            self.marks.forget()
            return self._inferred_steps(waiting, now)
        is_prompt = self._waits_for_next_frame and len(waiting) == 1
        if steps := self.marks.match(epochs, now, may_be_on_time=is_prompt):
            self._last_released = steps[-1]
            self._steps_per_epoch = steps[-1] / epochs[-1][0] if epochs[-1][0] else None
            return steps
        if progress.epochs.fractional or self._waits_for_next_frame:
            return self._inferred_steps(waiting, now)
        # Each is placed only when the one before has been published, as if none had waited.
        return (
            progress.place(record, is_training=(record.reading.split or heading) not in EVALUATION)
            for record, heading in waiting
        )

    def _inferred_steps(self, waiting: Sequence[_Waiting], now: int | None) -> list[int | None]:
        """The last line gets the current step.

        The others are evenly spaced before it if their epochs allow that, or else placed by those.
        """
        last_epoch = waiting[-1][0].epoch if self._progress.epochs.fractional else None
        after, self._last_released = self._last_released, now or 0
        if not (last_epoch and now):
            return [now] * len(waiting)
        self._steps_per_epoch = now / last_epoch
        first_kind = waiting[0][0].kind
        alike = [record for record, _ in waiting if record.kind is first_kind]
        spaced = _evenly_spaced(alike, after, now)

        def in_proportion(epoch: float | None) -> int:
            return now if epoch is None else round(now * min(epoch / last_epoch, 1))

        return [spaced.get(record) or in_proportion(record.epoch) for record, _ in waiting]


def _evenly_spaced(records: Sequence[Record], after: int, until: int) -> dict[Record, int]:
    """A step for each record. Empty unless one share of an epoch for each step fits them all."""
    stride, rest = divmod(until - after, len(records))
    if rest or stride <= 0 or len(records) < _FEWEST_TO_SPACE:
        return {}
    steps = dict(zip(records, range(after + stride, until + 1, stride), strict=True))
    least = max(((r.epoch or 0) - EPOCH_ROUNDING) / step for r, step in steps.items())
    most = min(((r.epoch or 0) + EPOCH_ROUNDING) / step for r, step in steps.items())
    return steps if least <= most else {}
