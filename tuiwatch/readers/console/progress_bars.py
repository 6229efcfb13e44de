"""Finds out what each progress bar counts, from what happens while it moves."""

from collections.abc import Hashable

from tuiwatch.readers.console.bar_history import BarHistory
from tuiwatch.readers.console.findings import Findings, Topic
from tuiwatch.readers.console.layout import Purpose
from tuiwatch.readers.console.reading import Record
from tuiwatch.readers.console.run_progress import RunProgress

_MOST_BARS = _MOST_SUBJECTS = 16


class ProgressBars:
    def __init__(self, progress: RunProgress, findings: Findings) -> None:
        self._progress, self._findings = progress, findings
        self._recent: dict[Hashable, BarHistory] = {}
        self._training: BarHistory | None = None
        self._subjects: set[Hashable] = set()
        """Of the lines that were printed under the training bar."""
        self._tick_at_last_line: int | None = None
        self._epoch_of_last_line: int | None = None
        self._epochs_with_lines = 0
        self._has_seen_a_loss = False
        self._follows_erasure = False
        self._nameless: BarHistory | None = None
        """The bar of the last frame, if that opened it without a word."""

    def note_erasure(self) -> None:
        self._follows_erasure = True

    def purpose_of(self, frame: Record, count: int) -> Purpose | None:
        """None while nothing speaks for any purpose."""
        assert frame.reading.bar
        said = frame.reading.bar.purpose
        follows_erasure, self._follows_erasure = self._follows_erasure, False
        nameless, self._nameless = self._nameless, None
        if said in ("evaluation", "other"):
            if nameless and nameless.size == frame.size:  # It has only now been described.
                self._recent.pop(nameless.key, None)
            return said
        if self._follows_the_epochs_bar(frame):
            return "evaluation"
        bar = self._history_of(frame)
        is_start = count < bar.count or not bar.passes
        if is_start:
            bar.passes += 1
        bar.has_made_room |= follows_erasure and not is_start
        if isinstance(frame.epoch, int) and frame.epoch != bar.epoch:
            self._note_own_epoch(bar, frame.epoch, count)
        bar.count, bar.was_drawn, bar.description = count, True, _description(frame)
        if frame.values and not bar.has_values:
            bar.has_values, bar.has_only_scores = True, _has_only_scores(frame)
        if not (count or said or frame.values or frame.reading.bar.description):
            self._nameless = bar
        found: Purpose | None = self._findings.get(Topic.BAR_PURPOSE, bar.key)
        purpose = found or said or self._likely_purpose(bar)
        if is_start:
            self._look_for_outer_bar(bar, is_training=purpose == "training")
        if purpose == "training":
            if self._training and self._training.scores_beside(bar):  # It was a baseline's.
                self._findings.add(Topic.BAR_PURPOSE, self._training.key, "evaluation")
            self._training = bar
            if bar.is_late and bar.passes == 1:
                self._findings.add(Topic.BEGINS_LATE, bar.size, is_news=False)
        return purpose

    def _follows_the_epochs_bar(self, frame: Record) -> bool:
        """Whether it is a short pass with the very description of a training bar that is done."""
        training = self._training
        if training is None or training.is_open or frame.values:
            return False
        is_short = 2 * (frame.size or 0) < (training.size or 0)
        return is_short and frame.epoch is not None and _description(frame) == training.description

    def note_training_line(self, line: Record) -> None:
        """A bar that moves along with the lines of training counts their steps or their epochs."""
        epoch = line.epoch if isinstance(line.epoch, int) else self._progress.epochs.number
        if epoch != self._epoch_of_last_line:
            self._note_next_epoch(epoch)
        if not self._has_seen_a_loss and (epoch or line.count):  # At 0, it may be a baseline.
            self._has_seen_a_loss = line.reading.has_objective
        if not self._recent:
            return
        drawn = [bar for bar in self._recent.values() if bar.was_drawn]
        has_stood_still = self._tick_at_last_line == self._progress.tick
        self._tick_at_last_line = self._progress.tick
        moved = [bar for bar in drawn if bar.at_last_line and bar.at_last_line[0] < bar.count]
        for bar in drawn:
            before, bar.at_last_line, bar.was_drawn = bar.at_last_line, (bar.count, epoch), False
            if epoch is not None and self._follows_epoch(bar, epoch, before, line.epochs):
                self._find_epochs(bar)
            elif bar in moved and self._has_taken_over(bar, drawn, line):
                self._findings.add(Topic.BAR_PURPOSE, bar.key, "training")
        if self._training in drawn and len(self._subjects) < _MOST_SUBJECTS:
            self._subjects.add(line.subject)
        unknown = [bar for bar in drawn if not self._findings.get(Topic.BAR_PURPOSE, bar.key)]
        unknown = [bar for bar in unknown if not bar.shows_an_evaluation]
        if self._training or not unknown:
            return
        if line.count is not None:
            for bar in filter(lambda bar: bar.is_open, unknown):
                is_close = abs(line.count - bar.count) <= 2 + (bar.size or 0) / 10
                agrees = is_close and line.size in (None, bar.size)
                self._findings.add(Topic.BAR_PURPOSE, bar.key, "training" if agrees else "other")
        elif self._progress.lead is None:
            self._find_training(unknown, epoch, may_be_late=isinstance(line.epoch, float))
        elif has_stood_still:  # So the step came from a message, such as a library's `step=0`.
            self._find_training([bar for bar in unknown if bar in moved], epoch)

    def _note_next_epoch(self, epoch: int | None) -> None:
        """A bar that only comes after every few epochs is not theirs."""
        self._epoch_of_last_line = epoch
        self._epochs_with_lines += 1
        bar = self._training
        if bar is None or bar.passes > 1 or bar.is_open or bar.was_drawn:
            return
        if bar.is_late or (bar.epochs_before and bar.has_only_scores):
            self._findings.add(Topic.BAR_PURPOSE, bar.key, "evaluation")
            self._findings.add(Topic.HAS_STEPS, fact=False)

    def note_evaluation_line(self, line: Record) -> None:
        """A short run may print only its evaluations, each under a bar within the training's."""
        drawn = [bar for bar in self._recent.values() if bar.was_drawn]
        if self._training or self._progress.lead or line.epoch is None or len(drawn) < 2:
            return
        outer = drawn[0]
        is_unknown = not self._findings.get(Topic.BAR_PURPOSE, outer.key)
        if is_unknown and outer.is_open and outer.count > line.epoch + 1 and outer.passes == 1:
            self._findings.add(Topic.BAR_PURPOSE, outer.key, "training")

    def _find_training(
        self, bars: list[BarHistory], epoch: int | None, *, may_be_late: bool = False
    ) -> None:
        # A bar that ran once and ended may only have prepared the data, unless its lines are late.
        likely = [
            bar
            for bar in bars
            if bar.is_open or self._comes_each_epoch(bar) or (may_be_late and bar.has_made_room)
        ]
        may_be_epochs = epoch is not None and all(abs(bar.count - epoch) <= 1 for bar in likely)
        if likely and not may_be_epochs:
            largest = max(likely, key=lambda bar: bar.size or 0)
            self._findings.add(Topic.BAR_PURPOSE, largest.key, "training")

    def _comes_each_epoch(self, bar: BarHistory) -> bool:
        keeps_up = 3 * bar.passes > 2 * self._epochs_with_lines
        return bar.passes > 1 and keeps_up and not bar.follows_a_loss

    def _has_taken_over(self, bar: BarHistory, drawn: list[BarHistory], line: Record) -> bool:
        """Whether the training bar's curve now goes on under this bar, as in a longer rerun."""
        is_unknown = not self._findings.get(Topic.BAR_PURPOSE, bar.key)
        is_in_its_place = bar.is_open and self._training not in drawn
        return is_unknown and is_in_its_place and line.subject in self._subjects

    def _note_own_epoch(self, bar: BarHistory, epoch: int, count: int) -> None:
        """A bar over the epochs may name the current one in its description."""
        if bar.passes == 1 and count != bar.count and abs(count - epoch) <= 1:
            bar.epochs_kept_up_with += 1
        bar.epoch = epoch
        if bar.epochs_kept_up_with == 3:
            self._find_epochs(bar)

    def _history_of(self, frame: Record) -> BarHistory:
        assert frame.reading.bar
        key = frame.size, frame.epoch is not None, frame.reading.bar.purpose
        if (bar := self._recent.get(key)) is None:
            if len(self._recent) >= _MOST_BARS:
                del self._recent[next(iter(self._recent))]
            has_epoch = frame.epoch is not None
            is_wordless = not (has_epoch or frame.reading.bar.purpose)
            is_in_doubt = is_wordless and self._training is None
            epochs_before = self._epochs_with_lines if is_in_doubt else 0
            follows_a_loss = is_in_doubt and self._has_seen_a_loss
            bar = BarHistory(
                key, frame.size, is_wordless, epochs_before, follows_a_loss, has_epoch=has_epoch
            )
            self._recent[key] = bar
        return bar

    def _likely_purpose(self, bar: BarHistory) -> Purpose | None:
        training, counter, epochs = self._training, self._progress.bar, self._progress.epochs
        if training is None:
            without_values: Purpose | None = "evaluation" if self._progress.has_trained else None
            may_train = bar.has_values and not bar.shows_an_evaluation
            return "training" if may_train else without_values
        if bar.size == training.size:
            return "training"
        if not bar.has_values or bar.scores_beside(training):
            return "evaluation"
        if counter is None or counter.epoch != epochs.number or not training.has_values:
            return "training"
        has_finished = epochs.number is not None and not training.is_open
        is_larger = (bar.size or 0) > (training.size or 0)
        return "training" if is_larger and not has_finished else "evaluation"

    def _look_for_outer_bar(self, inner: BarHistory, *, is_training: bool) -> None:
        """A bar that moves by one for each pass of another counts epochs."""
        for outer in self._recent.values():
            if outer is inner or not (outer.size and outer.is_open) or outer.has_epoch:
                continue
            before = inner.started_within.get(outer.key)
            inner.started_within[outer.key] = outer.passes, outer.count
            waits_for_it = is_training and outer.count == 0 and outer.size != inner.size
            if waits_for_it or before == (outer.passes, outer.count - 1):
                self._find_epochs(outer)

    @staticmethod
    def _follows_epoch(
        bar: BarHistory, epoch: int, before: tuple[int, int | None] | None, epochs: int | None
    ) -> bool:
        if bar.has_epoch or bar.size is None or abs(bar.count - epoch) > 1 or epoch > bar.size:
            return False
        has_kept_up = before is not None and before[1] is not None and before[1] < epoch
        return epochs == bar.size or (has_kept_up and before is not None and before[0] < bar.count)

    def _find_epochs(self, bar: BarHistory) -> None:
        self._findings.add(Topic.BAR_PURPOSE, bar.key, "epochs")
        self._findings.add(Topic.HAS_BAR_OF_EPOCHS)
        if self._training is bar:
            self._training = None


def _has_only_scores(frame: Record) -> bool:
    return "score" in frame.reading.value_kinds and not frame.reading.has_objective


def _description(frame: Record) -> Hashable:
    return frame.reading.bar, frame.epoch, frame.epochs
